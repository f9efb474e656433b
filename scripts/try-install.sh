#!/usr/bin/env bash
# Install the committed code from a built wheel and from a git URL, with no extras, and run the demo elsewhere.
set -euo pipefail
python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
checkout=$(git rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$python" -m build --outdir dist "$checkout" >/dev/null
"$python" -m venv env
for source in dist/*.whl "git+file://$checkout"; do
  env/bin/python -m pip install -q --no-compile -c "$checkout/requirements-dev.txt" "$source"
  env/bin/dropload --help >/dev/null
  env/bin/dropload demo >shown
  grep -q "Subject: " shown
  echo "dropload demo works when installed from $source"
  # Both sources have the same dependencies, which can stay.
  env/bin/python -m pip uninstall -q -y dropload
done
