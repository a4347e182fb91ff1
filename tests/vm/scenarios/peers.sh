# shellcheck shell=bash
# Cached paths stay right when a port is renumbered, unplugged or replaced. The first answer after a second
# counts.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

is_gone() {
	refused_with 3 0 - "gid:$gid" && refused_with 3 0 - "lid:$lid" && refused 0 host0 host1 &&
		refused 0 - "$(host_ip 1)"
}
sa_has_dropped() { not prints NodeRecord saquery NR "$1"; }

must fabric_up
start_pair
must soon answers 0 1 "$(host_ip 1)"

must renumber 1 40
settle 1
check "a peer's old LID is no longer served" none_stale 0 1
check "  and its new one is" eventually by_all 0 1
check "  also to librdmacm" soon answers 0 1 "$(host_ip 1)"
check "  and IPoIB works" eventually pings 0 "$(host_ip 1)"

must adds 0 events 0 renumber 1 42 "${QUIETLY[@]}"
settle 1
check "so too when the SM tells nobody" answers 0 1 "$(host_ip 1)"
must restart_sm

must eventually both_ways 0 1
gid=$(port_gid 1) lid=$(port_lid 1)
link_down 1
must eventually sa_has_dropped "$lid"
settle 1
check "an unplugged peer is no longer served" is_gone
link_up 1
must wait_active 1
check "  until it is back" eventually both_ways 0 1

must renumber 0 41
settle 1
check "our own old LID is no longer served" none_stale 0 1
check "  and the new one is, at both ends" eventually both_ways 0 1

must hca_remove 1
control 1 serial 77
control 1 shown_serial 77
must hca_add 1
must wait_active 1
must ipoib_up 1
settle 1
check "a replaced adapter's old GID is no longer served" none_stale 0 1
check "  and its new one is" eventually both_ways 0 1

must soon by_ip 0 2
must hca_remove 2
control 2 serial 78
must hca_add 2
must wait_active 2
must ipoib_up 2
# The daemon believes the neighbour table, as programs do.
must ip neigh flush dev ib0
check "so too for a peer with no daemon, once the kernel has forgotten it" eventually by_ip 0 2
finish
