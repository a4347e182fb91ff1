# shellcheck shell=bash
# Partitions in which the host has no address: a container's, and a cloud's.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

inside() { nsenter -t "$container" --net --mount --wd=. "$@"; }
# The container reuses the host's addresses: to it, 192.0.2.11 is host 2.
reaches_its_peer() {
	prints "^slid=$(port_lid 0) dlid=$(port_lid 2) pkey=0x8001 " inside route-client -v cm "$(host_ip 1)"
}
in_partition() { leads 0 "$2" - "$3" && prints "pkey=$1 " answer 0 - "$3"; }

# Containers share the host's adapters, so here every host sees all of them.
must rdma system set netns shared
set_partitions 'Default=0x7fff, ipoib : ALL=full;' 'Blue=0x0001, ipoib : ALL=full;'
must fabric_up
must arp_settings 1 1 0 0
must host 2 ip address flush dev ib2
must ipoib_up 2 "$(host_ip 1)/24" 8001
unshare --net --mount busybox sh -c 'mount -t tmpfs tmpfs /run; : >/run/ready; exec sleep 1000000' &
container=$!
disown
must eventually test -e "/proc/$container/root/run/ready"
must ip_on 0 'link add link ib0 name tenant type ipoib pkey 0x8001' "link set tenant netns $container"
must inside ip address add "$(host_ip 0)/24" dev tenant
must inside ip link set tenant up
check "with no daemon, a container reaches its own peer" eventually reaches_its_peer

must start_acm 0
must eventually answers 0 1 "$(host_ip 1)"
check "so it does through the daemon on the host, which has no address in that partition" \
	adds 0 cm_queries 0 reaches_its_peer
check "  and a repeat is cached" soon asks_no_sa 0 reaches_its_peer
retire 0

must start_acm 0 'librdmacm_socket yes'
must eventually offers 0 1 "$(host_ip 1)"
must ln -s "${ROOT[0]}/run/ibacm.sock" "/proc/$container/root/run/ibacm.sock"
check "the container can be given librdmacm's socket" inside ask /run/ibacm.sock endpoints
check "  and still reaches its own peer" reaches_its_peer
check "  and is offered no path of the host's" \
	prints '^no route' inside route-client info "$(host_ip 1)"
check "the host's programs still reach theirs" soon offers 0 1 "$(host_ip 1)"
retire 0
must start_acm 0

# A cloud's tenants are limited members of the default partition, which leads only to the SM.
set_partitions "Default=0x7fff : ALL=limited, SELF=full;" \
	"Tenant=0x000b : $(port_guid 0)=full, $(port_guid 1)=full;"
must eventually port_has_pkey 0 0x800b
must eventually port_has_pkey 1 0x800b
must eventually port_has_pkey 0 0x7fff
must eventually not port_has_pkey 0 0x8001
note "the P_Key table: $(cat /sys/class/infiniband/softib0/ports/1/pkeys/[0-3] | xargs)"
check "a LID with no partition named is found in the tenant's" soon in_partition 0x800b 1 "lid:$(port_lid 1)"
check "  and so is a GID" soon in_partition 0x800b 1 "gid:$(port_gid 1)"
check "  and a repeat is cached" soon asks_no_sa 0 in_partition 0x800b 1 "lid:$(port_lid 1)"
check "the SM is found in the default partition" soon in_partition '0x[7f]fff' 3 "lid:$(port_lid 3)"
check "a port that shares neither has no path" refused_with 3 0 - "lid:$(port_lid 2)"
check "a request that names the default partition gets no other" \
	refused_with 3 0 - "lid:$(port_lid 1)" pkey=0x7fff
finish
