# shellcheck shell=bash
# Partitions that come and go, limited membership, and P_Key tables with gaps.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

DEFAULT='Default=0x7fff, ipoib : ALL=full;'
in_blue() { leads "$1" "$2" "${3:-blue$1}" "${4:-blue$2}" && prints 'pkey=0x[08]001' answer "$1" "${3:-blue$1}" "${4:-blue$2}"; }

must fabric_up
guid=("$(port_guid 0)" "$(port_guid 1)" "$(port_guid 2)")
for n in 0 1 2; do names $n "host$n softib$n 1 0xffff" "blue$n softib$n 1 0x8001"; done
start_pair
must start_acm 2
check "a partition that the port is not in is not served" refused_with 7 0 blue0 blue1
check "  and status says so" prints 'blue0 is not served' ctl 0 status

set_partitions "$DEFAULT" "Blue=0x0001, ipoib : ${guid[0]}=full, ${guid[1]}=full, ${guid[2]}=full;"
must eventually port_has_pkey 0 0x8001
check "a new partition is served" soon serves 0 blue0
check "  by name" eventually in_blue 0 1
check "  by path" prints 'pkey=0x8001' answer 0 - "lid:$(port_lid 1)" pkey=0x8001
check "  and so is the old one" soon both_ways 0 1
check "a path to a port outside it gets no data" refused_with 3 0 - "lid:$(port_lid 3)" pkey=0x8001

for n in 0 1; do must ipoib_up $n "198.51.100.1$n/24" 8001; done
check "a child interface with no pkey file is found" soon in_blue 0 1 - 198.51.100.11

must soon in_blue 0 2
set_partitions "$DEFAULT" "Blue=0x0001, ipoib : ${guid[0]}=full, ${guid[1]}=full;"
must eventually not port_has_pkey 2 0x8001
settle 1
check "a peer that leaves is no longer served by path" refused_with 3 0 - "gid:$(port_gid 2)" pkey=0x8001
check "  nor by name" refused 0 blue0 blue2
check "  and drops its own endpoint" soon lacks 2 blue2

must soon in_blue 0 1
retire 1
set_partitions "$DEFAULT" "Blue=0x0001, ipoib : ${guid[0]}=full;"
must eventually not port_has_pkey 1 0x8001
settle 1
check "nor is one that runs no daemon" refused 0 - "gid:$(port_gid 1)" pkey=0x8001
must start_acm 1

set_partitions "$DEFAULT" \
	"Blue=0x0001, ipoib : ${guid[0]}=full, ${guid[1]}=limited, ${guid[2]}=limited;"
must eventually port_has_pkey 1 0x0001
check "a limited member has an endpoint" soon serves 1 'pkey=0x0001 .*blue1'
check "  with its IPoIB address" soon serves 1 'pkey=0x0001 .*198.51.100.11'
check "  and a path to a full member" eventually leads 1 0 - "gid:$(port_gid 0)" pkey=0x8001
check "  which has one to it" soon leads 0 1 - "gid:$(port_gid 1)" pkey=0x8001
check "  but none to another limited member" refused_with 3 1 - "gid:$(port_gid 2)" pkey=0x8001

set_partitions "$DEFAULT"
check "a partition that is removed is no longer served" eventually refused_with 7 0 blue0 blue1
check "  and its QP is gone" soon count_is 0 user_qps 1

set_partitions "Default=0x7fff, ipoib : ALL=full, ${guid[0]}=limited;" \
	"Blue=0x0001, ipoib : ${guid[0]}=full, ${guid[1]}=full;"
must eventually port_has_pkey 0 0x7fff
must eventually in_blue 0 1
control 0 pkeys '8001 0 0 7fff'
must ctl 0 flush
check "a table with gaps and a limited default is served" soon serves 0 'pkey=0x7fff .*host0'
check "  in its full partition" eventually in_blue 0 1
control 0 pkeys '0 7fff 0 0 0 8001'
must ctl 0 flush
check "  also after the indexes move" eventually in_blue 0 1
must ctl 1 flush
check "  and peers still reach it" eventually in_blue 1 0
finish
