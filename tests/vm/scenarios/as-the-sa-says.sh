# shellcheck shell=bash
# The kernel gets from the daemon the record that it would get from the SA.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

path() { route-client -v cm "$(host_ip 1)" "$@" | grep -o '^slid.* sl=[0-9]*'; }
path_is() { is "$(path "${@:2}")" "$1"; }

# compare CLAIM PATTERN [OPTION...]: the pattern is what the SA is expected to say.
compare() {
	local alone
	must eventually pings 0 "$(host_ip 1)"
	must eventually prints "$2" path "${@:3}"
	alone=$(path "${@:3}")
	must start_acm 0
	must eventually by_gid 0 1
	check "$1" path_is "$alone" "${@:3}"
	check "  also from the cache" soon asks_no_sa 0 path_is "$alone" "${@:3}"
	retire 0
}

only_hosts 3
must fabric_up
qos_policy 0 'qos-class: 0-7' 4 "$SERVICE_OF_ROUTE_CLIENT" 3
must restart_sm "${WITH_QOS[@]}"
compare "a rule for QoS class 1 applies" 'sl=4' tos=1
compare "so does one for class 0" 'sl=4' tos=0

set_partitions "Default=0x7fff, ipoib : ALL=full, $(port_guid 0)=limited;"
must restart_sm
must eventually port_has_pkey 0 0x7fff
compare "a limited member gets the P_Key that the SA gives" 'pkey=0x'
finish
