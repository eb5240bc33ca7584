#!/usr/bin/env bash
# Installs OpenSSH's agent, which approvals and mandates are signed with in a test.
set -euo pipefail
if ! command -v ssh-agent >/dev/null; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends openssh-client
fi
