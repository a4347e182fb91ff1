# shellcheck shell=bash
# A program gets no path to a peer that has died, however large the subnet and however busy the host.
# With such a path, connecting takes 70 s to fail. One high LID makes the subnet look large.
# guest: hcas=14
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

DEAD=({1..11}) LIVE=12
lids=()

# for_each COMMAND HOST...
for_each() {
	local n
	for n in "${@:2}"; do "$1" "$n" || return; done
}
has_a_path() { answers 0 "$1" "$(host_ip "$1")"; }
has_no_path() { gets '^no route' 0 cm "$(host_ip "$1")" timeout=500; }
sa_has_dropped() { not prints NodeRecord saquery NR "${lids[$1]}"; }

must fabric_up
must renumber $LIVE 2000
must start_acm 0
must eventually for_each has_a_path $LIVE "${DEAD[@]}"
# The program has to get as far as asking for the path.
for n in "${DEAD[@]}"; do must ip neigh change "$(host_ip "$n")" dev ib0 nud permanent; done
for n in "${DEAD[@]}"; do lids[n]=$(port_lid "$n"); done
must for_each link_down "${DEAD[@]}"
must eventually for_each sa_has_dropped "${DEAD[@]}"
settle 1
check "none of eleven dead peers has a path" for_each has_no_path "${DEAD[@]}"

stop_sm "$SM_HOST" KILL
settle 1
check "a live peer has one while no SM runs" has_a_path $LIVE
link_down $LIVE
settle 1
check "  until it dies too" has_no_path $LIVE
finish
