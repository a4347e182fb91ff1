# shellcheck shell=bash
# On mlx5 each query of a port or a P_Key is a slow command to the firmware. An event that does not
# concern the adapter must cost none. Without IPv6, IPoIB makes no such queries by itself.
# guest: hcas=2 ipv6.disable=1
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

is_quiet() { stays 2 count_is 0 commands "$(control 0 commands)"; }

# costs_nothing COMMAND...
costs_nothing() {
	local before
	eventually is_quiet && before=$(control 0 commands) && "$@" && stays 1 count_is 0 commands "$before"
}

add() { ip address add "$1/24" dev "$2" && soon serves 0 "$1"; }
remove() { ip address delete "$1/24" dev "$2" && soon lacks 0 "$1"; }
# The daemon takes events in order, so it has seen the first once it serves the second.
refresh() { ip address change "$1/24" dev ib0 valid_lft 900 preferred_lft 900 && add "$2" ib0; }
add_elsewhere() { ip address add "$1/24" dev lo && add "$2" ib0; }

must fabric_up
start_pair

check "a new IP address costs the adapter no commands" costs_nothing add 192.0.2.101 ib0
check "  nor does a renewed lease" costs_nothing refresh 192.0.2.101 192.0.2.102
check "  nor an address on another interface" costs_nothing add_elsewhere 198.51.100.1 192.0.2.103
check "  nor an address that goes" costs_nothing remove 192.0.2.101 ib0

before=$(control 0 commands)
must ctl 0 reload
check "a reload reads the adapter again" soon count_above 0 commands "$before"
control 0 pkeys 'ffff 8001'
check "so does the adapter's own event" soon serves 0 pkey=0x8001
finish
