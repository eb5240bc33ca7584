#!/usr/bin/env bash
# Installs LiteLLM's proxy, which only the gateway's benchmarks need.
set -euo pipefail
: "${HOPLOG_TOOLS:=$HOME/.cache/hoplog-tools}"
dir=$HOPLOG_TOOLS/litellm
want='litellm[proxy]==1.108.22'

[ "$(cat "$dir/installed" 2>/dev/null)" = "$want" ] && exit
mkdir -p "$HOPLOG_TOOLS/bin"
python3 -m venv "$dir"
"$dir/bin/pip" install --quiet --disable-pip-version-check --only-binary=:all: "$want"
ln -sf "$dir/bin/litellm" "$HOPLOG_TOOLS/bin/"
echo "$want" >"$dir/installed"
