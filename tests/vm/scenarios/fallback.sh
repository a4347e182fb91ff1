# shellcheck shell=bash
# librdmacm has no timeout, and asks the kernel after an error. So it is not kept waiting, and is refused
# where the kernel knows more. ../bench-waits.sh measures the times.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

SLOW_MACHINE=()
STORAGE=198.51.100.11 ABSENT=192.0.2.99

# A search that held the client to its end would outlast this by far.
promptly() { client_ask "${@:2}" && matches "$(client_answer 20)" "$1"; }
# Each of these is right or refused, which it cannot be if it gets the reply to the one before.
keeps_in_step() {
	local n
	for n in 1 2 1 2 1 2; do
		call 0 info "$(host_ip $n)" && matches "$REPLY" "^(no route|slid=[0-9]+ dlid=$(port_lid $n))\$" &&
			pause 0.1 || return
	done
}

set_partitions 'Default=0x7fff, ipoib : ALL=full;' 'Blue=0x0001, ipoib : ALL=full;'
must fabric_up
# Storage often has a second IP subnet on the same link.
must ip_on 1 "address add $STORAGE/24 dev ib1"
must ip_on 2 'address add 198.51.100.12/24 dev ib2' 'address add 10.2.0.12/24 dev ib2'
must ip_on 0 'route add 198.51.100.0/24 dev ib0' 'address add 10.2.0.10/24 dev ib0' \
	"route add default via $(host_ip 3)"
must start_acm 0 'timeout 60000'
must start_acm 1
must eventually by_all 0 1

# ---- Routes ----

start_client 0
check "a peer behind an on-link route is served" soon offers 0 1 $STORAGE
check "  also one with no daemon" soon offers 0 2 198.51.100.12
check "so is one in the link's second IP subnet" soon offers 0 2 10.2.0.12
check "an address that nobody has does not hold librdmacm" promptly '^no route' info $ABSENT
check "nor does one behind a gateway" promptly '^no route' info 203.0.113.5
must ip route delete 198.51.100.0/24
check "a peer that is now behind the gateway gets no direct path" soon offers_nothing 0 198.51.100.12

must soon client_routes cm 0 2
link_down 2
check "a peer that has died does not hold librdmacm" soon promptly '^no route' info "$(host_ip 2)"
link_up 2
must wait_active 2
check "  and is served when it is back" eventually offers 0 2 "$(host_ip 2)"

# ---- A frozen worker ----

retire 0
must start_acm 0
must eventually by_all 0 1
start_client 0
must soon client_routes info 0 1
worker=$(worker_pid 0)
kill -STOP "$worker"
# Its successor would give a route.
check "a frozen worker does not hold librdmacm" promptly '^no route' info "$(host_ip 3)"
check "  and the kernel gets the path itself" client_routes cm 0 3
check "  and the worker is replaced" soon test ! -e "/proc/$worker"
must stop_acm 0

# ---- A silent SA ----

must start_acm 0
must eventually by_all 0 1
start_client 0
must soon client_routes info 0 1
control 0 drop_sa -1
check "a miss at a silent SA is refused" promptly '^no route' info "$(host_ip 2)"
check "  while cached paths are served" soon client_routes info 0 1
control 0 drop_sa 0
check "the SA is used again once it answers" eventually client_routes info 0 2

# ---- Signals. librdmacm sends tid 0, reads once, and gives up when it is interrupted ----

start_client 0
must soon client_routes info 0 1
must client_says 'no route' info 192.0.2.98 alarm=20
check "a look-up straight after an interrupted one gets its own answer" keeps_in_step

start_client 0
must soon client_routes info 0 1
must client_says 'no route' info 192.0.2.97 alarm=20
settle
check "so does one that comes after the abandoned reply" keeps_in_step

start_client 0
must soon client_routes info 0 1
must by_ip 0 3
kill -STOP "${acm_pid[0]}"
must client_says 'no route' info "$(host_ip 3)" alarm=20
kill -CONT "${acm_pid[0]}"
settle
check "  also if that reply was a path" keeps_in_step

# ---- What librdmacm's request leaves out: the interface, the type of service and the port ----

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
check "  and a repeat is cached" soon asks_no_sa 0 gets 'pkey=0x8001 ' 0 cm "$peer%ib0.8001"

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
