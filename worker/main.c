/* ibacm-worker: enters its sandbox, loads one provider, and serves the broker until that leaves. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "build-config.h"
#include "worker/api/dispatch.h"
#include "worker/api/loader.h"
#include "worker/base/log.h"
#include "worker/base/outbox.h"
#include "worker/preload/files.h"
#include "worker/sa/sa_service.h"
#include "worker/sandbox/sandbox.h"

enum {
	EXIT_USAGE = 2
};

static const char usage[] = "Usage: ibacm-worker PROVIDER\n"
			    "Runs one provider in a sandbox. Only ibacm(8) can start it.\n"
			    "To restart a provider, use `ibacmctl restart NAME`.\n";

static bool adopt_socket(int fd)
{
	socklen_t size = sizeof(int);
	int type;

	return !getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) && type == SOCK_SEQPACKET &&
	       !fcntl(fd, F_SETFL, 0);
}

/* One message to a turn: the socket blocks, and the SA's replies get their turns in between. */
static void broker_ready(struct watch *watch, uint32_t events UNUSED)
{
	struct ipc_message message;
	int fd;
	const int error = ipc_receive(watch->fd, TO_WORKER, &message, &fd);

	if (error == -EPIPE)
		_exit(EXIT_SUCCESS);
	if (error == -EPROTONOSUPPORT)
		worker_fail("the broker is of another version than the worker; restart ibacm");
	if (error)
		worker_fail("cannot read the broker's message: %s", strerror(-error));
	dispatch(&message);
}

static void require(int error, const char *step)
{
	if (error)
		worker_fail("cannot %s: %s", step, strerror(-error));
}

static void say_hello(uint32_t layers)
{
	IPC_BODY(HELLO, hello);
	COPY_TEXT(hello.name, worker.provider.name);
	hello.layers = layers;
	hello.wants_reports = worker.ext.sa_report != NULL;
	hello.wants_neighbours = worker.ext.neighbour != NULL;
	hello.has_cache_calls = worker.ext.cache_list && worker.ext.cache_flush;
	hello.resolves_paths = worker.ext.resolve_path != NULL;
	hello.reloads_files = worker.ext.reload_files != NULL;
	broker_send(IPC(HELLO, &hello));
}

static _Noreturn void serve(const char *path)
{
	static struct watch broker = {WORKER_FD_EVENTS, EPOLLIN, broker_ready};
	struct provider_grants grants;
	const char *location;
	uint32_t layers;

	sandbox_check_start();
	/* Started from a descriptor, the process may be named after its number. */
	prctl(PR_SET_NAME, "ibacm-worker", 0, 0, 0);
	signal(SIGPIPE, SIG_IGN);
	require(files_read_options(), "read the options");
	log_set_level((int)worker.options.log_level);
	location = provider_locate(path);
	grants = grantees_find(&worker.options.grantees, path);
	layers = sandbox_enter(location, &grants);

	require(loop_open(&worker.loop), "open the event loop");
	require(outbox_open(), "open the outbox");
	require(loop_add(&worker.loop, &broker), "watch the broker's socket");
	provider_load(location, path);
	require(sa_service_start(), "start the SA queue");
	say_hello(layers);
	for (;;)
		loop_turn(&worker.loop);
}

int main(int argc, char **argv)
{
	if (argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")))
		return fputs(usage, stdout) < 0;
	if (argc == 2 && !strcmp(argv[1], "--version"))
		return puts("ibacm-worker " IBACM_VERSION) < 0;
	if (argc != 2 || !adopt_socket(WORKER_FD_EVENTS) || !adopt_socket(WORKER_FD_CALLS)) {
		fprintf(stderr, "ibacm-worker: this program is not for running by hand.\n%s",
			usage);
		return EXIT_USAGE;
	}
	serve(argv[1]);
}
