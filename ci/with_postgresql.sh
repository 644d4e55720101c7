#!/usr/bin/env bash
# Run a command while a throwaway PostgreSQL server listens on a Unix socket, and nowhere else.
# The tests of export_sql find it through SAPWOOD_POSTGRESQL.
set -euo pipefail

programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort --version-sort | tail -n 1)
folder=$(mktemp -d)
as_owner=()
if ((EUID == 0)); then # The server refuses to run as root.
    chown postgres "$folder"
    as_owner=(runuser -u postgres --)
fi
server() { (cd "$folder" && "${as_owner[@]}" "$programs/$1" -D "$folder/data" "${@:2}" >/dev/null); }
trap 'server pg_ctl --mode=immediate stop || true; rm -rf "$folder"' EXIT

server initdb --username=sapwood --auth=trust --encoding=UTF8 --locale=C --no-sync
server pg_ctl --wait --log="$folder/log" -o "-c listen_addresses= -c fsync=off -k $folder" start
SAPWOOD_POSTGRESQL="host=$folder user=sapwood dbname=postgres" "$@"
