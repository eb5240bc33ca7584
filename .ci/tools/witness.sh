#!/usr/bin/env bash
# Installs litewitness, another implementation of the witness protocol, and
# the ip command for the test that puts a witness in its own network.
set -euo pipefail
: "${HOPLOG_TOOLS:=$HOME/.cache/hoplog-tools}"
dir=$HOPLOG_TOOLS/witness
version=v0.9.0
mkdir -p "$dir" "$HOPLOG_TOOLS/bin"

if ! [ -x /sbin/ip ]; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends iproute2
fi
ln -sf /sbin/ip "$HOPLOG_TOOLS/bin/"

[ "$(cat "$dir/installed" 2>/dev/null)" = "$version" ] && exit
GOBIN=$dir go install "filippo.io/torchwood/cmd/"{litewitness,witnessctl}"@$version"
ln -sf "$dir/litewitness" "$dir/witnessctl" "$HOPLOG_TOOLS/bin/"
echo "$version" >"$dir/installed"
