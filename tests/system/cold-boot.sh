# shellcheck shell=bash
# In the guest: a boot with the package installed, beside opensm.service and a network mount.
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
check "neither domain has had a denial" prints_nothing our_denials

check "the package is purged" dpkg --purge ibacm
check "no process is left" fails pgrep ibacm
check "and no socket" prints_nothing find /run -maxdepth 1 -name 'ibacm*' ! -type f
check "the files in /etc/rdma are as they were" sha256sum --check /root/sums
finish
