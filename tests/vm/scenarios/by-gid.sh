# shellcheck shell=bash
# Programs that connect by GID (AF_IB) get their own partition and their own SL, as with no daemon.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

SERVICE_OF_CONNECTOR='service-id: 0x0000000001061c07'

# is_given PKEY SL
is_given() {
	call program "$(port_gid 1)" "from=$(port_gid 0)" "pkey=$1" connect=0 &&
		matches "$REPLY" " dlid=$(port_lid 1) pkey=$1 sl=$2 "
}
ours_gives() { adds 0 cm_queries 0 is_given "$@"; }
start_daemon() { start_acm 0 && eventually by_gid 0 1; }

set_partitions 'Default=0x7fff, ipoib : ALL=full;' 'Storage=0x0001 : ALL=full;'
must fabric_up
must eventually port_has_pkey 0 0x8001
open_client program host 0 connector
check "with no daemon, the partition in the address is used" is_given 0x8001 0
must start_daemon
check "with the daemon, the default partition is" ours_gives 0xffff 0
check "  and so is another" ours_gives 0x8001 0
retire 0

qos_policy 0 "$SERVICE_OF_CONNECTOR" 3
must restart_sm "${WITH_QOS[@]}"
check "with no daemon, a QoS rule for the port number applies" eventually is_given 0xffff 3
must start_daemon
check "so it does with the daemon" ours_gives 0xffff 3
check "  in each partition" ours_gives 0x8001 3
finish
