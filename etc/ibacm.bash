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
	*) _ibacm_offer -W '-A -D -O -P --check --help --systemd --version' ;;
	esac
}

_ibacmctl() {
	local word command=

	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $word == -* || -n $command ]] || command=$word
	done
	if [[ $2 == -* ]]; then
		_ibacm_offer -W '--check --help --json --rate --timeout --version'
		return
	fi
	case $command in
	'') _ibacm_offer -W 'cache endpoints flush log-level metrics reload restart start status
		stop verify' ;;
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
