/* ib_acme: asks an ibacm for paths, counters and endpoints, and writes its configuration files. */
#include <err.h>
#include <errno.h>
#include <getopt.h>

#include "broker/tools/ib_acme/acme.h"
#include "ipc/paths.h"

enum {
	/* The "return status" of most failures, which exit() turns into 255. */
	STATUS_FAILED = -1,
	MAX_PAIRS = 1000000
};

static _Noreturn void exit_with_usage(int status)
{
	puts("Usage: ib_acme [-S SERVICE] [-f FORMAT] [-s SOURCE] -d DEST [-v] [-c] [-C N]\n"
	     "       ib_acme [-S SERVICE] [-e [N]] [-P [VIEW]]\n"
	     "       ib_acme [-A [FILE]] [-O [FILE]] [-D DIR] [-V]\n"
	     "Ask ibacm for paths, endpoints and counters, or write its configuration files.\n\n"
	     "  -d DEST     resolve these destinations\n"
	     "  -s SOURCE   from these local addresses; needed with names\n"
	     "  -f FORMAT   what they are: i (IP), n (name), l (LID), g (GID), or the default,\n"
	     "              u: an IP address or a host name that has one\n"
	     "  -v          check each path with the subnet administrator\n"
	     "  -c          take only what is cached\n"
	     "  -C N        ask N times\n"
	     "  -e [N]      list the endpoints, or number N\n"
	     "  -P [VIEW]   show the counters: the totals, or col (totals, one to a line),\n"
	     "              all (each endpoint), N (one endpoint), s (the endpoint of -s)\n"
	     "  -S SERVICE  a socket's path or a host (default " UNIX_SOCKET_PATH ")\n"
	     "  -A [FILE]   write an address file for this host (default ibacm_addr.cfg)\n"
	     "  -O [FILE]   write an options file with the defaults (default ibacm_opts.cfg)\n"
	     "  -D DIR      write them into DIR (default " IBACM_CONFIG_DIR ")\n"
	     "  -V          say what is written\n"
	     "  -h, --help  print this text\n"
	     "  --version   print the version\n\n"
	     "DEST, SOURCE and SERVICE may hold ranges, as in 'node[01-03,7]-ib'.");
	exit(status);
}

static void names_parse(struct names *names, int option, const char *text)
{
	int error;

	names_free(names);
	error = range_expand(names, text);
	if (error == -E2BIG)
		errx(EXIT_FAILURE, "-%c: the range is too large; the limit is %d names", option,
		     RANGE_MAX_NAMES);
	if (error == -ENAMETOOLONG)
		errx(EXIT_FAILURE, "-%c: a name is longer than %d bytes", option,
		     RANGE_MAX_NAME_LENGTH);
	if (error)
		errx(EXIT_FAILURE,
		     "-%c: '%s' is not a range; write one like node[01-03,7], counting up", option,
		     text);
}

/* An optional value may be attached to its option, or be the next word. */
static const char *optional_value(char **argv, const char *otherwise)
{
	if (optarg)
		return optarg;
	return argv[optind] && argv[optind][0] != '-' ? argv[optind++] : otherwise;
}

/* Scripts rely on a word that is no number meaning the default. */
static long number_at_least(const char *text, long least)
{
	const long number = strtol(text, NULL, 10);

	return MAX(number, least);
}

static enum counters_view view_parse(const char *text)
{
	if (!strncasecmp(text, "col", 3))
		return COUNTERS_COLUMN;
	if (!strncasecmp(text, "all", 3))
		return COUNTERS_ALL;
	return strcmp(text, "s") ? COUNTERS_ROW : COUNTERS_OF_SOURCE;
}

static void option_apply(struct job *job, int option, char **argv)
{
	const char *view;

	switch (option) {
	case 'd':
		names_parse(&job->destinations, option, optarg);
		break;
	case 's':
		names_parse(&job->sources, option, optarg);
		break;
	case 'S':
		names_parse(&job->services, option, optarg);
		break;
	case 'f':
		if (!optarg[0] || !strchr("inlgu", optarg[0]))
			exit_with_usage(EXIT_FAILURE);
		job->format = (enum address_format)optarg[0];
		break;
	case 'v':
		job->verify = true;
		break;
	case 'c':
		job->cached_only = true;
		break;
	case 'C':
		job->repetitions = number_at_least(optarg, 1);
		break;
	case 'e':
		job->list_endpoints = true;
		job->endpoint_index = number_at_least(optional_value(argv, ""), 0);
		break;
	case 'P':
		view = optional_value(argv, "");
		job->counters = view_parse(view);
		job->counters_index = number_at_least(view, 0);
		break;
	case 'A':
		job->address_file = optional_value(argv, "ibacm_addr.cfg");
		break;
	case 'O':
		job->options_file = optional_value(argv, "ibacm_opts.cfg");
		break;
	case 'D':
		job->directory = optarg;
		break;
	case 'V':
		job->verbose = true;
		break;
	case 'r':
		puts("ib_acme " IBACM_VERSION);
		exit(EXIT_SUCCESS);
	default:
		exit_with_usage(option == 'h' ? EXIT_SUCCESS : EXIT_FAILURE);
	}
}

static bool job_needs_service(const struct job *job)
{
	return job->destinations.count || job->counters || job->list_endpoints;
}

static void job_parse(struct job *job, int argc, char **argv)
{
	static const struct option long_options[] = {
		{"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'r'}, {0}};
	bool source_is_used;
	int option;

	*job = (struct job){
		.format = FORMAT_UNSPECIFIED, .repetitions = 1, .directory = IBACM_CONFIG_DIR};
	names_parse(&job->services, 'S', UNIX_SOCKET_PATH);
	while ((option = getopt_long(argc, argv, "d:s:S:f:vcC:e::P::A::O::D:Vh", long_options,
				     NULL)) != -1)
		option_apply(job, option, argv);

	source_is_used = job->destinations.count || job->counters == COUNTERS_OF_SOURCE;
	if ((job->sources.count ? !source_is_used : job->counters == COUNTERS_OF_SOURCE) ||
	    !(job_needs_service(job) || job->address_file || job->options_file))
		exit_with_usage(EXIT_FAILURE);
	if ((uint64_t)job->sources.count * job->destinations.count > MAX_PAIRS)
		errx(EXIT_FAILURE, "-s and -d make too many pairs; the limit is %d", MAX_PAIRS);
	/* Most often a range that the shell has expanded, so the user should hear of it. */
	if (optind < argc)
		warnx("ignoring '%s' and any words after it", argv[optind]);
}

static int service_query(const struct job *job, const char *name)
{
	static struct service service;
	const char *reason;
	const int error = service_connect(&service, name, &reason);
	bool succeeded;

	if (error) {
		printf("%s,unable to contact service: %s\n", name, reason);
		return name[0] == '/' ? -error : STATUS_FAILED;
	}
	succeeded = !job->destinations.count || resolve_all(&service, job);
	if (job->counters)
		succeeded &= counters_show(&service, job);
	if (job->list_endpoints)
		succeeded &= endpoints_show(&service, job);
	/* Counters or endpoints that were cut short must not pass for complete. */
	if (service.fd < 0) {
		warnx("%s: the connection was lost", name);
		return STATUS_FAILED;
	}
	close_fd(&service.fd);
	return succeeded ? 0 : STATUS_FAILED;
}

int main(int argc, char **argv)
{
	static struct job job;
	int status = 0;

	job_parse(&job, argc, argv);
	for (size_t i = 0; job_needs_service(&job) && i < job.services.count; i++) {
		const int result = service_query(&job, job.services.items[i]);

		if (result)
			status = result;
	}
	if (!status && job.address_file && !address_file_generate(&job))
		status = STATUS_FAILED;
	if (!status && job.options_file && !options_file_generate(&job))
		status = STATUS_FAILED;
	if (status || job.verbose || !(job.address_file || job.options_file))
		printf("return status 0x%x\n", (unsigned)status);
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the output");
	return status;
}
