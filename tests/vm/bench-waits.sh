# shellcheck shell=bash
# How long librdmacm's calls take with no daemon, with stock and with ours, all with default options.
# Prints the medians in milliseconds, and fails if ours is slower than no daemon by more than it promises.
# Each round has new daemons. rounds=N on the kernel's command line sets their number.
# guest: hcas=6
# shellcheck source=checks.sh
. "${0%/*}/checks.sh"

: "${rounds:=3}"
ALLOWANCE_MS=500 SA_TIMEOUT_MS=2000
STORAGE=198.51.100.11 BEYOND_GATEWAY=203.0.113.5
# The other hosts run what host 0 does.
PLAIN_HOST=2 DAEMON_HOSTS=(0 1 3 4)
declare -a rows
declare -A samples allowance remark_on_stock

# record ROW MS [ALLOWANCE-MS]; a row with the allowance "-" has no bound.
record() {
	[ -v "allowance[$1]" ] || rows+=("$1")
	allowance[$1]=${3:-$ALLOWANCE_MS}
	samples[$1 $daemon]+=" $2"
}

# timed info|cm SUBJECT OUTCOME IP [ALLOWANCE-MS]: OUTCOME is a pattern for the right answer.
timed() {
	local -A function=([info]=rdma_getaddrinfo [cm]=rdma_resolve_route)
	must call 0 "$1" "$4" timeout=2000
	local row="$2 | ${function[$1]}"
	if [ "$daemon" != stock ]; then
		must matches "$REPLY" "$3"
	elif [[ ! $REPLY =~ $3 ]]; then
		remark_on_stock[$row]=", fails"
		[[ $REPLY != slid=* ]] || remark_on_stock[$row]=", gives a path"
	fi
	record "$row" "${REPLY##* ms=}" "${5:-}"
}

start_daemons() {
	local n
	[ "$daemon" != none ] || return 0
	for n in "${DAEMON_HOSTS[@]}"; do must "start_$daemon" "$n"; done
	must eventually by_gid 0 "$SM_HOST"
}

one_round() {
	local ip n
	# IPoIB has its paths before the daemon starts, which therefore has none of them.
	for ip in $STORAGE 192.0.2.1{1..5}; do must eventually pings 0 "$ip"; done
	start_daemons
	start_client 0 -v
	settle

	timed cm "a live peer, first time" ^slid= "$(host_ip 1)"
	timed cm "a live peer, again" ^slid= "$(host_ip 1)"
	settle
	timed cm "a live peer, after 2 s" ^slid= "$(host_ip 1)"
	timed cm "a live peer that runs no daemon" ^slid= "$(host_ip $PLAIN_HOST)"
	timed cm "a peer behind an on-link route" ^slid= $STORAGE
	timed info "an address that nobody has" '^no route' 192.0.2.99
	# The kernel waits out the timeout for any listener on its group, whatever that replies.
	must call 0 cm $BEYOND_GATEWAY timeout=2000
	must matches "$REPLY" '^no address .* address_ms=([0-9]+)'
	record "an address behind a gateway | rdma_resolve_addr" "${BASH_REMATCH[1]}" -

	must pings 0 "$(host_ip $PLAIN_HOST)"
	must ip neigh change "$(host_ip $PLAIN_HOST)" dev ib0 nud reachable
	link_down $PLAIN_HOST
	settle
	timed cm "a peer that has just died" '^no route' "$(host_ip $PLAIN_HOST)"
	link_up $PLAIN_HOST
	must wait_active $PLAIN_HOST

	control 0 drop_sa -1
	timed cm "a silent SA, first miss" '^no route' "$(host_ip 3)" $((ALLOWANCE_MS + SA_TIMEOUT_MS))
	timed cm "a silent SA, later miss" '^no route' "$(host_ip 4)"
	control 0 drop_sa 0
	for n in "${!acm_pid[@]}"; do must stop_acm "$n"; done
}

# shellcheck disable=SC2086 # a list of numbers
median() { printf '%s\n' ${samples[$1 $2]} | sort -n | sed -n "$(((rounds + 1) / 2))p"; }

must fabric_up
must ip_on 1 "address add $STORAGE/24 dev ib1"
must ip_on 0 'route add 198.51.100.0/24 dev ib0' "route add default via $(host_ip "$SM_HOST")"
for ((round = 0; round < rounds; round++)); do
	for daemon in none stock acm; do one_round; done
done

echo "| destination | call | no daemon | stock | ours |"
echo "| --- | --- | --- | --- | --- |"
for row in "${rows[@]}"; do
	echo "| $row | $(median "$row" none) | $(median "$row" stock)${remark_on_stock[$row]:-} | $(median "$row" acm) |"
done
for row in "${rows[@]}"; do
	[ "${allowance[$row]}" = - ] ||
		check "${row/ |/,}: at most ${allowance[$row]} ms more than with no daemon" \
			test "$(median "$row" acm)" -le $(($(median "$row" none) + ${allowance[$row]})) || missed=1
done
finish
exit "${missed:-0}"
