#!/usr/bin/env bash
# Installs the tools that check the files in deploy/: systemd-analyze, Podman's
# Quadlet generator and Docker Compose. It starts no service.
set -euo pipefail
: "${HOPLOG_TOOLS:=$HOME/.cache/hoplog-tools}"
dir=$HOPLOG_TOOLS/deploy
compose=docker-compose=5.5.1
mkdir -p "$dir" "$HOPLOG_TOOLS/bin"

if ! command -v systemd-analyze >/dev/null; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends systemd
fi

# Debian's Podman is older than Quadlet. Only the generator is taken from this one.
podman=podman=5.8.2
[ "$(cat "$dir/installed" 2>/dev/null)" = "$compose $podman" ] && exit
micromamba create --quiet --yes --no-deps --prefix "$dir/conda" --override-channels --channel conda-forge "$compose" "$podman"
ln -sf "$dir/conda/bin/docker-compose" "$dir/conda/libexec/podman/quadlet" "$HOPLOG_TOOLS/bin/"
echo "$compose $podman" >"$dir/installed"
