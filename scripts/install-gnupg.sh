#!/bin/sh
# Installs a current GnuPG for the `services` tests, under .tools/gnupg. Debian's is older. Safe to repeat.
set -eu

PACKAGES="gnupg=2.5.18"

home="$(cd "$(dirname "$0")/.." && pwd)/.tools/gnupg"
if [ "$(cat "$home/installed" 2>/dev/null)" = "$home $PACKAGES" ]; then
    exit 0
fi
if ! command -v micromamba >/dev/null; then
    echo "GnuPG comes from conda-forge here, which needs micromamba on the PATH." >&2
    exit 1
fi
rm -rf "$home"
micromamba create --quiet --yes --prefix "$home" --channel conda-forge "$PACKAGES"
echo "$home $PACKAGES" >"$home/installed"
