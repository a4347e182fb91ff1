# shellcheck shell=bash
# A burst from the kernel for one uncached peer loses nothing, and hardly costs the SA.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

NETLINK_RDMA=20
drops() { awk -v protocol=$NETLINK_RDMA '$2 == protocol { n += $9 } END { print n + 0 }' /proc/net/netlink; }

only_hosts 3
must fabric_up
must eventually pings 0 "$(host_ip 1)"
must start_acm 0
must eventually by_gid 0 1
# Under emulation the program alone takes longer to ask than the kernel would wait.
must route-client patience 200000
must ctl 0 flush
queries=$(control 0 path_queries) requests=$(kernel_requests 0)
check "6,000 look-ups at once all succeed" prints ' failed=0 ' env AT_ONCE=1 burst "$(host_ip 1)" 6000
check "  and the netlink socket drops none" is "$(drops)" 0
check "  so that the daemon takes them all" test "$(kernel_requests 0)" -ge $((requests + 6000))
check "  and few reach the SA" test $(($(control 0 path_queries) - queries)) -lt 600
note "path queries: $(($(control 0 path_queries) - queries))"
finish
