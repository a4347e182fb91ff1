# shellcheck shell=bash
# The instrument itself, with no daemon: the other scenarios mean little unless these faults bite.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

sa_knows() { prints "softib$1" host 0 saquery; }
sa_lacks() { local nodes; nodes=$(host 0 saquery) && [[ $nodes != *softib$1* ]]; }

set_partitions 'Default=0x7fff, ipoib : ALL=full;' \
	'Blue=0x0001, ipoib : ALL=limited, 0x0014050000000001=full;'
check "OpenSM activates every port" fabric_up
check "a host sees one adapter" is "$(host 1 ibstat -l)" softib1
check "RMPP carries a long reply" test "$(host 1 saquery -p | grep -c 'PathRecord dump')" -ge 25
check "IPoIB carries a ping" eventually pings 0 "$(host_ip 1)"

for n in 0 1 2; do must ipoib_up $n "198.51.100.1$n/24" 8001; done
check "a limited member reaches a full one" eventually pings 1 198.51.100.10
check "a limited member does not reach another" not pings 1 198.51.100.12

control 0 drop_sa -1
check "drop_sa cuts the SA off" not host 0 saquery -t 200
control 0 drop_sa 0
check "  until it is cleared" sa_knows 1

must hca_remove 1
check "the SA sees an adapter go" eventually sa_lacks 1
must hca_add 1
check "  and come back" eventually sa_knows 1

finish
