/* The broker's start, its main loop and its end. */
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "broker/admin/admin.h"
#include "broker/admin/reload.h"
#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/base/confinement.h"
#include "broker/base/monitor_link.h"
#include "broker/base/service.h"
#include "broker/clients/client.h"
#include "broker/clients/fd_store.h"
#include "broker/clients/inbox.h"
#include "broker/clients/kernel.h"
#include "broker/clients/listener.h"
#include "broker/clients/stall_guard.h"
#include "broker/config/check.h"
#include "broker/host/adapter.h"
#include "broker/host/addresses.h"
#include "broker/host/rdma_cm.h"
#include "broker/start/detach.h"
#include "broker/start/installation.h"
#include "broker/start/start.h"
#include "broker/turn.h"
#include "broker/workers/neighbours.h"
#include "broker/workers/reconcile.h"
#include "ipc/paths.h"

enum {
	EXIT_USAGE = 2,
	READY_WAIT_MS = 8000, /* for the providers, which then go on starting in the background */
	STORE_TRIES = 200,
	STORE_PAUSE_MS = 25
};

struct loop loop;
static bool detaches = true, stopping, has_lost_monitor;

static const char usage[] =
	"Usage: ibacm [-D | -P | --systemd] [-A FILE] [-O FILE]\n"
	"       ibacm --check [--strict] [-A FILE] [-O FILE]\n"
	"Resolve names, IP addresses, GIDs and LIDs to InfiniBand paths, and cache them.\n"
	"\n"
	"  -D           detach once the daemon is ready (the default)\n"
	"  -P           stay in the foreground\n"
	"  --systemd    stay in the foreground, as a systemd service\n"
	"  -A FILE      the address file (" ADDRESS_FILE_PATH ")\n"
	"  -O FILE      the options file (" OPTIONS_FILE_PATH ")\n"
	"  --check      report what is wrong with the files, and exit\n"
	"  --strict     with --check, also refuse unknown options and providers\n"
	"  -h, --help   show this text\n"
	"  --version    show the version\n";

/* Returns only if the daemon is to run. */
static void parse_arguments(int count, char **words)
{
	static const struct option long_options[] = {
		{"systemd", no_argument, NULL, 's'}, {"check", no_argument, NULL, 'c'},
		{"strict", no_argument, NULL, 'S'},  {"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'v'}, {0}};
	bool check = false, strict = false;
	int option;

	while ((option = getopt_long(count, words, "DPA:O:h", long_options, NULL)) != -1 &&
	       option != '?') {
		if (option == 'h' || option == 'v')
			exit(fputs(option == 'h' ? usage : "ibacm " IBACM_VERSION "\n", stdout) <
			     0);
		if (option == 'D' || option == 'P')
			detaches = option == 'D';
		if (option == 'A')
			arguments.address_path = optarg;
		if (option == 'O')
			arguments.options_path = optarg;
		arguments.systemd |= option == 's';
		check |= option == 'c';
		strict |= option == 'S';
	}
	if (option == '?' || optind < count || (strict && !check)) {
		fputs(usage, stderr);
		exit(EXIT_USAGE);
	}
	if (strict)
		exit(config_check_strictly(arguments.options_path, arguments.address_path,
					   bundled_provider_directory()));
	if (check)
		exit(config_check(arguments.options_path, arguments.address_path));
	detaches &= !arguments.systemd;
}

static void signal_ready(struct watch *watch, uint32_t events UNUSED)
{
	struct signalfd_siginfo signal;

	if (read(watch->fd, &signal, sizeof(signal)) != sizeof(signal))
		return;
	if (signal.ssi_signo != SIGHUP)
		stopping = true;
	else if (!stopping)
		config_reload();
}

static int watch_signals(void)
{
	static struct watch watch = {.events = EPOLLIN, .ready = signal_ready};
	static const int handled[] = {SIGHUP, SIGINT, SIGTERM};
	sigset_t set;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
		sigaddset(&set, handled[i]);
	sigprocmask(SIG_BLOCK, &set, NULL);
	watch.fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return loop_add(&loop, &watch);
}

static int cannot_start(int error)
{
	log_error("cannot start: %s", strerror(-error));
	return error;
}

static int listen_on(const struct listening_sockets *sockets)
{
	int error;

	if ((error = listener_start(sockets->administrators, admin_adopt)) ||
	    (error = listener_start(sockets->observers, admin_adopt_observer)) ||
	    (error = listener_start(sockets->tools, client_adopt)) ||
	    (error = listener_start(sockets->librdmacm, client_adopt_librdmacm)))
		return error;
	return listener_start(sockets->librdmacm_from_unit, client_adopt_librdmacm);
}

/* What the filter is about to forbid. */
static int open_watches(void)
{
	int error;

	if ((error = stall_guard_start()) || (error = ipoib_watch()) ||
	    (error = neighbours_watch()))
		return error;
	adapters_watch();
	names_watch();
	return 0;
}

/* The old file is let go only once the new one has its requests, should this start fail. */
static void inherit_requests(const struct inheritance *inheritance, int inboxes)
{
	inboxes_inherit(inheritance->inboxes);
	for (size_t i = 0; i < inheritance->connection_count; i++)
		inbox_keep(inheritance->connections[i]);
	inboxes_forget_inherited();
	service_store_inboxes(inboxes);
}

static int start(void)
{
	struct inheritance inheritance = {
		.listener = -1, .librdmacm_listener = -1, .netlink = -1, .inboxes = -1};
	struct listening_sockets sockets;
	AUTO_CLOSE int inboxes = -1;
	int error, rdma_cm = -1;

	if (arguments.systemd)
		inherit_sockets(&inheritance);
	report_start();
	if ((error = loop_open(&loop)) || (error = watch_signals()))
		return cannot_start(error);
	if ((error = start_as_root(&inheritance, &sockets, detaches)))
		return error;
	inboxes = inboxes_open();
	if ((error = MIN(inboxes, 0)) || (error = listen_on(&sockets)) || (error = open_watches()))
		return cannot_start(error);
	if (arguments.systemd)
		inherit_stored(&inheritance);
	if ((error = confinement_enter(&rdma_cm))) {
		free(inheritance.connections);
		return error;
	}
	rdma_cm_adopt(rdma_cm);
	inherit_requests(&inheritance, inboxes);
	providers_discover();
	host_changed_now(HOST_EVERYTHING);
	turn_finish();
	/* For the adapters' files. Requests would be refused until those have come. */
	monitor_await_answers();
	turn_finish();
	for (size_t i = 0; i < inheritance.connection_count; i++)
		client_adopt_stored(inheritance.connections[i]);
	free(inheritance.connections);
	kernel_start();
	turn_finish();
	return 0;
}

static void take_turn(void)
{
	if (monitor_is_running())
		broker_turn();
	if (!monitor_is_running()) {
		stopping = has_lost_monitor = true;
		providers_end();
		providers_abandon();
	}
}

static void stop_waiting(struct timer *timer UNUSED)
{
	log_warning("not every provider is ready after %d s; see `ibacmctl status`",
		    READY_WAIT_MS / 1000);
}

static void await_providers(void)
{
	struct timer limit = {.expired = stop_waiting};

	timer_start(&loop, &limit, READY_WAIT_MS);
	while (!stopping && providers_are_settling() && timer_is_running(&limit))
		take_turn();
	timer_stop(&loop, &limit);
}

static void store_connections(void)
{
	for (int i = 0; i < STORE_TRIES && !store_flush(); i++)
		poll(NULL, 0, STORE_PAUSE_MS);
}

/* Requests in flight get their errors as the workers go. */
static void stop(void)
{
	service_announce("STOPPING=1");
	kernel_stop();
	providers_end();
	turn_finish();
	while (!providers_end())
		take_turn();
	turn_finish();
	store_connections();
	monitor_stop();
	/* The names in /run are gone. A program that connected before would die if left behind. */
	listeners_accept_rest(client_adopt_librdmacm);
	store_connections();
	log_notice("stopped");
}

int main(int count, char **words)
{
	/* A closed standard stream would otherwise become one of our files. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return EXIT_FAILURE;
	parse_arguments(count, words);
	if (geteuid()) {
		fputs("ibacm: only root can run the daemon; `ibacm --check` works for anyone\n",
		      stderr);
		return EXIT_FAILURE;
	}
	umask(022);
	if (detaches)
		detach_begin();
	if (start()) {
		monitor_stop();
		return EXIT_FAILURE;
	}
	await_providers();
	log_started();
	if (!stopping)
		service_announce("READY=1");
	if (detaches && !has_lost_monitor)
		detach_finish();
	while (!stopping)
		take_turn();
	stop();
	return has_lost_monitor ? EXIT_FAILURE : EXIT_SUCCESS;
}
