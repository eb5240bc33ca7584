#!/usr/bin/env bash
# Installs litewitness and omniwitness, two other implementations of the witness
# protocol, and the ip command for the tests that put a witness in its own network.
set -euo pipefail
: "${HOPLOG_TOOLS:=$HOME/.cache/hoplog-tools}"
dir=$HOPLOG_TOOLS/witness
torchwood=v0.9.0
omniwitness=v0.0.0-20261210140624-beb422d5c80e
version="$torchwood $omniwitness"
mkdir -p "$dir" "$HOPLOG_TOOLS/bin"

if ! [ -x /sbin/ip ]; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends iproute2
fi
ln -sf /sbin/ip "$HOPLOG_TOOLS/bin/"

[ "$(cat "$dir/installed" 2>/dev/null)" = "$version" ] && exit
GOBIN=$dir go install "filippo.io/torchwood/cmd/"{litewitness,witnessctl}"@$torchwood"
GOBIN=$dir go install "github.com/transparency-dev/witness/cmd/omniwitness@$omniwitness"
ln -sf "$dir/litewitness" "$dir/witnessctl" "$dir/omniwitness" "$HOPLOG_TOOLS/bin/"
echo "$version" >"$dir/installed"
