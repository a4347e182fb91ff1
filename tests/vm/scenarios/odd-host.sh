# shellcheck shell=bash
# A host with IPv6 disabled, a clock that steps, a forbidden node, only Ethernet, and no ib_umad.
# guest: ipv6.disable=1 hcas=3
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

must test ! -e /proc/net/if_inet6
must fabric_up
must start_acm 0 'addr_timeout 10' 'route_timeout 10' 'timeout 500'
must start_acm 1
check "with IPv6 disabled, every form resolves" eventually both_ways 0 1
check "  and a peer with no daemon" soon by_ip 0 2
check "  and an IPv6 destination is an error" refused 0 - 2001:db8::1

for step in '+2 years' '-4 years'; do
	control 0 drop_sa -1
	before=$(control 0 path_queries)
	refused_with 6 0 - "lid:$((900 + ${step:1:1}))" &
	waiting=$!
	must soon count_above 0 path_queries "$before"
	must date -s "$step"
	check "a request times out across a clock step of $step" wait $waiting
	check "  and the cache is still served" by_all 0 1
	control 0 drop_sa 0
done
retire 0
retire 1

# libibverbs would wait in /dev/char for another node, and then report that it is missing.
mkdir -p /dev/char
must chmod 0 /dev/infiniband/uverbs*
must start_acm 1
check "a node that may not be opened is not waited for" prints 'Permission denied' ctl 1 status
must chmod 666 /dev/infiniband/uverbs*
check "  and is served once it may" eventually by_gid 1 2
retire 1

must hca_remove 1
control 1 ports e
must hca_add 1
must start_acm 1
check "with only Ethernet, the daemon answers with an error" refused 1 - lid:1
check "  and says why" prints 'softib1 port 1 is not served' ctl 1 status
retire 1

stop_sm "$SM_HOST"
must rmmod ib_umad
must start_acm 0
check "with no ib_umad, the daemon answers with an error" refused 0 - "lid:$(port_lid 2)"
check "  and says why" soon prints ib_umad ctl 0 status
must modprobe -d "$BUILD/vm/kernel/tree" ib_umad
must start_sm "$SM_HOST"
check "  and serves once it is loaded" eventually by_gid 0 2
finish
