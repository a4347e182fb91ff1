# shellcheck shell=bash
# What an administrator is told when something is wrong, where that takes a real kernel.
. "${0%/*}/../checks.sh"

health_is() {
	local status=0
	ctl 0 health || status=$?
	is $status "$1"
}
verdict_is() { prints $'\n'"$1: " ctl 0 explain "${@:2}"; }
as_nobody() { host 0 setpriv --reuid=65534 --regid=65534 --clear-groups /tmp/ibacmctl "$@"; }
QUICK=('timeout 700' 'retries 0')

must install "$BUILD/ibacmctl" /tmp
must fabric_up
must start_acm 0 "${QUICK[@]}"
must start_acm 1
must eventually by_all 0 1
check "health is 0 when all is well" soon health_is 0
check "any user can read the metrics" prints 'ibacm_healthy 1' as_nobody metrics
check "  but cannot flush" prints 'only root' as_nobody flush
check "explain shows the route, and ARP as the source of an address" soon \
	prints "directly on ib0.*arp +ok.*resolved: " ctl 0 explain "$(host_ip 2)"
check "status says that the kernel asks host 0" prints 'Kernel: +asks' ctl 0 status
check "  and not host 1" prints 'not in the first network namespace' ctl 1 status

monitor=$(ctl 0 status | awk '$1 == "monitor" { print $2 }')
kill -STOP "$monitor"
routes 0 1 "$(host_ip 1)" >/dev/null
check "health shows a stalled monitor" soon prints 'WARNING: the monitor' ctl 0 health
kill -CONT "$monitor"
check "  until it runs again" soon health_is 0

must ip address add 198.51.100.7/24 dev ib0 label ib0:store
check "an alias is shown with its label" soon prints 'ib0:store +198.51.100.7' ctl 0 endpoints
must ip route add 203.0.113.0/24 via "$(host_ip 2)"
check "explain names a gateway" soon prints 'through a gateway.*no_ipoib_address: ' ctl 0 explain 203.0.113.1

must ctl 0 log-level 2
must refused 0 host0 hots1
check "level 2 logs a failed look-up" prints 'looked up hots1' log_of 0
check "  and events has it" prints 'lookup_failed.*hots1' ctl 0 events
must ctl 0 log-level 1

# The provider never hears of this address, since its entry is never confirmed.
read -r hardware_address <"${ROOT[2]}/sys/class/net/ib2/address"
must ctl 0 flush
must ip link set ib0 down
must ip link set ib0 up
must eventually pings 0 "$(host_ip 2)"
must ip neighbour replace 192.0.2.99 lladdr "$hardware_address" dev ib0 nud stale
check "clients counts the kernel's requests" prints 'kernel( +0){3} +[1-9]' ctl 0 clients
must ctl 0 explain 192.0.2.99
check "cache IP shows the path to the port in its neighbour entry" prints "$(port_lid 2) .* sa" ctl 0 cache 192.0.2.99
check "  and flush IP drops it" prints 'Flushed [1-9]' ctl 0 flush 192.0.2.99
must ip neighbour replace "$(host_ip 1)" lladdr "$hardware_address" dev ib0 nud permanent
check "explain says that ARP and the peer's daemon disagree" soon \
	verdict_is sources_disagree "$(host_ip 1)"
must ip neighbour delete "$(host_ip 1)" dev ib0
check "  and that nobody has an address" verdict_is no_answer 192.0.2.98

stop_sm "$SM_HOST" KILL
check "with the SM dead and no traffic, health turns critical" eventually health_is 2
check "  and names the cause" prints 'subnet manager is down' ctl 0 health
check "  as explain does" verdict_is sm_down "$(port_lid 2)"
must qos_policy 0 'service-id: 0x00000000010603dc' 3 'qos-class: 0' 2
must start_sm "$SM_HOST" "${WITH_QOS[@]}"
check "health recovers by itself" eventually health_is 0
check "under QoS, explain gets a program's SL" eventually prints ', SL 2,' ctl 0 explain "$(host_ip 1)"
check "  and for a NID, Lustre's" prints ', SL 3,' ctl 0 explain "$(host_ip 1)@o2ib"
retire 0

echo "$(host_ip 1) $(port_gid 2)" >"${ROOT[0]}/etc/rdma/ibacm_hosts.data"
must start_acm 0 'min_rate 300' 'addr_preload acm_hosts'
check "explain says that the hosts file and ARP disagree" eventually \
	prints 'sources_disagree: .* by ARP, .* by the hosts file' ctl 0 explain "$(host_ip 1)"
check "status shows a multicast join that the SA refuses" eventually prints multicast ctl 0 status
check "  as a warning" health_is 1
check "  and explain gives it as the reason why a name fails" verdict_is not_joined host1
retire 0

options 0
spawn 0 setpriv --bounding-set=-net_raw "$BUILD/ibacm" -P 2>>"$OUT/host0/stderr"
acm_pid[0]=$!
check "without CAP_NET_RAW, health warns that peers cannot be asked" eventually \
	prints 'WARNING.*multicast' ctl 0 health
finish
