# shellcheck shell=bash
# The daemon's probe, as real kernels answer it. Host 0 asks, and no peer runs a daemon. Host 2 has no IPoIB,
# host 3 needs a GRH, host 4 is mute, and host 5 has the SM.
# guest: hcas=6
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

DEFAULT='Default=0x7fff, ipoib : ALL=full;'

# probes HOST OUTCOME: how many its daemon has counted.
probes() {
	[[ $(ctl "$1" metrics) =~ ibacm_[a-z_]*probes_total\{[^}]*outcome=\"$2\"[^}]*\}\ ([0-9]+) ]] &&
		echo "${BASH_REMATCH[1]}"
}
has_more_probes() { [ "$(probes "$1" "$2")" -gt "$3" ]; }

# probed OUTCOME HOST COMMAND...: the command succeeds once the ports' word has run out. The SA is cut off
# meanwhile, so that only a probe can tell.
probed() {
	local before status=0
	before=$(probes "$2" "$1") || return
	settle 1.1
	control "$2" drop_sa -1
	"${@:3}" && soon has_more_probes "$2" "$1" "$before" || status=$?
	control "$2" drop_sa 0
	return $status
}

# confirms FROM TO [OPTION...]
confirms() { soon by_gid "$@" && probed answered "$1" by_gid "$@"; }
# is_silent TO [OPTION...]: and so has no path, although one was cached.
is_silent() { probed silent 0 refused 0 - "gid:$(port_gid "$1")" "${@:2}"; }
blue() { set_partitions "$DEFAULT" "Blue=0x0001 : $1;"; }
sends_nothing() { adds 0 path_queries 0 adds 0 probes 0 adds 0 mlx5_sends 0 settle 6; }

control 3 grh_required 1
control 4 drop_probes 1
set_partitions "$DEFAULT"
must create_hosts
must start_sm "$SM_HOST"
must wait_active "${HOSTS[@]}"
for n in 0 1; do must ipoib_up $n; done
blue "$(port_guid 0)=full, $(port_guid 1)=full, $(port_guid 2)=limited"
must eventually port_has_pkey 0 0x8001
must eventually port_has_pkey 2 0x0001
must start_acm 0
must start_acm 3
must eventually by_gid 3 1
busybox dmesg -c >/dev/null

check "a peer's kernel answers the probe" confirms 0 1
check "  also with no IPoIB" confirms 0 2
check "  and in a partition of which it is a limited member" confirms 0 2 pkey=0x8001
check "  and on the SM's port" confirms 0 5
check "a port that needs a GRH can probe" confirms 3 1
retire 3
check "  and be probed" confirms 0 3
must soon answers 0 1 "$(host_ip 1)"
check "a program's path is confirmed too" probed answered 0 answers 0 1 "$(host_ip 1)"
check "no kernel has logged anything" is "$(busybox dmesg -c)" ''

must soon by_gid 0 4
settle 1.1
before=$(control 0 path_queries)
check "a port that ignores probes is served" by_gid 0 4
check "  on the SA's word" count_above 0 path_queries "$before"

# ---- Paths that have gone stale, with no event on host 0 ----

must soon by_gid 0 1 pkey=0x8001
blue "$(port_guid 0)=full"
must eventually not port_has_pkey 1 0x8001
check "a peer that has left the partition is silent" is_silent 1 pkey=0x8001

must soon by_gid 0 2
must soon by_gid 0 3
first=$(port_lid 2) second=$(port_lid 3)
stop_sm "$SM_HOST"
assign_lid 2 "$second"
assign_lid 3 "$first"
must adds 0 events 0 start_sm "$SM_HOST" "${QUIETLY[@]}"
must eventually prints "^$second\$" port_lid 2
must wait_active "${HOSTS[@]}"
check "so is a LID that another port has taken" is_silent 2
check "  whose own new LID is served at the first try" by_gid 0 3

must soon by_gid 0 1
link_down 1
check "so is a peer whose cable is pulled" is_silent 1

must soon by_gid 0 2
settle
check "an idle daemon sends nothing" sends_nothing
finish
