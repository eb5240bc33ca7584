#!/usr/bin/env bash
# Installs what the long tests of sandbox/ need: Podman, Debian's Python and
# Chromium, and an ordinary user with subordinate ids for the rootless test.
set -euo pipefail

"$(dirname "$0")/../../deploy/setup.sh"
if [ "$(id -u)" != 0 ]; then
	exit 0
fi
if ! command -v chromium >/dev/null || [ ! -x /usr/bin/python3 ]; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium python3
fi
# useradd gives an ordinary user a range of subordinate ids.
id hoplog-test >/dev/null 2>&1 || useradd --no-create-home --shell /usr/sbin/nologin hoplog-test
