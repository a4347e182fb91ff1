# shellcheck shell=bash
# rdma-core's own tests of rdma_cm. Both ends of each are on host 0.
# guest: hcas=2 mlx5=0
# shellcheck source=../comparison.sh
. "${0%/*}/../comparison.sh"

export PYTHONPATH=$UNPACKED/usr/lib/python3/dist-packages
TESTS=10
# passes: prints the names of the tests that pass.
passes() {
	host 0 /usr/bin/python3 -S "$UNPACKED/usr/share/doc/rdma-core/tests/run_tests.py" -v --dev softib0 --gid 0 \
		test_rdmacm 2>&1 | tee -a "$OUT/tests.log" | sed -n 's/^\(test_[a-z_]*\) .* ok$/\1/p'
}
declare -a baseline
all_but_one_pass() {
	mapfile -t baseline < <(passes)
	test ${#baseline[@]} -ge $((TESTS - 1))
}
the_same_pass() {
	local passed name
	passed=$(passes | xargs)
	for name in "${baseline[@]}"; do matches " $passed " " $name " || return; done
}

programs() {
	if $WITH_DAEMON; then
		works "the same ${#baseline[@]} pass" the_same_pass
	else
		works "at least $((TESTS - 1)) of rdma-core's $TESTS tests pass" all_but_one_pass
	fi
}

must fabric_up
compare programs
