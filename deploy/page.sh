#!/usr/bin/env bash
# Builds the verifier as one web page, with the Go verifier inside it as WebAssembly.
#
# Usage: page.sh FILE [VERSION]
set -euo pipefail
out=$(realpath "$1")
cd "$(dirname "$0")/../cmd/hoplog-verify"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

GOFLAGS='' GOOS=js GOARCH=wasm go build -trimpath -buildvcs=false -ldflags '-s -w -buildid=' -o "$stage/verifier.wasm" .
gzip --no-name <"$stage/verifier.wasm" | base64 >"$stage/verifier.txt"
cat "$(go env GOROOT)/lib/wasm/wasm_exec.js" page/worker.js >"$stage/worker.js"

# digest names an inline script or style for the policy. The text begins with the newline after its tag.
digest() {
	local hex
	hex=$({ echo; cat "$1"; } | sha256sum | cut -c1-64)
	echo "'sha256-$(tr a-f A-F <<<"$hex" | basenc --base16 --decode | base64)'"
}

# The browser itself then refuses every connection, and every script but the page's own.
policy="default-src 'none'; script-src $(digest page/page.js) 'wasm-unsafe-eval'; worker-src blob:"
policy+="; style-src $(digest page/page.css); img-src data:; base-uri 'none'; form-action 'none'"

sed -e "s|@POLICY@|$policy|" -e "s|@VERSION@|${2:-}|" \
	-e "/^@STYLE@$/{r page/page.css" -e 'd}' \
	-e "/^@VERIFIER@$/{r $stage/verifier.txt" -e 'd}' \
	-e "/^@WORKER@$/{r $stage/worker.js" -e 'd}' \
	-e "/^@SCRIPT@$/{r page/page.js" -e 'd}' \
	page/page.html >"$out"
