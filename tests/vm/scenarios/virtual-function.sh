# shellcheck shell=bash
# Ports that send nothing without a GRH, as the virtual functions of mlx5: hosts 0 and 2.
# guest: mlx5=1
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

must hca_remove 0
control 0 grh_required 1
control 0 present 1
control 2 grh_required 1
must fabric_up
check "the bed's port refuses a request that has no GRH" not host 0 smpquery portinfo "$(port_lid 1)"
start_client outside
check "the kernel's own SA client works on it" client_routes cm 0 1

before=$(control 0 joins)
for n in 0 1 2; do must start_acm $n; done
check "the daemon joins its multicast group" eventually count_above 0 joins "$before"
check "every form resolves, to and from an ordinary port" eventually both_ways 0 1
check "  and between two such ports" eventually both_ways 0 2
check "ibacmctl verify finds nothing wrong" ctl 0 verify
check "ib_acme -v agrees" prints 'SA verification: success' host 0 ib_acme -f n -s host0 -d host1 -v
check "librdmacm gets its path from the daemon" answers 0 1 "$(host_ip 1)"

must renumber 1 40
check "a peer's new LID is served after the SM restarts" eventually both_ways 0 1
finish
