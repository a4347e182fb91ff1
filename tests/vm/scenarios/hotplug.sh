# shellcheck shell=bash
# Adapters that come late, go and come back.
# shellcheck source=../checks.sh
. "${0%/*}/../checks.sh"

cpu_ticks() { local f; read -ra f <"/proc/$1/stat" && echo $((f[13] + f[14])); }
idles() {
	local pid=("${acm_pid[0]}" "$(worker_pid 0)") before used
	before=$(($(cpu_ticks "${pid[0]}") + $(cpu_ticks "${pid[1]}")))
	pause 2
	used=$(($(cpu_ticks "${pid[0]}") + $(cpu_ticks "${pid[1]}") - before))
	echo "$used of 200 ticks"
	[ $used -lt 50 ]
}
# The files of the broker and of every process below it.
open_files() {
	local child
	ls -l "/proc/$1/fd" || return
	for child in $(<"/proc/$1/task/$1/children"); do open_files "$child" || return; done
}
# The uverbs and umad files. rdma_cm belongs to no adapter, and stays open.
holds_a_device() { prints /dev/infiniband/u open_files "${acm_pid[0]}"; }
holds_no_device() {
	local files
	files=$(open_files "${acm_pid[0]}") && [[ $files != */dev/infiniband/u* && $files != *infinibandevent* ]]
}
plug_in() { hca_add "$1" && wait_active "$1" && ipoib_up "$1"; }
removal_ends() {
	hca_remove "$1" &
	wait_for 30 not kill -0 $! 2>/dev/null && wait $!
}

must fabric_up
must hca_remove 0
must start_acm 0
must start_acm 1
check "with no adapter the daemon answers with an error" refused 0 - lid:1
check "  and status says why" prints '[Nn]o .*adapter' ctl 0 status
check "  and it idles" idles
check "  having said so once" is "$(log_of 0 | grep -ciE 'no .*adapter')" 1
must plug_in 0
check "a late adapter is served" eventually both_ways 0 1
check "  with its files open" holds_a_device

check "an adapter can be removed" removal_ends 0
check "  and its cache is not served" soon refused 0 host0 host1
check "  nor its files held" soon holds_no_device
check "  and the daemon idles" soon idles
control 0 revocable 0
must plug_in 0
check "it is served when it is back" eventually both_ways 0 1

check "a driver that waits for every file is not held up" removal_ends 0
must plug_in 0
check "  and is served when it is back" eventually both_ways 0 1
retire 0

must start_acm 0
must eventually by_all 0 1
kill -STOP "$(worker_pid 0)"
check "nor is it held up by a worker that hangs" removal_ends 0
must plug_in 0
must stop_acm 0

must start_acm 0 "provider_lib_path $STOCK/libdir/ibacm"
must eventually by_all 0 1
check "nor by Debian's provider, which never closes its file" removal_ends 0
must plug_in 0
check "  and which serves it when it is back" eventually by_all 0 1
retire 0

must start_acm 0
must eventually by_all 0 1
control 0 revocable 1
must removal_ends 0
must plug_in 0
must eventually by_all 0 1
kill -STOP "${acm_pid[0]}"
must hca_remove 0
must plug_in 0
kill -CONT "${acm_pid[0]}"
check "an adapter that was swapped while the daemon slept is served" eventually by_gid 0 2
check "  in every form" eventually both_ways 0 1
must stop_acm 0
finish
