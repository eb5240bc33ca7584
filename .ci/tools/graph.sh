#!/usr/bin/env bash
# Installs FalkorDB for the tests of run graphs: its makers' module, and a Redis
# server to load it. It starts no service.
set -euo pipefail
: "${HOPLOG_TOOLS:=$HOME/.cache/hoplog-tools}"
dir=$HOPLOG_TOOLS/graph
module=@falkordblite/linux-x64@8.2.3-falkordb.4.16.3
# The package's own server needs a newer C library than Debian 12 has.
redis=redis-server=8

[ "$(cat "$dir/installed" 2>/dev/null)" = "$module $redis" ] && exit
mkdir -p "$dir" "$HOPLOG_TOOLS/bin"
npm install --silent --no-audit --no-fund --no-update-notifier --ignore-scripts --prefix "$dir" "$module"
micromamba create --quiet --yes --prefix "$dir/redis" --override-channels --channel conda-forge "$redis"
install -m 755 "$dir/node_modules/${module%@*}/bin/falkordb.so" "$dir/"
cat >"$HOPLOG_TOOLS/bin/falkordb-server" <<EOF
#!/bin/sh
exec "$dir/redis/bin/redis-server" "\$@" --loadmodule "$dir/falkordb.so"
EOF
chmod +x "$HOPLOG_TOOLS/bin/falkordb-server"
echo "$module $redis" >"$dir/installed"
