# shellcheck shell=bash
# usage: bash chroot.sh ARCHIVE PACKAGE
# Installs the package as an image builder does: no systemd runs, SELinux is off, and the tree has
# Debian's whole policy. Needs root.
. "$(dirname "$0")/checks.sh"
tree=$1.chroot

# shellcheck disable=SC2317 # check calls it
inside() { unshare --mount --pid --net --fork --root="$tree" --mount-proc "$@"; }

trap 'rm -rf --one-file-system "$tree"' EXIT
mkdir "$tree" && tar -C "$tree" -xf "$1" && cp "$2" "$tree/root/ibacm.deb" || exit

check "stock's package is purged" inside dpkg --purge ibacm
check "the package installs" inside dpkg --install /root/ibacm.deb
check "it creates the users" inside getent passwd ibacm ibacm-broker
check "it enables both units" prints '^enabled.enabled$' inside systemctl is-enabled ibacm.{service,socket}
check "its module joins the whole policy" prints ibacm_privsep inside semodule --list-modules
check "the package is purged" inside dpkg --purge ibacm
check "no file, link or module is left" prints_nothing find "$tree"/{etc,usr,var} -name '*ibacm*'

check "the policy is purged, and its tools stay" inside dpkg --purge selinux-policy-default
check "the package then installs without a word of SELinux" \
	fails prints 'semodule|SELinux|dpkg: error' inside dpkg --install /root/ibacm.deb
check "  and is configured" prints 'ok installed' inside dpkg --status ibacm
exit 0
