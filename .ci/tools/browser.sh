#!/usr/bin/env bash
# Installs Debian's Chromium, and Playwright without browsers of its own.
set -euo pipefail
: "${HOPLOG_TOOLS:=$HOME/.cache/hoplog-tools}"
dir=$HOPLOG_TOOLS/browser
playwright=playwright-core@1.66.1

if ! [ -x /usr/bin/chromium ]; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends \
		chromium fonts-dejavu-core
fi
[ "$(cat "$dir/installed" 2>/dev/null)" = "$playwright" ] && exit
mkdir -p "$dir"
npm install --silent --no-audit --no-fund --no-update-notifier --ignore-scripts --prefix "$dir" "$playwright"
echo "$playwright" >"$dir/installed"
