# shellcheck shell=bash
# What each way of fetching paths costs the SA. Daemons stay off host 0, which hears the kernel.
# guest: hcas=12
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

# all_paths: from host 1 to every other port.
all_paths() {
	local n
	for n in "${HOSTS[@]}"; do
		[ "$n" = 1 ] || { by_gid 1 "$n" && by_lid 1 "$n"; } || return
	done
}
from_table() {
	local status=0
	control 1 drop_sa -1
	all_paths || status=$?
	control 1 drop_sa 0
	return $status
}
table_is_cached() { [ "$(ctl 1 cache | grep -ci 'table')" -ge 11 ]; }
recount() { paths=$(control 1 path_queries) tables=$(control 1 table_queries); }
cost() {
	local new_tables=$(($(control 1 table_queries) - tables))
	echo "$new_tables GetTable, $(($(control 1 path_queries) - paths - new_tables)) Get"
}

set_partitions 'Default=0x7fff, ipoib : ALL=full;'
must create_hosts
must start_sm "$SM_HOST"
must wait_active "${HOSTS[@]}"

recount
must start_acm 1
check "without a preload, 11 destinations resolve" soon all_paths
check "  for a query each or more, and no table" matches "$(cost)" '^0 GetTable, (1[1-9]|[2-9][0-9]) Get'
retire 1

recount
must start_acm 1 'route_preload sa'
check "route_preload sa fetches the table" eventually table_is_cached
check "  for one query" is "$(cost)" '1 GetTable, 0 Get'
check "  and answers from it" from_table
check "  with the paths that the SA gives singly" ctl 1 verify

recount
must renumber 5 50
check "a new SM is asked for the table again" eventually count_above 1 table_queries "$tables"
must eventually table_is_cached
check "  and it has the new LID" from_table
retire 1

for fault in drop_tables cut_tables; do
	recount
	control 1 $fault 1
	must start_acm 1 'route_preload sa'
	must eventually count_above 1 table_queries "$tables"
	check "with $fault, single queries answer" eventually all_paths
	check "  and no table is cached" not table_is_cached
	control 1 $fault 0
	retire 1
done
finish
