#!/usr/bin/env bash
# Install the programs and fonts that the tests use. Needs root.
# --checks adds those of ci/check.py. --peers installs only Weka and rpart.
set -euo pipefail

packages=(chromium fonts-dejavu-core fonts-liberation fonts-noto-cjk graphviz postgresql)
peers=(default-jdk-headless r-cran-rpart weka)
case ${1:-} in
"") packages+=("${peers[@]}") ;;
--peers) packages=("${peers[@]}") ;;
--checks)
    packages+=("${peers[@]}" ccache clang)
    packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
    packages+=(libwine-dev lld wine wine64)
    ;;
*)
    echo "usage: $0 [--checks | --peers]" >&2
    exit 2
    ;;
esac

installed=$(dpkg-query --show --showformat='${db:Status-Status}\n' "${packages[@]}" 2>/dev/null |
    grep --count '^installed$' || true)
if ((installed < ${#packages[@]})); then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}"
fi
