# shellcheck shell=bash
# The subnet manager stops, restarts and moves.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

follows() { is "$(port_sm_lid 0)" "$(port_lid "$1")"; }

must fabric_up
start_pair

stop_sm 3
settle
check "with the SM stopped, cached paths are served" by_all 0 1
check "  and a miss is an error" refused 0 - "gid:$(port_gid 2)"
check "  also the second time" refused 0 - "gid:$(port_gid 2)"
must start_sm 3
check "once it is back, that path resolves" eventually by_gid 0 2
must ctl 0 flush
check "  and the group has been joined again" eventually both_ways 0 1

must eventually by_all 0 1
gid=$(port_gid 1)
stop_sm 3 KILL
link_down 1
must start_sm 3
check "a peer that left while there was no SM is not served" soon refused_with 3 0 - "gid:$gid"
link_up 1
must eventually both_ways 0 1

must start_sm 2 -p 10
must eventually follows 2
stop_sm 3
check "the SM moves, and a new path resolves" eventually by_gid 0 3
must ctl 0 flush
must ctl 1 flush
check "  and so do names" eventually both_ways 0 1

retire 0
stop_sm 2
must start_acm 0
check "a daemon that starts with no SM answers with an error" refused 0 - "gid:$(port_gid 3)"
must start_sm 3
check "  and recovers by itself" eventually both_ways 0 1

stop_sm 3
must start_sm 3 --lmc 2 --reassign_lids
check "an SM that gives every port four LIDs is followed" eventually both_ways 0 1
slid=$(($(port_lid 0) + 1)) dlid=$(($(port_lid 1) + 3))
check "  and each of them is served" prints "^slid=$slid dlid=$dlid " answer 0 "lid:$slid" "lid:$dlid"
finish
