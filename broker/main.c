/* The broker's start, its main loop and its end. */
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "broker/admin/admin.h"
#include "broker/admin/reload.h"
#include "broker/broker.h"
#include "broker/clients/client.h"
#include "broker/clients/fd_store.h"
#include "broker/clients/inbox.h"
#include "broker/clients/kernel.h"
#include "broker/clients/listener.h"
#include "broker/clients/stall_guard.h"
#include "broker/config.h"
#include "broker/host/adapter.h"
#include "broker/host/addresses.h"
#include "broker/privilege.h"
#include "broker/service.h"
#include "broker/turn.h"
#include "broker/workers/reconcile.h"
#include "ipc/config/check.h"
#include "ipc/paths.h"

enum {
	EXIT_USAGE = 2,
	STORE_TRIES = 200,
	STORE_PAUSE_MS = 25
};

struct loop loop;
static bool detaches = true, stopping;

static const char usage[] =
	"Usage: ibacm [-D | -P | --systemd] [-A FILE] [-O FILE]\n"
	"       ibacm --check [-A FILE] [-O FILE]\n"
	"Resolve names, IP addresses, GIDs and LIDs to InfiniBand paths, and cache them.\n"
	"\n"
	"  -D           detach once the daemon is ready (the default)\n"
	"  -P           stay in the foreground\n"
	"  --systemd    stay in the foreground, as a systemd service\n"
	"  -A FILE      the address file (" ADDRESS_FILE_PATH ")\n"
	"  -O FILE      the options file (" OPTIONS_FILE_PATH ")\n"
	"  --check      report what is wrong with the files, and exit\n"
	"  -h, --help   show this text\n"
	"  --version    show the version\n";

/* Returns only if the daemon is to run. */
static void parse_arguments(int count, char **words)
{
	static const struct option long_options[] = {{"systemd", no_argument, NULL, 's'},
						     {"check", no_argument, NULL, 'c'},
						     {"help", no_argument, NULL, 'h'},
						     {"version", no_argument, NULL, 'v'},
						     {0}};
	bool check = false;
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
	}
	if (option == '?' || optind < count) {
		fputs(usage, stderr);
		exit(EXIT_USAGE);
	}
	if (check)
		exit(config_check(arguments.options_path, arguments.address_path));
	detaches &= !arguments.systemd;
}

/* The parent waits to learn how start-up went. Returns the pipe on which to say that it worked. */
static int detach(void)
{
	int ends[2];
	char byte;
	const pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();

	if (child < 0) {
		log_error("cannot detach: %s", strerror(errno));
		exit(EXIT_FAILURE);
	}
	close(ends[child ? 1 : 0]);
	if (child)
		_exit(read(ends[0], &byte, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
	setsid();
	return ends[1];
}

static void release_parent(int pipe)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fd != log_fd())
			dup2(null, fd);
	if (write(pipe, "", 1) != 1)
		log_info("the process that started the daemon has gone");
	close(pipe);
}

static void signal_ready(struct watch *watch, uint32_t events UNUSED)
{
	struct signalfd_siginfo signal;

	if (read(watch->fd, &signal, sizeof(signal)) != sizeof(signal))
		return;
	if (signal.ssi_signo == SIGCHLD)
		providers_reap();
	else if (signal.ssi_signo != SIGHUP)
		stopping = true;
	else if (!stopping)
		config_reload(NULL, NULL);
}

static int watch_signals(void)
{
	static struct watch watch = {.events = EPOLLIN, .ready = signal_ready};
	static const int handled[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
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

static int watch_everything(const struct inheritance *inheritance)
{
	AUTO_CLOSE int inboxes = inboxes_open(inheritance->inboxes);
	int error = MIN(inboxes, 0);

	if (error || (error = loop_open(&loop)) || (error = watch_signals()) ||
	    (error = stall_guard_start()) || (error = ipoib_watch()) ||
	    (error = layers_connect())) {
		log_error("cannot start: %s", strerror(-error));
		return error;
	}
	if (arguments.systemd)
		service_connect();
	/* The old file is let go only once the new one has its requests, should this start fail. */
	for (size_t i = 0; i < inheritance->connection_count; i++)
		inbox_keep(inheritance->connections[i]);
	inboxes_forget_inherited();
	service_store_inboxes(inboxes);
	adapters_watch();
	names_watch();
	kernel_listen(inheritance->netlink);
	return 0;
}

static int start(void)
{
	struct inheritance inheritance = {
		.listener = -1, .librdmacm_listener = -1, .netlink = -1, .inboxes = -1};
	int error;

	if (arguments.systemd)
		service_inherit(&inheritance);
	report_start();
	config_load();
	if ((error = lock_file_take()) || (error = privilege_prepare()) ||
	    (error = watch_everything(&inheritance)))
		return error;
	log_notice("ibacm " IBACM_VERSION " is starting");
	/* Workers are forked here, and give up everything before they run any code of their own. */
	if (!providers_discover(false)) {
		log_error("there is no provider to load; check provider_lib_path");
		return -ENOENT;
	}
	if ((error = listeners_open(&inheritance, admin_adopt, admin_adopt_observer)) ||
	    (error = privilege_drop()))
		return error;
	host_changed_now(HOST_EVERYTHING);
	turn_finish();
	for (size_t i = 0; i < inheritance.connection_count; i++)
		client_adopt_stored(inheritance.connections[i]);
	free(inheritance.connections);
	turn_finish();
	return 0;
}

/* Requests in flight get their errors as the workers go. */
static void stop(void)
{
	service_announce("STOPPING=1");
	providers_end();
	turn_finish();
	while (!providers_end())
		broker_turn();
	for (int i = 0; i < STORE_TRIES && !store_flush(); i++)
		poll(NULL, 0, STORE_PAUSE_MS);
	listeners_close();
	log_notice("stopped");
}

int main(int count, char **words)
{
	int parent = -1;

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
		parent = detach();
	if (start())
		return EXIT_FAILURE;
	while (!stopping && providers_are_settling())
		broker_turn();
	log_started();
	service_announce("READY=1");
	if (parent >= 0)
		release_parent(parent);
	while (!stopping)
		broker_turn();
	stop();
	return EXIT_SUCCESS;
}
