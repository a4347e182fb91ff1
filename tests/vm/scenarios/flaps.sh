# shellcheck shell=bash
# 200 link flaps leave descriptors, adapter objects and memory level.
# With libmlx5 an address handle never reaches the kernel, which counts them.
# guest: hcas=3 mlx5=0
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

usage() {
	local fds=("/proc/${acm_pid[0]}/fd/"* "/proc/$worker/fd/"*)
	echo "${#fds[@]} fds, $(control 0 user_qps) QPs, $(control 0 user_mrs) MRs"
}
usage_is() { is "$(usage)" "$1"; }
memory_kb() {
	awk '/^RssAnon:/ { sum += $2 } END { print sum }' "/proc/${acm_pid[0]}/status" "/proc/$worker/status"
}
has_qps() { read -r <"$SLOTS.0/user_qps" && [ "$REPLY" = "$1" ]; }

# Each flap is seen whole: the endpoint's QP goes, and comes back.
flap() {
	local i
	for ((i = 0; i < $1; i++)); do
		link_down 0 && soon has_qps 0 && link_up 0 && sweep &&
			eventually has_qps 1 || return
		((i % 20)) || eventually by_name 0 1 || return
	done
}

must fabric_up
start_pair
worker=$(worker_pid 0)
# The first ones fill the broker's history of events, which has a fixed size.
must flap 100
must eventually both_ways 0 1
before=$(usage) memory=$(memory_kb) handles=$(control 0 user_ahs) peer_handles=$(control 1 user_ahs)

check "100 more flaps are followed" flap 100
check "every form is answered afterwards" eventually both_ways 0 1
check "by the same worker" is "$(worker_pid 0)" "$worker"
check "descriptors, QPs and MRs are level" soon usage_is "$before"
check "address handles are level" test "$(control 0 user_ahs)" -le $((handles + 2))
check "  also in the peer" test "$(control 1 user_ahs)" -le $((peer_handles + 2))
check "memory is level" test "$(memory_kb)" -le $((memory + 64))
note "before: $before, $memory kB; after: $(usage), $(memory_kb) kB"
finish
