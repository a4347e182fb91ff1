# shellcheck shell=bash
# One librdmacm program, while its daemon's worker comes and goes.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

replaced() { local now; now=$(worker_pid 0) && [[ $now =~ ^[0-9]+$ ]] && [ "$now" != "$1" ]; }
# A worker that dies young is held back, and the client is told so.
mature() { [ "$(provider_field 0 ibacmp uptime_ms)" -gt 1500 ]; }

must fabric_up
start_pair
peer=$(worker_pid 1)
check "the program gets a path from the daemon" soon answers 0 1 "$(host_ip 1)"

for round in 1 2 3; do
	must soon mature
	worker=$(worker_pid 0)
	kill -KILL "$worker"
	check "it gets one straight after kill $round, if need be from the SA" routes 0 $round "$(host_ip $round)"
	check "  and ib_acme's request waits for a new worker" by_gid 0 "$round"
	check "  whose pid is another" replaced "$worker"
	check "  and serves the program" soon answers 0 $round "$(host_ip $round)"
done

must soon mature
worker=$(worker_pid 0)
kill -STOP "$worker"
check "ib_acme's request to a stopped worker is answered" by_lid 0 2
check "  by a new worker" replaced "$worker"
check "  and the old one is gone" soon test ! -e "/proc/$worker"

worker=$(worker_pid 0)
check "the administrator restarts the provider" ctl 0 restart ibacmp
check "  and the program gets a path" soon answers 0 1 "$(host_ip 1)"
check "  from a new worker" replaced "$worker"
check "every address is back" soon both_ways 0 1
check "the dead workers left no QP" soon count_is 0 user_qps 1
check "four failures are counted" is "$(provider_field 0 ibacmp failures)" 4
check "the peer's worker never noticed" is "$(worker_pid 1)" "$peer"

cp "$BUILD/ibacmctl" "${ROOT[0]}/run"
worker=$(worker_pid 0)
check "another user cannot restart it" prints root \
	host 0 setpriv --reuid 1234 --regid 1234 --clear-groups /run/ibacmctl restart ibacmp
check "  and the worker stays" is "$(worker_pid 0)" "$worker"

kill -KILL "${acm_pid[0]}"
wait "${acm_pid[0]}" 2>/dev/null
check "a worker does not outlive its broker" soon count_is 0 user_qps 0
must start_acm 0
check "a new daemon takes over" soon both_ways 0 1
finish
