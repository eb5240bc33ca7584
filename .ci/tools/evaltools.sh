#!/usr/bin/env bash
# Installs garak and Inspect for the long tests, under $HOPLOG_TOOLS/evaltools.
# They get a Python of their own, so that a test can copy the folder into an image.
set -euo pipefail

tools=${HOPLOG_TOOLS:-$HOME/.cache/hoplog-tools}
dir=$tools/evaltools
mkdir -p "$tools/bin" "$dir"

if [[ ! -e $dir/python/bin/python ]]; then
	rm -rf "$dir/python"
	micromamba create --quiet --yes --prefix "$dir/python" --channel conda-forge python=3.12 pip
fi

# add VENV PIP-ARGUMENTS... installs into a virtual environment, making it first.
add() {
	local venv=$dir/$1
	shift
	"$dir/python/bin/python" -m venv --without-pip "$venv"
	"$dir/python/bin/python" -m pip --python "$venv/bin/python" install --quiet --no-compile "$@"
}

if [[ ! -e $tools/bin/garak ]]; then
	# garak lists PyTorch, CUDA and a client for every provider, and loads each only on demand.
	add garak --no-deps garak==0.17.1
	add garak --no-warn-conflicts openai==2.54.0 httpx==0.29.0 aiohttp==3.14.5 requests==2.34.2 \
		backoff==2.2.1 colorama==0.4.6 tqdm==4.70.2 xdg-base-dirs==6.1.0 pyyaml==6.0.5 jinja2==3.1.6 \
		markdown==3.11.4 numpy==2.5.5 nltk==3.10.4 langdetect==1.0.9 jsonpath-ng==1.18.0 ftfy==6.3.1 lorem==0.1.1
	ln -sf "$dir/garak/bin/garak" "$tools/bin/"
fi

if [[ ! -e $tools/bin/inspect ]]; then
	add inspect inspect-ai==0.3.298 openai==3.76.1
	ln -sf "$dir/inspect/bin/inspect" "$tools/bin/"
fi
