# shellcheck shell=bash
# Everyday use on a healthy subnet, by Debian's own clients, with the worker confined.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

# same_as_sa TO IB_ACME-ARGUMENT...: every field that both programs print.
same_as_sa() {
	local ours theirs pair value
	ours=$(host 0 "$STOCK/usr/bin/ib_acme" "${@:2}")
	theirs=$(host 0 saquery --src-to-dst "$(port_lid 0):$(port_lid "$1")")
	echo "$ours" "$theirs"
	for pair in dgid sgid dlid slid tclass pkey sl mtu rate 'packet lifetime:pkt_life'; do
		[[ $ours =~ \ ${pair%:*}:\ ([^[:space:]]+) ]] && value=${BASH_REMATCH[1]} &&
			[[ $theirs =~ [[:space:]]${pair#*:}\.+([^[:space:]]+) ]] || return
		case $pair in
		?gid) is "$value" "${BASH_REMATCH[1]}" ;;
		mtu | rate | packet*) is "$value" $((BASH_REMATCH[1] & 0x3f)) ;;
		*) is $((value)) $((BASH_REMATCH[1])) ;;
		esac || return
	done
}

resolve_count() { host 0 "$STOCK/usr/bin/ib_acme" -P | awk -F, 'NR == 2 { print $3 }'; }
status_has() { matches "$(<"/proc/$1/status")" "$2:[[:space:]]+$3[[:space:]]"; }

must fabric_up
for n in 0 1 2; do must host $n ip address add "2001:db8::1$n/64" dev ib$n nodad; done
start_pair

check "ib_acme by name equals saquery" same_as_sa 1 -f n -s host0 -d host1
check "ib_acme by IP equals saquery" same_as_sa 1 -f i -d "$(host_ip 1)"
check "ib_acme by IPv6 equals saquery" same_as_sa 1 -f i -s 2001:db8::10 -d 2001:db8::11
check "ib_acme by GID equals saquery" same_as_sa 2 -f g -d "$(port_gid 2)"
check "ib_acme by LID equals saquery" same_as_sa 3 -f l -d "$(port_lid 3)"
check "ib_acme -v agrees" prints 'SA verification: success' \
	host 0 "$STOCK/usr/bin/ib_acme" -f n -s host0 -d host1 -v
check "so does our own" host 0 ib_acme -f n -s host0 -d host1 -v
check "a host resolves itself" by_all 0 0
check "a LID that nobody has gets no data" refused_with 3 0 - lid:999
check "ibacmctl verify finds nothing wrong" ctl 0 verify

check "a peer with no daemon resolves by IPv4" by_ip 0 2
check "a peer with no daemon resolves by IPv6" leads 0 2 - 2001:db8::12
must eventually pings 0 "$(host_ip 3)"
check "  also when the kernel knew it already" by_ip 0 3

check "rdma_resolve_route gets its path from the daemon" answers 0 1 "$(host_ip 1)"
check "rdma_getaddrinfo gets none, as with no daemon" offers_nothing 0 "$(host_ip 1)"
before=$(resolve_count)
check "udaddy exchanges datagrams" adds 0 cm_queries 0 connects 1 udaddy -- udaddy -s "$(host_ip 1)"
check "  and ib_acme counts its request" test "$(resolve_count)" -gt "$before"

worker=$(worker_pid 0)
check "the worker has its own user" status_has "$worker" Uid "($WORKER_UID.){3}$WORKER_UID"
for set in CapInh CapPrm CapEff CapBnd CapAmb; do
	check "the worker's $set is empty" status_has "$worker" $set '0+'
done
check "the worker has no_new_privs" status_has "$worker" NoNewPrivs 1
check "the worker has a seccomp filter" status_has "$worker" Seccomp 2
check "status shows Landlock" prints 'seccomp,landlock' ctl 0 status
check "the broker has another user" status_has "${acm_pid[0]}" Uid "($BROKER_UID.){3}$BROKER_UID"
check "  and no capability" status_has "${acm_pid[0]}" CapPrm '0+'
check "  and a seccomp filter" status_has "${acm_pid[0]}" Seccomp 2
read -r monitor <"/proc/${acm_pid[0]}/task/${acm_pid[0]}/children"
# Where an ordinary user runs the guest, the log is that user's, and takes CAP_DAC_READ_SEARCH too.
kept=0+30e0
[ -O "$OUT/host0/ibacm.log" ] || kept=0+30e4
check "the monitor keeps only the capabilities that it needs" status_has "$monitor" CapPrm $kept
check "  and has a seccomp filter" status_has "$monitor" Seccomp 2
check "the worker maps the provider" grep -q libibacmp "/proc/$worker/maps"
check "the broker does not" is "$(grep -c libibacmp "/proc/${acm_pid[0]}/maps")" 0

retire 0
must start_acm 0 'librdmacm_socket yes'
check "with librdmacm_socket, rdma_getaddrinfo gets a route" soon offers 0 1 "$(host_ip 1)"

# Names need the peer protocol, and the adapters drop its packets unless the Q_Key is right.
retire 0
must start_acm 0 'withhold_qkey ibacmp' 'timeout 200' 'retries 0'
check "with the Q_Key withheld, paths still resolve" soon by_gid 0 1
check "  and names do not" refused 0 host0 host1
finish
