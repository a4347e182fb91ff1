# shellcheck shell=bash
# The order of a real boot: the daemon starts, then drivers load, then udev renames the adapters.
# guest: hcas=3
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

load() { modprobe -d "$BUILD/vm/kernel/tree" -a "$@"; }
sees() { prints "$1 +1 " ctl 0 status; }

set_partitions 'Default=0x7fff, ipoib : ALL=full;'
must create_hosts
must rmmod softib rdma_ucm ib_ipoib ib_umad ib_uverbs
options 0
spawn 0 ibacm -P
acm_pid[0]=$! is_stock[0]=false
check "the daemon starts before any driver" eventually refused 0 - lid:1

must load ib_uverbs
# Out of the daemon's sight, until the other hosts have taken their adapters.
kill -STOP "${acm_pid[0]}"
must insmod "$BUILD/vm/softib.ko" hcas=3
must load ib_umad ib_ipoib
for n in 1 2; do must hca_remove $n && must hca_add $n; done
kill -CONT "${acm_pid[0]}"
check "it finds an adapter once the driver is loaded" soon sees softib0
must rdma dev set softib0 name ibp1s0
check "  and follows udev's renaming" soon sees ibp1s0

must start_sm "$SM_HOST"
must wait_active "${HOSTS[@]}"
for n in 0 1; do must ipoib_up $n; done
must start_acm 1
check "the renamed adapter is served" eventually both_ways 0 1
check "  under its first default name" serves 0 host0-1

must rdma dev set ibp1s0 name ibp2s0
check "a rename while it is served is followed" soon sees ibp2s0
must soon ctl 0 flush
check "  in every form" eventually both_ways 0 1
control 0 pkeys 'ffff 8001'
check "  and so is its P_Key table" soon serves 0 pkey=0x8001

# The worker has seen this one, and does not hold it, when it is renamed.
must stop_acm 1
must hca_remove 1
link_down 1
must hca_add 1 0
must ctl 0 restart ibacmp
must soon by_gid 0 2
must rdma dev set softib1 name ibp3s0
link_up 1
check "so is a rename of an adapter that is not in use yet" eventually by_gid 1 2
must stop_acm 0
finish
