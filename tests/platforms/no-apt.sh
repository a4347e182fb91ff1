# shellcheck shell=bash
# For in-root --discard. Takes apt away from a system that has stock and OpenSM installed.
# shellcheck source=../system/checks.sh
. "$(dirname "$0")/../system/checks.sh"

# stops_naming PATTERN MAKE-ARGUMENT...
stops_naming() { fails make "${@:2}" && prints "$1" make "${@:2}"; }

# without FILE COMMAND...
without() {
	local status=0
	sudo mv "$1" "$1.away" || return
	"${@:2}" || status=$?
	sudo mv "$1.away" "$1"
	return $status
}

main() {
	local json_c=(/usr/lib/*/pkgconfig/json-c.pc) simulator=(/usr/lib/*/umad2sim/libumad2sim.so)

	check "OpenSM and stock are installed" mk/scripts/install-packages opensm ibacm || return
	check "  and promtool" make build/promtool && sudo mv build/promtool /usr/bin || return
	sudo rm /usr/bin/{apt,apt-*,dpkg,dpkg-*}
	rm -rf build/stock

	check "a missing library is named for dnf and zypper" without "${json_c[0]}" \
		stops_naming $'dnf install json-c-devel\n.*zypper install libjson-c-devel\n' deps
	check "so is the simulator" without "${simulator[0]}" stops_naming $'dnf install ibsim\n' demo
	check "so is OpenSM" without /usr/sbin/opensm stops_naming $'dnf install opensm\n' stock
	rm -rf build/stock
	sudo touch /usr/sbin/ibacmctl && sudo chmod +x /usr/sbin/ibacmctl
	check "our own package is not taken for stock" stops_naming rpm2cpio stock
	sudo rm /usr/sbin/ibacmctl

	check "with everything there, make deps goes on" make deps
	check "so does make demo" make demo
	check "and the cases that use stock" make test-fabric CASES='resolve. interface.'
}

# The stock that this makes is of use only while OpenSM is installed.
mkdir -p build && cp -a build /tmp/build && sudo mount --bind /tmp/build build || exit
main | tee /tmp/report
summarize /tmp/report
