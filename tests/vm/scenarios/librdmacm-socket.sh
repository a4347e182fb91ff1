# shellcheck shell=bash
# With librdmacm_socket on, librdmacm is answered, but left to the kernel where its request says too little.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

STORAGE=198.51.100.11 ABSENT=192.0.2.99

set_partitions 'Default=0x7fff, ipoib : ALL=full;' 'Blue=0x0001, ipoib : ALL=full;'
must fabric_up
# Storage often has a second IP subnet on the same link.
must ip_on 1 "address add $STORAGE/24 dev ib1"
must ip_on 2 'address add 198.51.100.12/24 dev ib2' 'address add 10.2.0.12/24 dev ib2'
must ip_on 0 'route add 198.51.100.0/24 dev ib0' 'address add 10.2.0.10/24 dev ib0' \
	"route add default via $(host_ip 3)"
must start_acm 0 'librdmacm_socket yes'
must start_acm 1
must eventually by_all 0 1

# ---- Routes ----

check "by default there is no socket" offers_nothing 1 "$(host_ip 0)"
check "a peer behind an on-link route is served" soon offers 0 1 $STORAGE
check "  also one with no daemon" soon offers 0 2 198.51.100.12
check "so is one in the link's second IP subnet" soon offers 0 2 10.2.0.12
check "an address that nobody has gets no path" offers_nothing 0 $ABSENT
must ip route delete 198.51.100.0/24
check "nor does a peer that is now behind the gateway" eventually offers_nothing 0 198.51.100.12
by_socket=(ask "${ROOT[0]}/run/ibacm.sock" - "$(host_ip 1)")
check "a client in the daemon's network namespace is answered" soon prints '^slid=' "${by_socket[@]}"
check "  and one in another is left to its kernel" prints '^status=' unshare --net "${by_socket[@]}"

# ---- What the request leaves out: the interface, the type of service and the port ----

for n in 0 1; do
	must ipoib_up $n "10.1.0.1$n/24" 8001
	must eventually link_local $n ib$n.8001
done
peer=$(link_local 1 ib1.8001)
check "a link-local address on a child has the child's partition" \
	soon gets "dlid=$(port_lid 1) pkey=0x8001 " 0 cm "$peer%ib0.8001"
check "  and the same address on the parent has the parent's" \
	gets "dlid=$(port_lid 1) pkey=0xffff " 0 cm "$peer%ib0"
check "  and rdma_getaddrinfo offers no other" gets '^no route|pkey=0x8001 ' 0 info "$peer%ib0.8001"

qos_policy 0 'qos-class: 8' 2 "$SERVICE_OF_ROUTE_CLIENT" 3
must restart_sm "${WITH_QOS[@]}"
must eventually prints ' sl=2 ' route-client -v cm "$(host_ip 1)" tos=8
settle
check "with QoS on, a program gets its class's SL" gets ' sl=2 ' 0 cm "$(host_ip 1)" tos=8
check "  or its port's" gets ' sl=3 ' 0 cm "$(host_ip 1)"
check "  and a repeat is cached" soon asks_no_sa 0 gets ' sl=2 ' 0 cm "$(host_ip 1)" tos=8
check "  and rdma_getaddrinfo leaves it to the kernel" offers_nothing 0 "$(host_ip 1)"
check "  but ib_acme is still answered by IP address" \
	soon prints "dlid: $(port_lid 1)" host 0 "$STOCK/usr/bin/ib_acme" -f i -d "$(host_ip 1)"
must restart_sm
check "with QoS off again, librdmacm is served" eventually offers 0 1 "$(host_ip 1)"
finish
