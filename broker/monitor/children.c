/* Starts and ends workers and the reader. Programs, users, arguments and descriptors are fixed. */
#include <cap-ng.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "broker/monitor/monitor.h"
#include "ipc/worker_start.h"

enum {
	FIRST_FD = STDERR_FILENO + 1,
};

struct child {
	int program;
	char *const *command;
	bool is_worker;
	int fds[WORKER_FD_END];
	int fd_count;
};

/* A pid stays here until it is reaped, so it cannot be another process's. */
static pid_t slots[MONITOR_SLOTS];

void report_failure(int events, const char *step, int error)
{
	struct monitor_event event = {.pid = getpid()};

	snprintf(event.failure, sizeof(event.failure), "cannot %s: %s", step, strerror(-error));
	message_send(events, &event, sizeof(event), NULL, 0);
}

static int out_of_the_way(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, WORKER_FD_END);
}

/* Everything else that the monitor holds is closed by exec. */
static bool arrange_descriptors(const struct child *child)
{
	const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	int moved[WORKER_FD_END];

	for (int fd = 0; fd < child->fd_count; fd++)
		moved[fd] = out_of_the_way(fd < FIRST_FD ? null : child->fds[fd]);
	for (int fd = 0; fd < child->fd_count; fd++)
		if (dup2(moved[fd], fd) < 0)
			return false;
	return true;
}

/* The bounding set is empty already, and no_new_privs is set. */
static bool become_worker(void)
{
	const uid_t uid = setup.worker_uid;
	const gid_t gid = setup.worker_gid;

	capng_clear(CAPNG_SELECT_BOTH);
	capng_setpid(0); /* an older libcap-ng would remember the monitor's */
	return !setgroups(0, NULL) && !setresgid(gid, gid, gid) && !setresuid(uid, uid, uid) &&
	       !capng_apply(CAPNG_SELECT_CAPS);
}

static _Noreturn void child_run(const struct child *child)
{
	static char *const no_environment[] = {NULL};
	const int events = out_of_the_way(setup_fds[SETUP_FD_EVENTS]);
	const int program = out_of_the_way(child->program);
	sigset_t none;

	setsid();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (!arrange_descriptors(child)) {
		report_failure(events, "arrange its descriptors", -errno);
	} else if (child->is_worker && !become_worker()) {
		report_failure(events, "change to the worker's user", -errno);
	} else {
		prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
		fexecve(program, child->command, child->is_worker ? no_environment : environ);
		report_failure(events, "run its program", -errno);
	}
	_exit(EXIT_FAILURE);
}

static int child_start(const struct child *child, struct call *call)
{
	uint32_t slot = 0;
	pid_t pid;

	while (slots[slot])
		if (++slot == MONITOR_SLOTS)
			return -EAGAIN;
	pid = fork();
	if (!pid)
		child_run(child);
	if (pid < 0)
		return -errno;
	call->reply.pid = slots[slot] = pid;
	call->reply.slot = slot;
	return 0;
}

int reader_start(const int fds[3], struct call *call)
{
	const struct child reader = {.program = setup_fds[SETUP_FD_READER_PROGRAM],
				     .command = reader_command,
				     .fds = {[READER_FD_FILE_LIST] = fds[0], fds[1], fds[2]},
				     .fd_count = READER_FD_SNAPSHOT + 1};

	return child_start(&reader, call);
}

/* Returns the worker's end, and puts the broker's in the reply. */
static int connect_worker(struct call *call)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	reply_with(call, ends[0]);
	return ends[1];
}

int start_worker(const struct monitor_number *provider, struct call *call)
{
	struct listed_file file;
	char *const command[] = {"ibacm-worker", file.path, NULL};
	struct child worker = {.program = setup_fds[SETUP_FD_WORKER_PROGRAM],
			       .command = command,
			       .is_worker = true,
			       .fd_count = WORKER_FD_END};
	int error = file_find((uint64_t)FILE_PROVIDERS + provider->value, &file);

	if (error)
		return error;
	worker.fds[WORKER_FD_EVENTS] = connect_worker(call);
	worker.fds[WORKER_FD_CALLS] = connect_worker(call);
	worker.fds[WORKER_FD_PROVIDER] = file_open_regular(file.path);
	worker.fds[WORKER_FD_OPTIONS] =
		or_errno(fcntl(in_force.worker_options, F_DUPFD_CLOEXEC, 0));
	for (int fd = FIRST_FD; fd < WORKER_FD_END; fd++)
		error = MIN(error, worker.fds[fd]);
	if (!error)
		error = child_start(&worker, call);
	if (!error)
		shm_reassign(call->reply.slot, file.shm_prefix);
	for (int fd = FIRST_FD; fd < WORKER_FD_END; fd++)
		close_fd(&worker.fds[fd]);
	return error;
}

void child_kill(pid_t pid)
{
	if (pid > 0)
		kill(pid, SIGKILL);
}

int end_child(const struct monitor_number *slot, struct call *call UNUSED)
{
	if (slot->value < MONITOR_SLOTS)
		child_kill(slots[slot->value]);
	return 0;
}

size_t children_kill(void)
{
	size_t count = 0;

	ARRAY_FOREACH(pid, slots, MONITOR_SLOTS) {
		child_kill(*pid);
		count += *pid != 0;
	}
	return count;
}

int children_reap(void)
{
	struct monitor_event event = {0};
	int error = 0;

	while ((event.pid = waitpid(-1, &event.status, WNOHANG)) > 0) {
		ARRAY_FOREACH(pid, slots, MONITOR_SLOTS)
			if (*pid == event.pid) {
				*pid = 0;
				shm_reassign((uint32_t)(pid - slots), "");
			}
		configuration_child_ended(event.pid, event.status);
		if (message_send(setup_fds[SETUP_FD_EVENTS], &event, sizeof(event), NULL, 0) < 0)
			error = -ENOBUFS;
	}
	return error;
}
