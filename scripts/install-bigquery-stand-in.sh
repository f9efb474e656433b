#!/bin/sh
# Installs local-bigquery, the BigQuery stand-in of the `cloud` tests, under .tools/bigquery. Safe to repeat.
# It needs Python 3.13 and an older DuckDB than dropload's, so it gets an environment of its own.
set -eu

DUCKDB=1.5.5
PACKAGES="local-bigquery==0.3.2 duckdb==$DUCKDB"
for extension in spatial ducklake httpfs icu; do
    PACKAGES="$PACKAGES duckdb-extension-$extension==$DUCKDB"
done

home="$(cd "$(dirname "$0")/.." && pwd)/.tools/bigquery"
if [ "$(cat "$home/installed" 2>/dev/null)" = "$home $PACKAGES" ]; then
    exit 0
fi
rm -rf "$home"
mkdir -p "$home"

if python3.13 -c 'import ensurepip' 2>/dev/null; then
    python=python3.13
elif command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$home/python" --channel conda-forge python=3.13
    python="$home/python/bin/python"
else
    echo "The BigQuery stand-in needs python3.13 (with venv) or micromamba on the PATH." >&2
    exit 1
fi

"$python" -m venv "$home/venv"
# shellcheck disable=SC2086  # one word for each package
"$home/venv/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check $PACKAGES

# The server would download these extensions. It finds them under its HOME instead.
HOME="$home" "$home/venv/bin/python" - "$home"/venv/lib/*/site-packages/duckdb_extension_*/extensions/*/*.duckdb_extension <<'PYTHON'
import sys

import duckdb

for path in sys.argv[1:]:
    duckdb.install_extension(path)
PYTHON

echo "$home $PACKAGES" >"$home/installed"
