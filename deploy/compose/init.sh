#!/bin/sh
# Creates the log and the witness of compose.yaml, once, and writes the public keys to public/.
#
# Usage: init.sh ORIGIN [s3]
#
# ORIGIN is the log's public name. With s3 the log is kept in S3 and MariaDB,
# and not in a folder. Set COMPOSE to use another command than "docker compose".
set -eu
cd "$(dirname "$0")"
fail() { echo "init.sh: $1" >&2 && exit 2; }
compose() { ${COMPOSE:-docker compose} "$@"; }
hoplog() { compose run --rm --no-deps -T "$@"; }
secret() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

[ $# -ge 1 ] && [ "${2:-s3}" = s3 ] || fail "give the log's name, such as log.example.com/evals, and then s3 or nothing"
[ ! -e public/log.pub ] || fail "public/log.pub exists, so this log has its keys"

storage=--dir=log
if [ $# -gt 1 ]; then
	storage=--storage=s3://evidence/log
	umask 077
	# After a failed attempt the database has its password already.
	[ -e .env ] || printf 'COMPOSE_PROFILES=s3\nHOPLOG_STORAGE=s3://evidence/log\nS3_SECRET=%s\nMARIADB_PASSWORD=%s\n' \
		"$(secret)" "$(secret)" >.env
fi

# The services run as another user, who must be able to read these.
umask 022
mkdir -p public
[ $# -eq 1 ] || compose up --detach --wait s3 mariadb
log=$(hoplog log log create --origin "$1" --key log.key "$storage")
# A witness on the log's own machine is not independent, and a name under localhost says so.
witness=$(hoplog witness witness create --name localhost/witness --key witness.key --state state)
runner=$(hoplog runner init --no-log)
gateway=$(hoplog gateway init --no-log)

printf '%s\n' "$runner" "$gateway" | sed -n 's/^recorder  *//p' >public/recorders
[ -e public/policy.yaml ] || printf 'default: deny\nrules:\n  - {name: chat, action: model, decision: allow}\n' >public/policy.yaml
printf 'log %s\nwitness local %s http://witness:7381\nquorum local\n' "$log" "$witness" >public/trust.policy
echo "$log" >public/log.pub
echo "Ready. Hand public/trust.policy to reviewers."
