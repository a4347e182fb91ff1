# shellcheck shell=bash
# A stalled broker or monitor holds no program up for long, and a stalled monitor ends nothing.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

is_routed() { client_routes cm 0 1; }
kernel_asks_the_sa() {
	local queries requests
	queries=$(control 0 path_queries) requests=$(kernel_requests 0)
	is_routed && count_above 0 path_queries "$queries" && is "$(kernel_requests 0)" "$requests"
}

only_hosts 3
must fabric_up
start_pair
start_client 0
must eventually asks_no_sa 0 is_routed
broker=${acm_pid[0]}
for pid in $(<"/proc/$broker/task/$broker/children"); do
	[[ $(<"/proc/$pid/comm") != *monitor* ]] || monitor=$pid
done

kill -STOP "$broker"
check "with the broker stopped, the kernel's own patience ends the wait" is_routed
kill -CONT "$broker"
must eventually asks_no_sa 0 is_routed

kill -STOP "$monitor"
check "with the monitor stopped, so it does for one look-up" is_routed
check "  and health shows the stall" soon prints 'monitor' ctl 0 health
check "  as a fault" not ctl 0 health
# From here on, silence would cost the kernel far more than any check waits.
must client_says set patience 200000
check "  and the kernel no longer asks the daemon" kernel_asks_the_sa
check "  not even in a burst" prints ' failed=0 ' burst "$(host_ip 1)" 200
check "  while ib_acme is served" soon by_gid 0 1
must client_says set patience 2000
kill -CONT "$monitor"
check "the kernel is served again afterwards" eventually asks_no_sa 0 is_routed
check "  by the same broker" kill -0 "$broker"
check "  which is healthy" eventually ctl 0 health

must client_says set patience 200000
retire 0
check "a daemon that has stopped leaves nothing for the kernel to wait for" is_routed
finish
