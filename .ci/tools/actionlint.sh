#!/usr/bin/env bash
# Installs actionlint, which checks the example workflow.
set -euo pipefail
: "${HOPLOG_TOOLS:=$HOME/.cache/hoplog-tools}"
dir=$HOPLOG_TOOLS/actionlint
actionlint=github.com/rhysd/actionlint/cmd/actionlint@v1.7.12

[ "$(cat "$dir/installed" 2>/dev/null)" = "$actionlint" ] && exit
mkdir -p "$dir"
GOBIN=$HOPLOG_TOOLS/bin go install "$actionlint"
echo "$actionlint" >"$dir/installed"
