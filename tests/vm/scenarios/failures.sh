# shellcheck shell=bash
# Joins and address handles that fail, and an SA that is out of reach.
# With libmlx5 an address handle never reaches the kernel, which makes them fail.
# guest: mlx5=0
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

must fabric_up
must start_acm 1
control 0 drop_joins 1
must start_acm 0
check "while the join fails, paths are served" soon by_gid 0 1
check "  and names are not" refused 0 host0 host1
check "  and the join is tried again" eventually count_above 0 joins 3
control 0 drop_joins 0
check "once it works, so do names" eventually both_ways 0 1

control 1 fail_ah 1
check "a daemon that can make no address handle, and so no probe, serves paths" stays 2 by_gid 1 0
must start_acm 2 'timeout 200' 'retries 0'
must eventually by_name 2 0
must ctl 2 flush
check "  but cannot answer a peer" refused 2 host2 host1
control 1 fail_ah 0
check "  until address handles can be made" eventually by_name 2 1
retire 2

control 2 fail_ah 1
must start_acm 2
check "a daemon that starts without address handles serves paths" soon by_gid 2 1
control 2 fail_ah 0
check "  and names once it has them" eventually by_name 2 1
retire 2

must soon by_all 0 1
control 0 drop_sa -1
check "with the SA out of reach, cached answers flow" by_all 0 1
check "  and a miss times out" refused_with 6 0 - "lid:$(port_lid 3)"
retire 0
must start_acm 0
check "a daemon that starts then has no answer" refused 0 - "lid:$(port_lid 1)"
control 0 drop_sa 0
check "  and recovers by itself" eventually both_ways 0 1
finish
