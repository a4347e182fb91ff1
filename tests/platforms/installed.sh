# shellcheck shell=bash
# usage: bash installed.sh MAKE-ARGUMENT...
# For in-root --discard. Installs our own package, and then runs make on a checkout that has not
# unpacked stock yet.
set -euo pipefail

sudo DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends ./build/ibacm_*.deb
rm -rf build/stock
make stock
if [ -e build/stock/usr/sbin/ibacmctl ] || [ ! -e build/stock/usr/sbin/ibacm ]; then
	echo "installed.sh: build/stock does not hold rdma-core's ibacm" >&2
	exit 1
fi
make --keep-going "$@"
