# shellcheck shell=bash
# The kernel as a client, over RDMA_NL_LS.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

# Host 1 forgets too, or its ARP probes make host 0 look the path up early.
forget_paths() {
	ip link set ib0 down && host 1 ip neigh flush dev ib1 && ip link set ib0 up &&
		eventually _has_carrier 0 ib0
}

must fabric_up
start_client outside
must eventually pings 0 "$(host_ip 2)"
must eventually pings 0 "$(host_ip 3)"
must forget_paths
control 0 drop_sa -1
check "with no daemon, IPoIB needs the SA" not pings 0 "$(host_ip 1)"
control 0 drop_sa 0

start_pair
must eventually pings 0 "$(host_ip 1)"
must forget_paths
control 0 drop_sa -1
check "IPoIB gets a cached path with the SA cut off" soon pings 0 "$(host_ip 1)"
control 0 drop_sa 0

check "librdmacm finds no socket" test ! -e "${ROOT[0]}/run/ibacm.sock"
check "rdma_cm gets a path through the kernel" client_routes cm 0 1
check "  and again, without asking the SA" soon asks_no_sa 0 client_routes cm 0 1
check "status counts the kernel's requests" test "$(kernel_requests 0)" -gt 0
check "  and says of a daemon in another network namespace that it gets none" \
	prints 'network namespace' ctl 1 status
check "  but not of this one" not prints 'network namespace' ctl 0 status
check "an adapter that the daemon cannot see is left to the SA" eventually pings 2 "$(host_ip 3)"

# From here on, silence would cost the kernel far more than any check waits.
must client_says set patience 200000
kill -STOP "${acm_pid[0]}"
client_ask cm "$(host_ip 1)"
check "the kernel waits for a silent daemon" not client_answer 4
kill -CONT "${acm_pid[0]}"
check "  until it answers" client_got 0 1

must ctl 0 stop ibacmp
before=$(control 0 path_queries)
check "with the worker down, the kernel is not kept waiting" client_routes cm 0 1
check "  and asks the SA itself" count_above 0 path_queries "$before"
must ctl 0 start ibacmp

kill -STOP "$(worker_pid 0)"
check "nor is it by a worker that hangs" client_routes cm 0 2
must stop_acm 0

must start_acm 0
sl_is() { call outside cm "$(host_ip 1)" "tos=$2" && matches "$REPLY" " sl=$1 "; }
start_client outside -v
qos_policy 0 'qos-class: 8' 2 "$SERVICE_OF_ROUTE_CLIENT" 3
must restart_sm "${WITH_QOS[@]}"
check "the kernel's service id picks the SL" eventually sl_is 3 0
check "so does its QoS class" sl_is 2 8
control 0 drop_sa -1
check "  and the cache keeps them apart" sl_is 3 0
check "  both ways" sl_is 2 8
control 0 drop_sa 0
finish
