# shellcheck shell=bash
# Prints "figure SERVER CASE INSTRUCTIONS". The guest's clock counts one nanosecond an instruction.
# The software adapter polls for libmlx5's sends, and that wait would be counted.
# guest: hcas=9 mlx5=0
# shellcheck source=../../vm/checks.sh
. "${FABRIC%/*}/checks.sh"

ROUNDS=5
peers=()

# Programs here see no daemon's socket. A wrong or missing path leaves the figure out.
# in_a_row SERVER CASE COMMAND..., and spaced SERVER CASE COUNT PEER...
in_a_row() {
	local result
	result=$("${@:3}" warm=1 count=1000 "${peers[0]}")
	[[ $result =~ right=1000\ .*ns_each=([0-9]+) ]]
	echo "figure $1 $2 ${BASH_REMATCH[1]:-}"
}
spaced() { echo "figure $1 $2 $("$BUILD/bench/routes" "${@:3}")"; }

measure_hits() {
	local round
	for ((round = 0; round < ROUNDS; round++)); do
		in_a_row "$1" hit resolver
		in_a_row "$1" interleaved resolver burst=1
		# On one processor, only priority lets all be asked before any is answered.
		in_a_row "$1" burst chrt --fifo 1 resolver burst=1
	done
	spaced "$1" confirmed 9 "${peers[0]}"
}

measure_all() {
	measure_hits "$1"
	spaced "$1" miss $((${#peers[@]} - 1)) "${peers[@]:1}"
}

measure_daemon() {
	must eventually by_gid 0 1
	measure_all "$1"
	must stop_acm 0
}

must fabric_up
for n in "${HOSTS[@]:1}"; do
	must eventually pings 0 "$(host_ip "$n")"
	peers+=("$(host_ip "$n")/$(port_lid "$n")")
done
# So that IPoIB asks for no path of its own later.
for n in "${HOSTS[@]}"; do must host "$n" busybox sysctl -w "net.ipv6.conf.ib$n.disable_ipv6=1"; done

measure_all none
must start_stock 0 'log_level 0'
measure_daemon stock
must start_acm 0 'log_level 0'
measure_daemon ours
if [ -d "$BUILD/baseline/build" ] && [[ $(</proc/cmdline) = *baseline=1* ]]; then
	BUILD=$BUILD/baseline/build must start_acm 0 'log_level 0'
	measure_daemon baseline
fi
open_client floor "$BUILD/bench/responder" "$(port_lid 1)"
must client_read 90
measure_hits floor
finish
