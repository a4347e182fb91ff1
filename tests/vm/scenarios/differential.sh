# shellcheck shell=bash
# Never worse than no daemon. ../differential/ makes random layouts and changes from a seed. After each
# change a program on host 0 connects with and without the daemon, and the first answers have to be the same.
# seed=N and changes=N on the kernel's command line pick them; every command and answer is kept with the
# results, in `answers`.
# guest: hcas=10 mlx5=0
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

# This seed has every kind of change and of question among its first 15.
: "${seed:=70}" "${changes:=15}"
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

# new_sm HOST loudly|quietly qos|plain [PORT=LID|PORT=@OTHER-PORT]...
new_sm() {
	local options=() each lid
	local -A lids=()
	for each in "${@:4}"; do
		lid=${each#*=}
		[[ $lid != @* ]] || lid=$(port_lid "${lid#@}")
		lids[${each%=*}]=$lid
	done
	[ "$2" = loudly ] || options+=("${QUIETLY[@]}")
	[ "$3" = plain ] || options+=("${WITH_QOS[@]}")
	stop_sm "$SM_HOST"
	for each in "${!lids[@]}"; do assign_lid "$each" "${lids[$each]}"; done
	SM_HOST=$1
	start_sm "$SM_HOST" "${options[@]}" || return
	for each in "${!lids[@]}"; do eventually prints "^${lids[$each]}\$" port_lid "$each" || return; done
}

# unnoticed COMMAND...: neither of host 0's adapters has an event meanwhile.
unnoticed() { adds 0 events 0 adds $FIRST_RAIL events 0 "$@"; }

# set_tenants PKEY:PORT=MEMBERSHIP,...
set_tenants() {
	local lines=() tenant members member
	for tenant; do
		members=SELF=full
		for member in ${tenant//[:,]/ }; do
			[[ $member != *=* ]] || members+=", ${guids[${member%=*}]}=${member#*=}"
		done
		lines+=("Tenant${tenant%:*}=${tenant%:*}, ipoib : $members;")
	done
	set_partitions 'Default=0x7fff, ipoib : ALL=full;' "${lines[@]}"
}

# is_member PORT PKEY full|limited|outside
is_member() {
	local membership=outside
	if port_has_pkey "$1" "$2"; then membership=full; fi
	if port_has_pkey "$1" "0x0${2#0x8}"; then membership=limited; fi
	is $membership "$3"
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
set_partitions 'Default=0x7fff, ipoib : ALL=full;' 'Tenant0x8001=0x8001, ipoib : ALL=full;' \
	'Tenant0x8002=0x8002, ipoib : ALL=full;'
must load_bonding
must fabric_up
for n in 0 1 2 3; do must prepare_host $n; done
declare -a guids
for port in 0 1 2 3 6 7 8 9; do guids[port]=$(port_guid $port); done
for n in "${HOSTS[@]}"; do spawn "$n" connector listen; done
for n in "${HOSTS[@]}"; do must eventually listens "$n"; done
must start_acm 0

mkfifo /run/commands /run/done
host 0 "${0%/*}/../differential/judge" "$seed" "$changes" "$OUT/answers" "${acm_pid[0]}" \
	>/run/commands </run/done &
judge=$!
exec {commands}</run/commands {finished}>/run/done
while read -r -u "$commands" command; do
	eval "$command"
	echo >&"$finished"
done
must wait $judge

note "seed $seed, $changes changes, ${tally[questions]} questions"
note "both gave the same path for ${tally[paths]}, and both refused ${tally[refusals]}; ours answered" \
	"${tally[answered]} itself, ${tally[cached]} from its cache, and ${tally[connected]} connections" \
	"reached the right host and partition"
note "among ours: ${tally[by_gid]} by GID, ${tally[limited]} as a limited member, ${tally[class_0]} under a" \
	"rule for class 0, ${tally[signals]} under signals, ${tally[forks]} after fork();" \
	"${tally[over_budget]} more had an old SL, beyond the budget of checks"
check "no answer is worse than with no daemon" is "${tally[findings]}" 0
check "every answer with no daemon came from the SA" is "${tally[leaks]}" 0
check "a quarter of the questions or more led to the right connection" \
	test $((tally[connected] * 4)) -ge "${tally[questions]}"
check "the daemon itself gave nine paths in ten or more" test $((tally[answered] * 10)) -ge $((tally[paths] * 9))
check "  and some from its cache" test "${tally[cached]}" -gt 0
for kind in refusals by_gid limited class_0 signals forks; do
	check "the run had $kind" test "${tally[$kind]}" -gt 0
done
finish
