#!/usr/bin/env bash
# Install the programs and fonts that the tests of pictures, the report and SQL use. Needs root.
set -euo pipefail

packages=(chromium fonts-dejavu-core fonts-liberation fonts-noto-cjk graphviz postgresql)
installed=$(dpkg-query --show --showformat='${db:Status-Status}\n' "${packages[@]}" 2>/dev/null |
    grep --count '^installed$' || true)
if ((installed < ${#packages[@]})); then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}"
fi
