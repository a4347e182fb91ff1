# shellcheck shell=bash
# In the guest: a boot with the package installed, beside opensm.service and a network mount,
# and then the way back to stock.
# shellcheck source=guest.sh
. /share/guest.sh

lid_of() { echo $(($(<"/sys/class/infiniband/softib$1/ports/1/lid"))); }
by_lid() { resolves "$(lid_of 1)" -f l -d "$(lid_of 1)"; }

check "the boot finishes" eventually prints '^active$' systemctl is-active rdma-hw.target
for unit in ibacm.socket ibacm.service opensm.service mnt.mount; do
	check "$unit is active" eventually systemctl is-active $unit
done
check "systemd found no ordering cycle" fails prints 'ordering cycle' journalctl -b -o cat
check "no unit has failed" prints_nothing systemctl --failed --no-legend
check "the daemon started once" property_is NRestarts 0
check "a LID resolves" eventually by_lid
check "no domain has had a denial" prints_nothing our_denials

section "back to stock"
check "stock's package installs over ours" dpkg --install /root/stock.deb
check "the module is gone" fails prints ibacm semodule --list-modules
check "the files in /etc/rdma are as they were" sha256sum --check /root/sums
check "stock resolves" eventually by_lid
check "from its own program" cmp "/proc/$(broker_pid)/exe" /opt/stock/ibacm
check "and no monitor or worker is left" fails pgrep ibacm-
finish
