/* ibacmctl: shows and controls a running ibacm. This file reads the command line. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>

#include "broker/tools/ibacmctl/health.h"
#include "broker/tools/memory.h"
#include "ipc/paths.h"

enum {
	MAX_RATE = 100000,
	MAX_TIMEOUT_S = 86400,
	MAX_PORTS = 1024,
	MAX_QOS_CLASS = 0xfff,
	HELP_COLUMN = 23
};

static const struct command {
	const char *name;
	const char *argument; /* in brackets if it is optional, with dots if there may be more */
	command_fn *run;
	const char *summary;
} commands[] = {
	{"status", "", command_status, "show providers and ports, and why anything is not served"},
	{"health", "", command_health, "print one line, and exit with 0 to 3 as Nagios expects"},
	{"metrics", "", command_metrics, "print metrics for Prometheus"},
	{"explain", "DEST", command_explain, "look DEST up as a program does, and show each step"},
	{"selftest", "[PEER...]", command_selftest,
	 "try the sandbox, the SA, probes and the kernel"},
	{"events", "", command_events, "list recent failed look-ups, and changes"},
	{"clients", "", command_clients, "show who is asking, by user"},
	{"endpoints", "", command_endpoints, "list the local endpoints and their addresses"},
	{"cache", "[DEST]", command_cache, "list cached addresses and paths, with source and ages"},
	{"flush", "[DEST]", command_flush, "invalidate one destination's cache entries, or all"},
	{"verify", "", command_verify, "check cached paths with the SA; drop those that differ"},
	{"restart", "NAME", command_restart, "replace a provider's worker, loading its file again"},
	{"stop", "NAME", command_stop, "end a provider's worker"},
	{"start", "NAME", command_start, "start a stopped provider"},
	{"config", "", command_config, "show the options in force, and where each came from"},
	{"reload", "", command_reload, "read the configuration again and reopen the log"},
	{"log-level", "N", command_log_level, "log at level 0 (quiet), 1 or 2 from now on"},
};

enum flag_id {
	FLAG_CHECK = UCHAR_MAX + 1, /* those with a letter go by that */
	FLAG_NODE,
	FLAG_NAMES,
	FLAG_PORTS,
	FLAG_OUTPUT,
	FLAG_SOURCE,
	FLAG_PKEY,
	FLAG_QOS_CLASS,
	FLAG_SERVICE_ID,
	FLAG_RATE,
};

static const struct flag {
	const char *name;
	int id;
	const char *value;    /* NULL if it takes none */
	const char *commands; /* with commas between them; NULL if it goes with any */
	const char *summary;
} flags[] = {
	{"json", 'j', NULL, NULL, "print results and errors as JSON"},
	{"timeout", 't', "N", NULL, "wait N seconds for each answer (default 10 or 150)"},
	{"check", FLAG_CHECK, NULL, "status", "exit with 7 unless the daemon is healthy"},
	{"node", FLAG_NODE, NULL, "health", "only this node's faults; needs no daemon"},
	{"ports", FLAG_PORTS, "N", "health, metrics", "expect N ports"},
	{"pkey", FLAG_PKEY, "N", "health, metrics", "expect this partition; may be repeated"},
	{"rate", FLAG_RATE, "N", "health, metrics", "expect N Gb/s or more on those ports"},
	{"output", FLAG_OUTPUT, "FILE", "metrics", "replace FILE in one step"},
	{"source", FLAG_SOURCE, "SRC", "explain", "from this address, or DEVICE[/PORT]"},
	{"pkey", FLAG_PKEY, "N", "explain", "in this partition"},
	{"qos-class", FLAG_QOS_CLASS, "N", "explain", "for this QoS class"},
	{"service-id", FLAG_SERVICE_ID, "N", "explain", "for this service id"},
	{"names", FLAG_NAMES, NULL, "cache, events",
	 "show IP addresses and host names beside GIDs"},
	{"follow", 'f', NULL, "events", "go on printing new ones"},
	{"rate", FLAG_RATE, "N", "verify", "send at most N queries a second (default 100)"},
	{"help", 'h', NULL, NULL, "print this text"},
	{"version", 'V', NULL, NULL, "print the version"},
};

static const char short_options[] = ":jt:fhV";

static void print_help(void)
{
	puts("Usage: ibacmctl [OPTION]... COMMAND [ARGUMENT]\n"
	     "Show and control the running ibacm daemon. The first three commands need no root.\n\n"
	     "Commands:");
	ARRAY_FOREACH(command, commands, ARRAY_SIZE(commands)) {
		const int width = printf("  %s %s", command->name, command->argument);

		printf("%*s%s\n", HELP_COLUMN - width, "", command->summary);
	}
	puts("DEST is a name, an IP address, a GID or a LID; for explain also a Lustre "
	     "NID.\n\nOptions:");
	ARRAY_FOREACH(flag, flags, ARRAY_SIZE(flags)) {
		int width = flag->id <= UCHAR_MAX ? printf("  -%c, ", flag->id) : printf("      ");

		width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
		printf("%*s%s%s%s\n", HELP_COLUMN - width, "", flag->commands ? flag->commands : "",
		       flag->commands ? ": " : "", flag->summary);
	}
	puts("\nExit status, except of health: 0 done, 1 failed, 2 bad usage, 3 not running,\n"
	     "4 not permitted, 5 not found, 6 timed out, 7 the command found a problem.");
}

static int flag_next(int argc, char **argv)
{
	struct option long_options[ARRAY_SIZE(flags) + 1] = {{0}};

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		long_options[i] = (struct option){flags[i].name,
						  flags[i].value ? required_argument : no_argument,
						  NULL, flags[i].id};
	return getopt_long(argc, argv, short_options, long_options, NULL);
}

/* In decimal, or in hexadecimal after 0x. */
static uint64_t number_parse(const struct flag *flag, uint64_t least, uint64_t most)
{
	unsigned long long number;
	char *end;

	errno = 0;
	number = strtoull(optarg, &end, strncasecmp(optarg, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*optarg) || *end || errno || number < least || number > most)
		output_exit(
			OUTCOME_USAGE,
			"--%s takes a number from %llu to %llu, in decimal or with 0x, not '%s'",
			flag->name, (unsigned long long)least, (unsigned long long)most, optarg);
	return number;
}

static void flag_apply(const struct flag *flag, struct invocation *invocation)
{
	switch (flag->id) {
	case 't':
		daemon_timeout_s = (unsigned)number_parse(flag, 1, MAX_TIMEOUT_S);
		break;
	case FLAG_CHECK:
		invocation->check = true;
		break;
	case FLAG_NODE:
		invocation->node = true;
		break;
	case FLAG_NAMES:
		invocation->names = true;
		break;
	case FLAG_PORTS:
		invocation->ports = (unsigned)number_parse(flag, 1, MAX_PORTS);
		break;
	case FLAG_OUTPUT:
		invocation->output = optarg;
		break;
	case FLAG_SOURCE:
		invocation->source = optarg;
		break;
	case FLAG_PKEY:
		if (invocation->pkey_count == MAX_EXPECTED_PKEYS)
			output_exit(OUTCOME_USAGE, "--pkey may be given %d times",
				    MAX_EXPECTED_PKEYS);
		invocation->pkeys[invocation->pkey_count++] =
			(uint16_t)number_parse(flag, 1, UINT16_MAX);
		break;
	case FLAG_QOS_CLASS:
		invocation->qos_class = (uint16_t)number_parse(flag, 0, MAX_QOS_CLASS);
		break;
	case FLAG_SERVICE_ID:
		invocation->service_id = number_parse(flag, 0, UINT64_MAX);
		break;
	case 'f':
		invocation->follow = true;
		break;
	case FLAG_RATE:
		invocation->rate = (unsigned)number_parse(flag, 1, MAX_RATE);
		break;
	default:
		break;
	}
}

/* A flag has a row for each of its meanings. */
static const struct flag *flag_find(int id, const char *word, const struct command *command)
{
	struct text others = {""};
	const char *name = NULL;

	ARRAY_FOREACH(flag, flags, ARRAY_SIZE(flags)) {
		if (flag->id != id)
			continue;
		if (!command || !flag->commands || strstr(flag->commands, command->name))
			return flag;
		text_append(&others, ", ", "%s", flag->commands);
		name = flag->name;
	}
	if (name)
		output_exit(OUTCOME_USAGE, "--%s goes only with %s", name, others.text);
	if (id == ':')
		output_exit(OUTCOME_USAGE, "%s needs a value", word);
	if (optopt && strncmp(word, "--", 2) != 0)
		output_exit(OUTCOME_USAGE, "unknown option '-%c'; see `ibacmctl --help`", optopt);
	output_exit(OUTCOME_USAGE, "unknown option '%s'; see `ibacmctl --help`", word);
}

static const struct command *command_find(const char *name)
{
	ARRAY_FOREACH(command, commands, ARRAY_SIZE(commands))
		if (!strcmp(command->name, name))
			return command;
	return NULL;
}

/* Finds the command and --json first, since both decide how a mistake is reported. */
static const struct command *arguments_preview(int argc, char **argv)
{
	AUTO_FREE char **copy = or_exit(calloc((size_t)argc + 1, sizeof(*copy)));
	const struct command *command;
	int id;

	memcpy(copy, argv, (size_t)argc * sizeof(*copy));
	while ((id = flag_next(argc, copy)) != -1)
		output_is_json |= id == 'j';
	command = optind < argc ? command_find(copy[optind]) : NULL;
	if (command && command->run == command_health)
		output_exit_hook = health_exit;
	optind = 0;
	return command;
}

static enum outcome command_run(const struct command *command, int word_count, char **words,
				struct invocation *invocation)
{
	int most, least;

	if (word_count < 1)
		output_exit(OUTCOME_USAGE,
			    "no command; try `ibacmctl status` or `ibacmctl --help`");
	if (!strcmp(words[0], "help")) {
		print_help();
		return OUTCOME_OK;
	}
	if (!command)
		output_exit(OUTCOME_USAGE, "unknown command '%s'; see `ibacmctl --help`", words[0]);
	most = command->argument[0] ? 2 : 1;
	least = command->argument[0] == '[' ? 1 : most;
	if (word_count < least || (word_count > most && !strstr(command->argument, "...")))
		output_exit(OUTCOME_USAGE, "usage: ibacmctl %s%s%s", command->name,
			    command->argument[0] ? " " : "", command->argument);
	invocation->arguments = words + 1;
	return command->run(invocation);
}

static enum outcome arguments_run(int argc, char **argv)
{
	const struct command *command = arguments_preview(argc, argv);
	struct invocation invocation = {0};
	int id;

	while ((id = flag_next(argc, argv)) != -1) {
		const struct flag *flag = flag_find(id, argv[optind - 1], command);

		if (id == 'h')
			print_help();
		if (id == 'V')
			puts("ibacmctl " IBACM_VERSION);
		if (id == 'h' || id == 'V')
			return OUTCOME_OK;
		flag_apply(flag, &invocation);
	}
	return command_run(command, argc - optind, argv + optind, &invocation);
}

int main(int argc, char **argv)
{
	const enum outcome outcome = arguments_run(argc, argv);

	if (fflush(stdout) || ferror(stdout)) {
		fprintf(stderr, "ibacmctl: cannot write the output: %s\n", strerror(errno));
		return OUTCOME_FAILED;
	}
	return (int)outcome;
}
