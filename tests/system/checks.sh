# shellcheck shell=bash
# Checks that print one line each, starting with "ok" or "FAIL".

# check CLAIM COMMAND...: its output is shown only if it fails.
check() {
	local claim=$1 output
	shift
	if output=$("$@" 2>&1); then
		echo "ok    $claim"
	else
		echo "FAIL  $claim"
		printf '        %s\n' "\$ $*" "${output//$'\n'/$'\n        '}"
		return 1
	fi
}

same() { [ "$1" = "$2" ]; }
matches() { [[ $1 =~ $2 ]]; }
fails() { ! "$@"; }

# prints PATTERN COMMAND...: whatever its exit status is.
prints() {
	local output
	output=$("${@:2}" 2>&1)
	matches "$output" "$1" || { echo "$output"; return 1; }
}

# prints_nothing COMMAND..., and succeeds.
prints_nothing() {
	local output
	output=$("$@" 2>&1) && [ -z "$output" ] && return
	echo "$output"
	return 1
}

# summarize REPORT...
summarize() {
	awk '/^ok / { passed++ } /^FAIL / { failed++ }
		END { printf "%d passed, %d failed\n", passed, failed; exit failed || !passed }' "$@"
}
