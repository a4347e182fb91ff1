# shellcheck shell=bash
# What the scripts in programs/ begin with. Each has a function that tries its programs, and
# `compare` runs that with no daemon and then with ours, on host 0.
# shellcheck source=checks.sh
. "${FABRIC%/*}/checks.sh"

UNPACKED=$BUILD/vm/programs
PATH=$PATH:$UNPACKED/usr/bin:$UNPACKED/usr/sbin
export LD_LIBRARY_PATH=$UNPACKED/usr/lib/x86_64-linux-gnu
WITH_DAEMON=false

# from_daemon COMMAND...: it succeeds, the kernel asked the daemon, and never had to ask the SA.
from_daemon() {
	local before
	before=$(kernel_requests 0)
	adds 0 cm_queries 0 "$@" || return
	[ "$(kernel_requests 0)" -gt "$before" ] || { echo "the kernel did not ask the daemon" && false; }
}

# from_sa COMMAND...: it succeeds, and the kernel asked the SA. This shows that the count works.
from_sa() {
	local before
	before=$(control 0 cm_queries)
	"$@" && count_above 0 cm_queries "$before"
}

# works CLAIM COMMAND...: for a program that needs a path, and succeeds with no daemon.
works() {
	if $WITH_DAEMON; then
		check "ours: $1" from_daemon "${@:2}"
	else
		check "no daemon: $1" from_sa "${@:2}"
	fi
}

# works_pathless CLAIM COMMAND...: for one that asks for no path.
works_pathless() {
	if $WITH_DAEMON; then check "ours: $1" "${@:2}"; else check "no daemon: $1" "${@:2}"; fi
}

# compare FUNCTION
compare() {
	"$1"
	WITH_DAEMON=true
	must start_acm 0
	must eventually by_gid 0 "$SM_HOST"
	"$1"
	finish
}
