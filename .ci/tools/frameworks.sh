#!/usr/bin/env bash
# Installs the agent frameworks that the long tests record, as their users do:
# the Python ones in a virtual environment, and the Codex CLI with npm.
set -euo pipefail
: "${HOPLOG_TOOLS:=$HOME/.cache/hoplog-tools}"
dir=$HOPLOG_TOOLS/frameworks
python=(openai-agents==0.30.0 'pydantic-ai-slim[openai]==2.84.0' google-genai==3.12.0 openai==3.76.1)
node=(@openai/codex@0.177.3)

want="${python[*]} ${node[*]}"
[ "$(cat "$dir/installed" 2>/dev/null)" = "$want" ] && exit
# A sandbox has a user id of its own, which must be able to read all this.
umask 022
mkdir -p "$dir"
python3 -m venv "$dir/venv"
"$dir/venv/bin/pip" install --quiet --disable-pip-version-check --only-binary=:all: "${python[@]}"
npm install --silent --no-audit --no-fund --no-update-notifier --ignore-scripts --prefix "$dir" "${node[@]}"
echo "$want" >"$dir/installed"
