# shellcheck shell=bash
# Cached paths stay right when a port is renumbered, unplugged or replaced. Options are defaults.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

gone() {
	refused 0 host0 host1 nodelay && refused 0 - "$(host_ip 1)" nodelay &&
		refused_with 3 0 - "gid:$gid" && refused_with 3 0 - "lid:$lid"
}
has_had_notices() { [ "$(provider_field 0 ibacmp notices)" -gt 0 ]; }
follows_unplugging() {
	gid=$(port_gid 1) lid=$(port_lid 1)
	link_down 1
	check "an unplugged peer is no longer served" soon gone
	link_up 1
	must wait_active 1
	check "  until it is back" eventually both_ways 0 1
}

must fabric_up
start_pair
start_client 0
must soon client_routes info 0 1
must eventually pings 0 "$(host_ip 1)"

must renumber 1 40
check "a peer's old LID is no longer served" soon none_stale 0 1
check "  and its new one is" eventually by_all 0 1
check "  also to librdmacm" soon client_routes info 0 1
check "  and IPoIB works" eventually pings 0 "$(host_ip 1)"

must eventually both_ways 0 1
must eventually prints 'ibacm_sa_subscribed\{[^}]*} 1' ctl 0 metrics
follows_unplugging
check "status counts the SA's notices" soon has_had_notices

must renumber 0 41
check "our own old LID is no longer served" soon none_stale 0 1
check "  and the new one is, at both ends" eventually both_ways 0 1

check "a port with so high a LID leaves the traps to others" \
	not prints ibacm_sa_subscribed'\{' ctl 0 metrics
follows_unplugging

must hca_remove 1
control 1 serial 77
control 1 shown_serial 77
must hca_add 1
must wait_active 1
must ipoib_up 1
check "a replaced adapter's old GID is no longer served" soon none_stale 0 1
check "  and its new one is" eventually both_ways 0 1

must soon by_ip 0 2
must hca_remove 2
control 2 serial 78
must hca_add 2
must wait_active 2
must ipoib_up 2
check "so too for a peer with no daemon" eventually by_ip 0 2
finish
