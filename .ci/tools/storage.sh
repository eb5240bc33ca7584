#!/usr/bin/env bash
# Installs MariaDB and SeaweedFS for the tests of shared storage, and Tessera's
# own server for the benchmarks. It starts no service.
set -euo pipefail
: "${HOPLOG_TOOLS:=$HOME/.cache/hoplog-tools}"
dir=$HOPLOG_TOOLS/storage
seaweedfs=seaweedfs=4.18
tessera=github.com/transparency-dev/tessera/cmd/conformance/posix@v1.0.4
mkdir -p "$dir" "$HOPLOG_TOOLS/bin"

if ! [ -x /usr/sbin/mariadbd ]; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends \
		mariadb-server-core
fi
ln -sf /usr/sbin/mariadbd "$HOPLOG_TOOLS/bin/"

[ "$(cat "$dir/installed" 2>/dev/null)" = "$seaweedfs $tessera" ] && exit
micromamba create --quiet --yes --prefix "$dir/seaweedfs" --override-channels --channel conda-forge "$seaweedfs"
ln -sf "$dir/seaweedfs/bin/weed" "$HOPLOG_TOOLS/bin/"
GOBIN=$dir go install "$tessera"
ln -sf "$dir/posix" "$HOPLOG_TOOLS/bin/tessera-posix"
echo "$seaweedfs $tessera" >"$dir/installed"
