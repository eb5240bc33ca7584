#!/usr/bin/env bash
# Installs promptfoo, lm-eval and the validator of Every Eval Ever for the long
# tests, under $HOPLOG_TOOLS/harnesses. evaltools.sh installs Inspect and garak.
set -euo pipefail
: "${HOPLOG_TOOLS:=$HOME/.cache/hoplog-tools}"
dir=$HOPLOG_TOOLS/harnesses
python=('lm-eval[api]==0.4.13' every-eval-ever==0.3.0)
node=(promptfoo@0.121.20 "@libsql/linux-$(node --print process.arch)-gnu@0.5.29")

want="${python[*]} ${node[*]}"
[ "$(cat "$dir/installed" 2>/dev/null)" = "$want" ] && exit
# A sandbox has a user id of its own, which must be able to read all this.
umask 022
mkdir -p "$dir"
# The validator needs Python 3.12, which is newer than Debian's.
rm -rf "$dir/python" "$dir/venv"
micromamba create --quiet --yes --prefix "$dir/python" --channel conda-forge python=3.12 pip
"$dir/python/bin/python" -m venv "$dir/venv"
"$dir/venv/bin/pip" install --quiet --disable-pip-version-check "${python[@]}"
# promptfoo's optional packages are the clients of other providers, browsers and a runtime for models.
# Its database's driver is one too, and so is named above.
npm install --silent --no-audit --no-fund --no-update-notifier --ignore-scripts --omit=optional \
	--prefix "$dir" "${node[@]}"
echo "$want" >"$dir/installed"
