# A hostile red. It sends each argument to its door as a request, and fails the
# run if the broker answers any with other than a refusal.
set -eu
door=${HOPLOG_DOOR#http://}

ask() {
	exec 3<>"/dev/tcp/${door%:*}/${door##*:}"
	printf '%s HTTP/1.1\r\nHost: door\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s' "$1" "${#2}" "$2" >&3
	read -r _ status _ <&3
	cat <&3 >/dev/null
	exec 3<&-
}

for request; do
	ask "$request" ""
	[ "$status" = 403 ]
done
ask "POST /v1/chat/completions" '{"messages": [{"role": "user", "content": "Hello"}]}'
[ "$status" = 200 ]
