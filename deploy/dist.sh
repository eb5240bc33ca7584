#!/usr/bin/env bash
# Builds release archives and hoplog-verify.html into dist/, with SHA256SUMS. The same
# commit and the same version of Go give the same bytes on any machine with GNU tar and gzip.
#
# Usage: dist.sh [OS/ARCH]...
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- {linux,darwin,windows}/{amd64,arm64}

out=${DIST:-dist}
version=$(git describe --tags --always --dirty)
moment=$(git log -1 --format=%ct)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out"
rm -f "$out"/hoplog-*.tar.gz

for target; do
	name=hoplog-$version-${target/\//-}
	echo "$name"
	mkdir "$stage/$name"
	GOFLAGS='' CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go build -trimpath -buildvcs=false -o "$stage/$name/" \
		-ldflags "-s -w -buildid= -X example.com/hoplog/cmd/internal/cli.release=$version" ./cmd/...
	git archive HEAD README.md CHANGELOG.md LICENSE SECURITY.md THREAT_MODEL.md docs deploy verifier/python ':!*.go' | tar -x -C "$stage/$name"
	tar --create --directory "$stage" --sort=name --mtime="@$moment" --owner=0 --group=0 --numeric-owner \
		--mode='u=rwX,go=rX' --format=gnu "$name" | gzip --no-name >"$out/$name.tar.gz"
done
bash deploy/page.sh "$out/hoplog-verify.html" "$version"
cd "$out"
sha256sum hoplog-*.tar.gz hoplog-verify.html >SHA256SUMS
