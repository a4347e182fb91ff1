# shellcheck shell=bash
# Never worse than no daemon. ../differential/ makes random layouts and changes from a seed. After
# each change librdmacm is asked with and without the daemon, and the first answer counts. It is a finding
# if the daemon's is wrong or missing where the other is right. seed=N and changes=N on the kernel's
# command line pick them; every command and answer is kept with the results, in `answers`.
# guest: hcas=10
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

# This seed has every kind of change among its first 16.
: "${seed:=27}" "${changes:=16}"
FIRST_RAIL=6
declare -A tally

# ---- Commands for ../differential/changes.py ----

# carriers HOST:INTERFACE...
carriers() {
	local place
	for place; do eventually _has_carrier "${place%:*}" "${place#*:}" || return; done
}

# switch_bond HOST PORT PORT
switch_bond() {
	local active
	active=$(<"${ROOT[$1]}/sys/class/net/bond0/bonding/active_slave")
	host "$1" ip link set bond0 type bond active_slave "ib$(($2 + $3 - ${active#ib}))"
}

# new_sm HOST qos|plain [PORT LID]
new_sm() {
	local options=()
	[ "$2" = plain ] || options=("${WITH_QOS[@]}")
	stop_sm "$SM_HOST"
	[ $# = 2 ] || assign_lid "$3" "$4"
	SM_HOST=$1
	start_sm "$SM_HOST" "${options[@]}"
}

# ---- Four hosts with two rails each, and two for the SM ----

prepare_host() {
	local n=$1 rail=$(($1 + FIRST_RAIL))
	names "$n" "host$n softib$n 1 default" "host$rail softib$rail 1 default"
	# shellcheck disable=SC2016 # the inner shell expands it
	add_rail $rail "$n" && host "$n" busybox sh -ec 'cd /proc/sys/net
		for file in ipv4/conf/*/promote_secondaries ipv6/conf/*/keep_addr_on_down; do echo 1 >$file; done
		for file in ipv6/conf/*/accept_dad; do echo 0 >$file; done'
}

only_hosts $FIRST_RAIL
set_partitions 'Default=0x7fff, ipoib : ALL=full;' 'Blue=0x0001, ipoib : ALL=full;' \
	'Green=0x0002, ipoib : ALL=full;'
must load_bonding
must fabric_up
for n in 0 1 2 3; do must prepare_host $n; done
must start_acm 0

mkfifo /run/commands /run/done
"${0%/*}/../differential/judge" "$seed" "$changes" "$OUT/answers" "${acm_pid[0]}" "${ROOT[@]}" \
	>/run/commands </run/done &
judge=$!
exec {commands}</run/commands {finished}>/run/done
while read -r -u "$commands" command; do
	eval "$command"
	echo >&"$finished"
done
must wait $judge

note "seed $seed, $changes changes, ${tally[questions]} questions, ${tally[absent]} of them for absent addresses"
note "no daemon was right in ${tally[judged]}; of those, ours gave rdma_getaddrinfo a route in" \
	"${tally[offered]} and spared the SA in ${tally[cached]}; only ours was right in ${tally[better]}"
check "the daemon is never wrong where no daemon is right" is "${tally[findings]}" 0
check "every answer with no daemon came from the SA" is "${tally[leaks]}" 0
check "no daemon was right in half of the questions or more" test $((tally[judged] * 2)) -ge "${tally[questions]}"
check "the daemon spared the SA in a third of those or more" test $((tally[cached] * 3)) -ge "${tally[judged]}"
finish
