#!/bin/sh
# Installs gcloud and gsutil for the `cloud` tests, under .tools/gcloud. Safe to repeat.
set -eu

PACKAGES="google-cloud-sdk=588.0.0"

home="$(cd "$(dirname "$0")/.." && pwd)/.tools/gcloud"
if [ "$(cat "$home/installed" 2>/dev/null)" = "$home $PACKAGES" ]; then
    exit 0
fi
if ! command -v micromamba >/dev/null; then
    echo "gcloud comes from conda-forge here, which needs micromamba on the PATH." >&2
    exit 1
fi
rm -rf "$home"
micromamba create --quiet --yes --prefix "$home" --channel conda-forge "$PACKAGES"
echo "$home $PACKAGES" >"$home/installed"
