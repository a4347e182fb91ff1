# shellcheck shell=bash
# A program that works with no daemon works with it, in any partition and port space. Host 2 is the server,
# and host 0 is a limited member of the second storage partition. ../programs/ has many more programs.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

FULL=198.51.100.12 LIMITED=203.0.113.12

# udaddy_works IP [OPTION...]
udaddy_works() { connects 2 udaddy "${@:2}" -- udaddy -s "$@"; }

# all_connect WHO QUERIES: each connection costs the kernel that many queries to the SA.
all_connect() {
	check "$1: udaddy" adds 0 cm_queries "$2" udaddy_works "$(host_ip 2)"
	check "  in IPoIB's port space" adds 0 cm_queries "$2" udaddy_works "$(host_ip 2)" -p 0x2
	check "  on a child partition" adds 0 cm_queries "$2" udaddy_works $FULL
	check "  from a limited member" adds 0 cm_queries "$2" udaddy_works $LIMITED
}

must fabric_up
set_partitions 'Default=0x7fff, ipoib : ALL=full;' 'Home=0x1, ipoib : ALL=full;' \
	"Scratch=0x2, ipoib : ALL=full, $(port_guid 0)=limited;"
must eventually port_has_pkey 0 0x0002
for n in 0 2; do
	must ipoib_up $n "198.51.100.1$n/24" 8001
	must ipoib_up $n "203.0.113.1$n/24" 8002
done
for ip in $FULL $LIMITED; do must eventually pings 0 "$ip"; done
all_connect "no daemon" 1
must start_acm 0
must eventually by_gid 0 2
all_connect ours 0

open_client job host 0 env --default-signal=PIPE route-client
must client_routes cm 0 2
retire 0
check "a running program outlives the daemon" client_routes cm 0 3
must start_acm 0
must eventually by_gid 0 2
check "  and is served by the next" adds 0 cm_queries 0 client_routes cm 0 1
finish
