# shellcheck shell=bash
# rdma-core's example programs, perftest and libfabric. Host 1 is the server.
# guest: hcas=3 mlx5=0
# shellcheck source=../comparison.sh
. "${0%/*}/../comparison.sh"

SERVER=$(host_ip 1) ON_CHILD=198.51.100.11 GROUP=239.1.2.3

# fi_pingpong's two ends first meet over TCP.
listens_on_tcp() { prints LISTEN host "$1" ss -lt; }
pingpong() {
	local options=(-p verbs -e msg -I 10 -S 64)
	SERVER_IS_READY=listens_on_tcp connects 1 fi_pingpong "${options[@]}" -- \
		fi_pingpong "${options[@]}" "$SERVER"
}
perftest() {
	local options=(-R -F --use_old_post_send -n 20 -s 4096)
	connects 1 "$1" "${options[@]}" -- "$1" "${options[@]}" "$SERVER"
}
# The sender waits 3 s for the receiver to join.
multicast() {
	SERVER_IS_READY=true connects 1 mckey -m $GROUP -b "$SERVER" -- mckey -m $GROUP -b "$(host_ip 0)" -s
}

programs() {
	works "rping" connects 1 rping -s -C 5 -V -- rping -c -C 5 -V -a "$SERVER"
	works "rping on a child partition" connects 1 rping -s -C 5 -V -- rping -c -C 5 -V -a $ON_CHILD
	works "ucmatose, with 8 connections" connects 1 ucmatose -c 8 -- ucmatose -c 8 -s "$SERVER"
	works "rstream" connects 1 rstream -C 10 -S 1000 -- rstream -C 10 -S 1000 -s "$SERVER"
	works "rstream with rdma_getaddrinfo" connects 1 rstream -T r -C 10 -S 1000 -b "$SERVER" -- \
		rstream -T r -C 10 -S 1000 -s "$SERVER"
	works "udaddy" connects 1 udaddy -- udaddy -s "$SERVER"
	works_pathless "mckey" multicast
	works "ib_write_bw -R" perftest ib_write_bw
	works "ib_read_bw -R" perftest ib_read_bw
	works "fi_pingpong" pingpong
}

set_partitions 'Default=0x7fff, ipoib : ALL=full;' 'Blue=0x0001, ipoib : ALL=full;'
must fabric_up
for n in 0 1; do must ipoib_up $n "198.51.100.1$n/24" 8001; done
for ip in "$SERVER" $ON_CHILD; do must eventually pings 0 "$ip"; done
compare programs
