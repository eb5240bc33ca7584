#!/usr/bin/env bash
# Installs the real clients and servers that the gateways are tested with.
set -euo pipefail
: "${HOPLOG_TOOLS:=$HOME/.cache/hoplog-tools}"
dir=$HOPLOG_TOOLS/agents
python=(openai==3.76.1 anthropic==2.25.0 google-genai==3.12.0 mcp==2.4.1)
node=(@modelcontextprotocol/server-everything@2026.8.31)
smokescreen=github.com/stripe/smokescreen@v0.1.0

want="${python[*]} ${node[*]} $smokescreen"
[ "$(cat "$dir/installed" 2>/dev/null)" = "$want" ] && exit
mkdir -p "$dir" "$HOPLOG_TOOLS/bin"

# A sandbox sees the host's system folders, so the packages are for the system's Python.
[ -x /usr/bin/python3 ] || { apt-get update -qq && apt-get install -y -qq python3; }
version=$(/usr/bin/python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
python3 -m pip install --quiet --disable-pip-version-check --upgrade --only-binary=:all: \
	--python-version "$version" --target "$dir/python" "${python[@]}"
npm install --silent --no-audit --no-fund --no-update-notifier --ignore-scripts --prefix "$dir" "${node[@]}"
ln -sf "$dir/node_modules/.bin/mcp-server-everything" "$HOPLOG_TOOLS/bin/"
GOBIN=$HOPLOG_TOOLS/bin go install "$smokescreen"
echo "$want" >"$dir/installed"
