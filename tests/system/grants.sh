# shellcheck shell=bash
# The two grants, under the unit and the policy. For service.sh, after its check for no denials.
# tests/providers/vendor.c does what the destination names, and answers with LID 1000 plus the errno.

vendor_gets() { prints " dlid=$((1000 + $1)) " ask /run/ibacm-unix.sock host0 "$2"; }
denials_are() { same "$(our_denials | wc -l)" "$1"; }
tmpfs_was_denied() { our_denials | grep ':ibacm_monitor_t.*:tmpfs_t.*tclass=dir'; }

grants() {
	local vendor=/opt/vendor/libvendor.so denials EACCES=13 EFBIG=27
	section "grants"
	install -D -m 644 /share/libvendor.so $vendor
	chcon -R -t lib_t /opt/vendor
	cp /etc/rdma/ibacm_opts.cfg /root
	printf '%s\n' "provider $vendor default" "grant_umad $vendor" \
		"grant_shared_memory $vendor table 8K" >>/etc/rdma/ibacm_opts.cfg
	check "a provider gets both grants" ibacmctl reload
	check "its shared memory is still refused" eventually vendor_gets $EACCES 'publish table'
	check "  by SELinux" eventually tmpfs_was_denied
	check "  and the status names the boolean" prints ibacm_grant_shared_memory ibacmctl status

	check "the booleans are set" setsebool ibacm_grant_shared_memory=on ibacm_grant_umad=on
	denials=$(our_denials | wc -l)
	check "it publishes a table" vendor_gets 0 'publish table 8192'
	check "  reads it back" vendor_gets 0 'read-back table'
	check "  cannot grow it" vendor_gets $EFBIG 'publish table 8193'
	check "a job sees it from outside the unit" \
		prints paths setpriv --reuid 1234 head -c 5 /dev/shm/table
	check "it removes the table" vendor_gets 0 'withdraw table'
	check "it sends a subnet management packet" vendor_gets 0 'node-info softib0'
	check "all with no further denial" denials_are "$denials"

	setsebool ibacm_grant_shared_memory=off ibacm_grant_umad=off
	cp /root/ibacm_opts.cfg /etc/rdma
	check "the grants are taken away" ibacmctl reload
}
