#!/usr/bin/env bash
# Installs the Python that the second verifier is tested with. This cryptography has ML-DSA-44.
set -euo pipefail
: "${HOPLOG_TOOLS:=$HOME/.cache/hoplog-tools}"
dir=$HOPLOG_TOOLS/python
want=cryptography==51.0.1

[ "$(cat "$dir/installed" 2>/dev/null)" = "$want" ] && exit
python3 -m venv "$dir"
"$dir/bin/pip" install --quiet --disable-pip-version-check --only-binary=:all: "$want"
echo "$want" >"$dir/installed"
