# shellcheck shell=bash
# Bash completion for ibacm, ibacmctl and ib_acme.

_ibacm_offer() { mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}"); }

_ibacm_offer_files() {
	compopt -o filenames 2>/dev/null
	_ibacm_offer "$1"
}

_ibacm() {
	case $3 in
	-A | -O) _ibacm_offer_files -f ;;
	*) _ibacm_offer -W '-A -D -O -P --check --help --strict --systemd --version' ;;
	esac
}

_ibacmctl() {
	local word previous='' command=''
	local takes_value='^(-j?t|--(timeout|ports|output|rate|source|pkey|qos-class|service-id)|=)$'

	# Bash makes three words of --timeout=5.
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ ! $word =~ ^[a-z][a-z-]*$ || $previous =~ $takes_value || -n $command ]] || command=$word
		previous=$word
	done
	case $previous,$2 in
	--output,*) _ibacm_offer_files -f ;;
	*,-*) _ibacm_offer -W "$(_ibacmctl_options "$1" "$command")" ;;
	*) [[ $previous =~ $takes_value ]] || _ibacmctl_argument "$1" "$command" ;;
	esac
}

# In the help, an option that goes with some commands has "COMMAND, COMMAND:" before its summary.
_ibacmctl_options() {
	"$1" --help | sed -En "/  ([a-z]+, )*${2:-[a-z]+}(, [a-z]+)*: /!{/  [a-z, ]+: /d}
		s/^ +(-., )?(--[a-z-]+) .*/\2/p" | sort -u
}

_ibacmctl_argument() {
	case $2 in
	'') _ibacm_offer -W "$("$1" --help | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p')" ;;
	explain | selftest | cache | flush) _ibacm_offer -A hostname ;;
	log-level) _ibacm_offer -W '0 1 2' ;;
	restart | start | stop) _ibacm_offer -W "$(_ibacm_providers "$1")" ;;
	esac
}

# compgen expands its words, and a provider chooses its own name, so only plain names pass.
_ibacm_providers() {
	"$1" metrics 2>/dev/null | sed -n 's/.*[{,]provider="\([[:alnum:]_.-]*\)".*/\1/p' | sort -u
}

_ib_acme() {
	case $3 in
	-f) _ibacm_offer -W 'i n l g u' ;;
	-P) _ibacm_offer -W 'col all s' ;;
	-s | -d) _ibacm_offer -A hostname ;;
	-A | -O | -S) _ibacm_offer_files -f ;;
	-D) _ibacm_offer_files -d ;;
	-C) ;;
	*) _ibacm_offer -W '-A -C -D -O -P -S -V -c -d -e -f -s -v --help --version' ;;
	esac
}

complete -F _ibacm ibacm
complete -F _ibacmctl ibacmctl
complete -F _ib_acme ib_acme
