/* ibacmctl: shows and steers a running ibacm. This file reads the command line. */
#include <errno.h>
#include <getopt.h>

#include "ipc/cli/ctl/commands.h"
#include "ipc/paths.h"

enum {
	DEFAULT_RATE = 100,
	MAX_RATE = 100000,
	MAX_TIMEOUT_S = 86400
};

static const struct command {
	const char *name;
	const char *argument; /* in brackets if it is optional */
	command_fn *run;
	const char *summary;
} commands[] = {
	{"status", "", command_status, "show providers and ports, and why anything is not served"},
	{"endpoints", "", command_endpoints, "list the local endpoints and their addresses"},
	{"cache", "[DEST]", command_cache, "list cached addresses and paths, with source and age"},
	{"flush", "[DEST]", command_flush, "forget one destination, or all"},
	{"verify", "", command_verify, "check cached paths with the SA; drop those that differ"},
	{"restart", "NAME", command_restart, "replace a provider's worker, loading its file again"},
	{"stop", "NAME", command_stop, "end a provider's worker"},
	{"start", "NAME", command_start, "start a stopped provider"},
	{"reload", "", command_reload, "read the configuration again and reopen the log"},
	{"log-level", "N", command_log_level, "log at level 0 (quiet), 1 or 2 from now on"},
	{"metrics", "", command_metrics, "print metrics for Prometheus"},
};

static void print_help(void)
{
	puts("Usage: ibacmctl [OPTION]... COMMAND [ARGUMENT]\n"
	     "Show and steer the running ibacm daemon. Needs root.\n\nCommands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %s %-*s%s\n", commands[i].name, 18 - (int)strlen(commands[i].name),
		       commands[i].argument, commands[i].summary);
	printf("DEST is a name, an IP address, a GID or a LID.\n\n"
	       "Options:\n"
	       "  -j, --json         print results and errors as JSON\n"
	       "  -t, --timeout N    wait N seconds for each answer (default 10 or 150)\n"
	       "      --check        status: exit with 7 unless the daemon is healthy\n"
	       "      --rate N       verify: ask at most N questions a second (default %d)\n"
	       "  -h, --help         print this text\n"
	       "  -V, --version      print the version\n\n"
	       "Exit status: 0 done, 1 failed, 2 bad usage, 3 not running, 4 not permitted,\n"
	       "5 not found, 6 timed out, 7 verify or --check found a problem.\n",
	       DEFAULT_RATE);
}

static unsigned number_parse(const char *option, const char *text, unsigned limit)
{
	char *end;
	const long number = strtol(text, &end, 10);

	if (*end || number < 1 || number > (long)limit)
		output_exit(OUTCOME_USAGE, "%s takes a whole number from 1 to %u, not '%s'", option,
			    limit, text);
	return (unsigned)number;
}

static const char short_options[] = ":jt:hV";
static const struct option long_options[] = {
	{"json", no_argument, NULL, 'j'},
	{"timeout", required_argument, NULL, 't'},
	{"check", no_argument, NULL, 'c'},
	{"rate", required_argument, NULL, 'r'},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, 'V'},
	{0},
};

/* Returns false when an option has already done all that was asked. */
static bool options_parse(int argc, char **argv, struct invocation *invocation)
{
	int option;

	/* First, so that an error before --json is in JSON too. */
	for (int i = 1; i < argc && strcmp(argv[i], "--"); i++)
		output_is_json |= !strcmp(argv[i], "--json") || !strcmp(argv[i], "-j");
	while ((option = getopt_long(argc, argv, short_options, long_options, NULL)) != -1) {
		switch (option) {
		case 'j':
			output_is_json = true;
			break;
		case 't':
			daemon_timeout_s = number_parse("--timeout", optarg, MAX_TIMEOUT_S);
			break;
		case 'c':
			invocation->check = true;
			break;
		case 'r':
			invocation->rate = number_parse("--rate", optarg, MAX_RATE);
			break;
		case 'h':
			print_help();
			return false;
		case 'V':
			puts("ibacmctl " IBACM_VERSION);
			return false;
		case ':':
			output_exit(OUTCOME_USAGE, "%s needs a value", argv[optind - 1]);
		default:
			if (optopt && strncmp(argv[optind - 1], "--", 2))
				output_exit(OUTCOME_USAGE,
					    "unknown option '-%c'; see `ibacmctl --help`", optopt);
			output_exit(OUTCOME_USAGE, "unknown option '%s'; see `ibacmctl --help`",
				    argv[optind - 1]);
		}
	}
	return true;
}

static const struct command *command_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	output_exit(OUTCOME_USAGE, "unknown command '%s'; see `ibacmctl --help`", name);
}

static enum outcome command_run(int word_count, char **words, struct invocation *invocation)
{
	const struct command *command;
	int most, least;

	if (word_count < 1)
		output_exit(OUTCOME_USAGE,
			    "no command; try `ibacmctl status` or `ibacmctl --help`");
	if (!strcmp(words[0], "help")) {
		print_help();
		return OUTCOME_OK;
	}
	command = command_find(words[0]);
	most = command->argument[0] ? 2 : 1;
	least = command->argument[0] == '[' ? 1 : most;
	if (word_count < least || word_count > most)
		output_exit(OUTCOME_USAGE, "usage: ibacmctl %s%s%s", command->name,
			    command->argument[0] ? " " : "", command->argument);
	if (invocation->check && command->run != command_status)
		output_exit(OUTCOME_USAGE, "--check goes with `status` only");
	if (invocation->rate && command->run != command_verify)
		output_exit(OUTCOME_USAGE, "--rate goes with `verify` only");
	if (!invocation->rate)
		invocation->rate = DEFAULT_RATE;
	invocation->argument = words[1];
	return command->run(invocation);
}

int main(int argc, char **argv)
{
	struct invocation invocation = {0};
	enum outcome outcome = OUTCOME_OK;

	if (options_parse(argc, argv, &invocation))
		outcome = command_run(argc - optind, argv + optind, &invocation);
	if (fflush(stdout) || ferror(stdout)) {
		fprintf(stderr, "ibacmctl: cannot write the output: %s\n", strerror(errno));
		return OUTCOME_FAILED;
	}
	return (int)outcome;
}
