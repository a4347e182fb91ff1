# shellcheck shell=bash
# Prints "figure SERVER CASE INSTRUCTIONS". The guest's clock counts one nanosecond an instruction.
# guest: hcas=9
# shellcheck source=../../vm/checks.sh
. "${FABRIC%/*}/checks.sh"

ROUNDS=3
peers=()

# measure SERVER CASE ARGUMENT...: programs here see no daemon's socket.
measure() { echo "figure $1 $2 $("$BUILD/bench/routes" "${@:3}")"; }

measure_hits() {
	local round
	for ((round = 0; round < ROUNDS; round++)); do
		measure "$1" hit steady 1000 "${peers[0]}"
		measure "$1" burst burst 1000 "${peers[0]}"
	done
	measure "$1" confirmed spaced 9 "${peers[0]}"
}

# The first look-up of all may have the SA's capabilities read.
measure_all() {
	measure_hits "$1"
	measure "$1" miss spaced $((${#peers[@]} - 1)) "${peers[@]:1}"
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
