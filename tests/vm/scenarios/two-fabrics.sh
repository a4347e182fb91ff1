# shellcheck shell=bash
# A host on two fabrics that have the same subnet prefix. Host 1 is on the first and host 2 on the second.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

SHARED=192.0.2.60

must fabric_up
# OpenSM can hang at its exit once its adapter has gone.
stop_sm 3
for n in 0 2 3; do
	must hca_remove $n
	control $n ports ii
	must hca_add $n
done
link_down 2
OSM_CACHE_DIR=/var/tmp must start_sm 3.2
must start_sm 1
must wait_active 0 0.2 1 2.2
must ipoib_up 0
must ipoib_up 0.2 198.51.100.10/24
must ipoib_up 2.2 198.51.100.12/24
names 2 'host2 softib2 2 default'
for n in 0 1 2; do must start_acm $n; done
must eventually by_gid 0 1
must eventually by_gid 0.2 2.2
must ctl 0 flush

check "a GID with no source is found on the first fabric" leads 0 1 - "gid:$(port_gid 1)"
check "  and on the second" leads 0.2 2.2 - "gid:$(port_gid 2.2)"
check "  also by explain" ctl 0 explain "$(port_gid 2.2)"
check "  and on neither if no port has it" refused_with 3 0 - gid:fe80::99

must ip_on 0 "address add $SHARED/32 dev ib0" "address add $SHARED/32 dev ib0b"
must soon serves 0 "port=1 [^=]*=[^=]*=[^=]*$SHARED"
must soon serves 0 "port=2 [^=]*=[^=]*=[^=]*$SHARED"
check "an address on both links is a source on the first" soon leads 0 1 $SHARED "$(host_ip 1)"
check "  and on the second" soon leads 0.2 2.2 $SHARED 198.51.100.12
check "a program gets its path on the first fabric" soon answers 0 1 "$(host_ip 1)"
check "  and on the second" soon answers 0.2 2.2 198.51.100.12
finish
