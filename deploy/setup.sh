#!/bin/sh
# Installs Podman and what it needs to run without root, on Linux with apt, dnf
# or pacman. It changes nothing that is already in order.
#
# It always exits with 0: without Podman hoplog still works, unisolated, and
# says so. "hoplog doctor" is the check.
#
# Set HOPLOG_NO_SETUP=1 to have it only say what is missing.
set -u

say() { printf 'setup: %s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null 2>&1; }

give_up() {
	say "$1"
	say "Sandboxes will not start until that is done. \"hoplog doctor\" checks again."
	exit 0
}

# as_root runs a command as root. sudo may ask for a password only at a terminal.
as_root() {
	if [ -n "${HOPLOG_NO_SETUP:-}" ]; then
		return 1
	elif [ "$uid" = 0 ]; then
		say "running: $*"
		"$@"
	elif ! has sudo; then
		return 1
	elif [ -t 0 ]; then
		say "running: sudo $*"
		sudo "$@"
	else
		say "running: sudo $*"
		sudo -n "$@"
	fi
}

install_packages() {
	if has apt-get; then
		packages="podman runc uidmap"
		# Stale package lists are worth trying, so a failed update does not stop the install.
		as_root apt-get update -qq
		# shellcheck disable=SC2086
		as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages >/dev/null ||
			give_up "Podman could not be installed. As root, run: apt-get install $packages"
	elif has dnf; then
		as_root dnf install -y -q podman runc shadow-utils ||
			give_up "Podman could not be installed. As root, run: dnf install podman runc shadow-utils"
	elif has pacman; then
		as_root pacman -S --needed --noconfirm podman runc shadow ||
			give_up "Podman could not be installed. As root, run: pacman -S podman runc shadow"
	else
		give_up "There is no apt, dnf or pacman here. Install podman, runc and newuidmap with your package manager."
	fi
}

# add_ids gives the user 65,536 ids in /etc/subuid or /etc/subgid, above everyone else's.
add_ids() {
	file=${HOPLOG_SETUP_ETC:-/etc}/$1
	[ -r "$file" ] || file=/dev/null
	first=$(awk -F: -v name="$user" -v uid="$uid" '
		BEGIN { free = 100000 }
		$2 + $3 > free { free = $2 + $3 }
		$1 == name || $1 == uid { own += $3 }
		END { if (own < 60000) printf "%.0f\n", free }' "$file")
	[ -n "$first" ] || return 0
	range=$first-$((first + 65535))
	if [ "$file" = /dev/null ]; then
		as_root touch "/etc/$1" # usermod does not make the file
	fi
	as_root usermod "--add-$1s" "$range" "$user" ||
		give_up "$user has too few subordinate ids. As root, run: usermod --add-$1s $range $user"
	added=yes
}

if [ "$(uname -s)" != Linux ]; then
	say "Sandboxes need Linux. Here hoplog runs its parties as plain processes, and says so."
	exit 0
fi
uid=$(id -u)
user=$(id -un)

# crun will do on cgroups version 2. It refuses a host that has both versions.
has_runtime() { has runc || [ -x /usr/sbin/runc ] || { has crun && [ -e /sys/fs/cgroup/cgroup.controllers ]; }; }
if ! has podman || ! has_runtime || { [ "$uid" != 0 ] && ! has newuidmap; }; then
	install_packages
fi

if [ "$uid" != 0 ]; then
	added=
	add_ids subuid
	add_ids subgid
	# Podman takes up new ids only after a migration, which stops running containers.
	if [ -n "$added" ] && { [ -n "$(podman ps --quiet 2>/dev/null)" ] || ! podman system migrate; }; then
		give_up "When none of your containers is needed, run: podman system migrate"
	fi
fi
exit 0
