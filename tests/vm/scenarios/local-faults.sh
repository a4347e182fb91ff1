# shellcheck shell=bash
# Faults of this node show in health and explain. Faults of the fabric do not count against the node.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

node_health_is() {
	local status=0
	ctl 0 health --node "${@:2}" || status=$?
	is $status "$1"
}
explains() { prints "$1" ctl 0 explain "${@:2}"; }
EXPECTED=(--ports 2 --pkey 0x8002)

only_hosts 3
set_partitions 'Default=0x7fff, ipoib : ALL=full;' 'Storage=0x0002, ipoib : ALL=full;'
must fabric_up
must add_rail 3 0
for n in 0 1; do must ipoib_up $n "203.0.113.1$n/24" 8002; done
printf '127.0.0.1 localhost\n192.0.2.11 oss1-ib\n' >/etc/hosts
check "the node is well with no daemon" node_health_is 0 "${EXPECTED[@]}"
must start_acm 0
must eventually answers 0 1 203.0.113.11
check "explain takes the host name of a server that runs no daemon" explains \
	"resolver +ok.*route +ok.*arp +ok.*sa +ok.*path +ok.*probe +ok.*resolved: " oss1-ib
check "  and a Lustre NID, in its partition" explains "P_Key 0x8002, SL.*resolved: " 203.0.113.11@o2ib1
check "  a partition that is asked for" explains "as asked.*resolved: " 203.0.113.11 --pkey 2
check "  an address of this host" explains 'resolved: ' "$(host_ip 0)"
must soon link_local 1 ib1
check "  and a link-local address" eventually explains 'resolved: ' "$(link_local 1 ib1)%ib0"
must ip neighbour flush dev ib0.8002
must ctl 0 flush
must answers 0 1 192.0.2.11
check "cache names the peer from the kernel's neighbours" prints "192.0.2.11 +oss1-ib" ctl 0 cache --names

stop_sm "$SM_HOST" KILL
must eventually not ctl 0 health
check "the node is well with the SM dead" node_health_is 0 "${EXPECTED[@]}"
must start_sm "$SM_HOST"
must eventually ctl 0 health

set_partitions 'Default=0x7fff, ipoib : ALL=full;' "Storage=0x0002, ipoib : $(port_guid 1)=full;"
must eventually not port_has_pkey 0 0x8002
check "out of the partition: explain says so" soon explains \
	'no_shared_partition: ib0.8002 .* lacks P_Key 0x8002' 203.0.113.11
check "  health names the interface" prints 'WARNING: ib0.8002 .*0x8002' ctl 0 health
check "  and it is critical where it is expected" node_health_is 2 --pkey 0x8002

must ip_on 0 'link set ib0 down'
check "ib0 is down: explain names it" explains 'interface_down: ib0 is down' 192.0.2.11

hca_remove 3
check "an adapter vanishes: its series goes to 0" soon \
	prints 'ibacm_port_served\{device="softib3"[^}]*\} 0' ctl 0 metrics
check "  and the node lacks a port" node_health_is 2 --ports 2
finish
