# shellcheck shell=bash
# The real libmlx5 in the confined worker. Adapter 1 has the doorbell pages of older kernels.
# guest: mlx5=1
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

asks_peer_again() { ctl 0 flush && soon by_name 0 1; }
names_both_ways() { by_name "$1" "$2" && by_name "$2" "$1"; }

control 1 mlx5 2
must fabric_up
start_pair
for n in 0 1; do
	check "the worker on host$n maps pages of the passed file" \
		grep -q uverbs "/proc/$(worker_pid $n)/maps"
	check "  is confined" prints 'seccomp,landlock' ctl $n status
	check "  and sent through libmlx5's ring" count_above $n mlx5_sends 0
done
check "a flushed name is asked of the peer again" asks_peer_again

control 0 break_qps 1
must soon count_is 0 break_qps 0
check "a queue pair in error is replaced, so names resolve" soon asks_peer_again
check "  and one queue pair is left" count_is 0 user_qps 1

kill -KILL "$(worker_pid 0)"
check "a killed worker's successor resolves names" soon by_name 0 1
must stop_acm 0
must start_acm 0
must eventually by_name 0 1
check "the adapter is removed under its mapped pages" hca_remove 0
check "  and the broker lives" soon lacks 0 host0
must hca_add 0
sweep
must wait_active 0
check "  and serves it when it returns" eventually by_name 0 1

must start_stock 2
check "stock on libmlx5 and we resolve each other" eventually names_both_ways 0 2
finish
