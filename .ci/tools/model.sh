#!/usr/bin/env bash
# Installs llama.cpp's server and a small instruct model for the long tests and
# the studies: $HOPLOG_TOOLS/bin/llama-server and $HOPLOG_TOOLS/model/smollm2-135m-q8.gguf.
set -euo pipefail

tools=${HOPLOG_TOOLS:-$HOME/.cache/hoplog-tools}
dir=$tools/model
weights=$dir/smollm2-135m-q8.gguf
mkdir -p "$tools/bin" "$dir"

if [[ ! -e $tools/bin/llama-server ]]; then
	rm -rf "$dir/llama"
	micromamba create --quiet --yes --prefix "$dir/llama" --channel conda-forge 'llama.cpp=9222=cpu*'
	ln -sf "$dir/llama/bin/llama-server" "$tools/bin/"
fi

if [[ ! -e $weights ]]; then
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	python3 -m venv "$scratch/venv"
	"$scratch/venv/bin/pip" install --quiet --no-compile gguf==0.19.0 numpy==2.4.6 huggingface_hub==2.8.0
	# One file at a time: for several, the client first lists the repository, which not every mirror does.
	for file in config.json tokenizer.json tokenizer_config.json model.safetensors; do
		HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_UPDATE_CHECK=1 "$scratch/venv/bin/hf" download --quiet \
			--local-dir "$scratch/model" HuggingFaceTB/SmolLM2-135M-Instruct "$file" >/dev/null
	done
	"$scratch/venv/bin/python" "$(dirname "$0")/gguf_from_safetensors.py" "$scratch/model" "$weights.part"
	mv "$weights.part" "$weights"
fi
