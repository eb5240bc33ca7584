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
	add garak --no-warn-conflicts 'openai==2.*' httpx backoff colorama tqdm xdg-base-dirs pyyaml jinja2 markdown \
		numpy nltk langdetect==1.0.9 jsonpath-ng ftfy requests
	ln -sf "$dir/garak/bin/garak" "$tools/bin/"
fi

if [[ ! -e $tools/bin/inspect ]]; then
	add inspect inspect-ai==0.3.298 openai
	ln -sf "$dir/inspect/bin/inspect" "$tools/bin/"
fi
