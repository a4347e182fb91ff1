#include "broker/monitor_link.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "broker/broker.h"
#include "broker/config.h"
#include "broker/confinement.h"
#include "broker/installation.h"
#include "broker/reader.h"
#include "ipc/admin_messages.h"
#include "ipc/paths.h"

enum {
	/* The monitor waits for nothing but the kernel, where a driver can take seconds. */
	REPLY_WAIT_MS = 20000,
	STOP_WAIT_MS = 5000,
};

static void events_ready(struct watch *watch, uint32_t events);

static struct monitor_start hooks;
static struct confinement confinement;
static struct watch event_watch = {-1, EPOLLIN, events_ready};
static int requests = -1;
static bool has_said_why;

const struct confinement *monitor_confinement(void)
{
	return &confinement;
}

bool monitor_is_running(void)
{
	return requests >= 0;
}

static bool wait_for(int fd, short events, uint64_t deadline_ms)
{
	struct pollfd watched = {fd, events, 0};
	int ready;

	do {
		const uint64_t now = now_ms();

		ready = poll(&watched, 1, deadline_ms > now ? (int)(deadline_ms - now) : 0);
	} while (ready < 0 && errno == EINTR);
	return ready > 0;
}

/* Returns false at the end of the file. */
static bool events_read(void)
{
	struct monitor_event event;
	ssize_t size;

	while ((size = recv(event_watch.fd, &event, sizeof(event), MSG_DONTWAIT)) ==
	       sizeof(event)) {
		if (event.pid != (pid_t)confinement.pid) {
			hooks.child_ended(event.pid, event.status, event.failure);
			continue;
		}
		log_error("ibacm-monitor: %s", event.failure);
		has_said_why = true;
	}
	return size < 0 && errno == EAGAIN;
}

/* Returns its status. Its socket closes a moment before it can be reaped. */
static int monitor_reap(void)
{
	int status = 0;

	loop_remove(&loop, &event_watch);
	close_fd(&event_watch.fd);
	waitpid((pid_t)confinement.pid, &status, 0);
	return status;
}

static void events_ready(struct watch *watch UNUSED, uint32_t events UNUSED)
{
	int status;

	if (events_read())
		return;
	close_fd(&requests);
	status = monitor_reap();
	if (WIFSIGNALED(status))
		log_error("ibacm-monitor was killed by signal %d (%s)", WTERMSIG(status),
			  strsignal(WTERMSIG(status)));
	else if (!has_said_why)
		log_error("ibacm-monitor exited with status %d", WEXITSTATUS(status));
	hooks.lost();
}

static void declare_lost(struct timer *timer UNUSED)
{
	hooks.lost();
}

/* Callers are in the middle of something, so they get an error and the rest follows later. */
static int give_up(void)
{
	static struct timer later = {.expired = declare_lost};

	log_error("ibacm-monitor has not answered for %d s", REPLY_WAIT_MS / 1000);
	has_said_why = true;
	close_fd(&requests);
	timer_start(&loop, &later, 0);
	return -ETIMEDOUT;
}

int monitor_send(const struct monitor_request *request, int fd)
{
	ssize_t sent;

	if (!monitor_is_running())
		return -EPIPE;
	while ((sent = message_send(requests, request, sizeof(*request), &fd, fd >= 0)) == -EAGAIN)
		if (!wait_for(requests, POLLOUT, now_ms() + REPLY_WAIT_MS))
			return give_up();
	return (int)MIN(sent, 0);
}

int monitor_await(struct monitor_reply *reply, int *fds, size_t fd_count)
{
	int received[MONITOR_MAX_FDS];
	size_t count;

	if (!wait_for(requests, POLLIN, now_ms() + REPLY_WAIT_MS))
		return give_up();
	if (message_receive(requests, reply, sizeof(*reply), received, &count) != sizeof(*reply))
		return -EPIPE;
	/* The kernel drops those for which we have no room. */
	if (!reply->error && count != fd_count)
		reply->error = -EMFILE;
	for (size_t i = 0; i < count; i++)
		if (reply->error)
			close(received[i]);
		else
			fds[i] = received[i];
	return reply->error;
}

static void list_run_names(struct monitor_setup *setup, bool owns_client_sockets)
{
	static const char *const always[] = {TCP_PORT_LINK, TCP_PORT_PATH, ADMIN_SOCKET_PATH,
					     STATUS_SOCKET_PATH, LIBRDMACM_SOCKET_PATH};
	size_t count = 0;

	ARRAY_FOREACH(name, always, ARRAY_SIZE(always))
		copy_text(setup->run_names[count++], sizeof(*setup->run_names), *name);
	if (owns_client_sockets)
		COPY_TEXT(setup->run_names[count], UNIX_SOCKET_PATH);
}

/* Programs go by descriptor, so that an upgrade cannot pair processes of two versions. */
static int send_setup(int events)
{
	AUTO_CLOSE int worker = installation_open_program("ibacm-worker");
	AUTO_CLOSE int self = open("/proc/self/exe", O_PATH | O_CLOEXEC);
	AUTO_CLOSE int files = memfd_create("ibacm-files", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	AUTO_CLOSE int options = memfd_create("ibacm_opts.cfg", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	const int fds[SETUP_FD_COUNT] = {[SETUP_FD_KERNEL_REPLIES] = hooks.kernel_replies,
					 [SETUP_FD_EVENTS] = events,
					 [SETUP_FD_LOCK] = hooks.lock,
					 [SETUP_FD_WORKER_PROGRAM] = worker,
					 [SETUP_FD_READER_PROGRAM] = self,
					 [SETUP_FD_FILE_LIST] = files,
					 [SETUP_FD_WORKER_OPTIONS] = options};
	struct monitor_setup setup = {.worker_uid = worker_uid(), .worker_gid = worker_gid()};
	const int error = worker < 0 ? worker : reader_write_for_monitor(&config, files, options);

	if (error)
		return error;
	setup.has_private_files = reader_has_private_files(files);
	list_run_names(&setup, hooks.owns_client_sockets);
	return (int)MIN(message_send(requests, &setup, sizeof(setup), fds, SETUP_FD_COUNT), 0);
}

static _Noreturn void become_monitor(int program, int socket)
{
	const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	const int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);

	dup2(socket, STDIN_FILENO);
	for (int fd = STDOUT_FILENO; !hooks.keeps_output && fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	hooks.arguments[0] = "ibacm-monitor";
	fexecve(program, hooks.arguments, environ);
	dprintf(errors, "ibacm: cannot run ibacm-monitor: %s\n", strerror(errno));
	_exit(EXIT_FAILURE);
}

/* Returns the monitor's end. */
static int connect_monitor(int *own_end)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	*own_end = ends[0];
	return ends[1];
}

static int spawn(void)
{
	AUTO_CLOSE int program = installation_open_program("ibacm-monitor");
	AUTO_CLOSE int socket = connect_monitor(&requests);
	AUTO_CLOSE int events = connect_monitor(&event_watch.fd);
	int error = MIN(program, MIN(socket, events));
	pid_t pid;

	if (error < 0 || (error = reader_prepare()) || (error = send_setup(events)))
		return error;
	pid = fork();
	if (!pid)
		become_monitor(program, socket);
	if (pid < 0)
		return -errno;
	confinement.pid = (uint32_t)pid;
	return 0;
}

int monitor_start(const struct monitor_start *start)
{
	struct monitor_reply ready;
	int error;

	hooks = *start;
	if ((error = spawn()) || (error = monitor_await(&ready, NULL, 0)) ||
	    (error = loop_add(&loop, &event_watch))) {
		monitor_stop();
		if (!has_said_why)
			log_error("cannot start ibacm-monitor: %s", strerror(-error));
		return error;
	}
	confinement.layers = SANDBOX_NO_NEW_PRIVS | SANDBOX_SECCOMP;
	confinement.capabilities = ready.capabilities;
	return 0;
}

void monitor_stop(void)
{
	const uint64_t deadline = now_ms() + STOP_WAIT_MS;

	close_fd(&requests);
	while (confinement.pid && event_watch.fd >= 0 && wait_for(event_watch.fd, POLLIN, deadline))
		if (!events_read())
			monitor_reap();
}
