/*
 * Starts and ends workers, the reader and errands. Programs, users, arguments and descriptors are
 * fixed. Whatever a file system or a worker could hold up is done after the fork, where it holds up
 * only that child.
 */
#include <cap-ng.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "broker/monitor/monitor.h"
#include "ipc/worker_start.h"

enum {
	FIRST_FD = STDERR_FILENO + 1
};

struct child children[MAX_CHILDREN];
static pid_t monitor;

/* A change of user undoes this, and the monitor may have died just before it. */
static void die_with_monitor(void)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) || getppid() != monitor)
		_exit(ESRCH);
}

/* Returns in both processes, and sets `*child` in the monitor alone. */
static int child_fork(struct call *call, struct child **child)
{
	struct child *slot = children;
	int gate[2];
	pid_t pid;
	char none;

	while (slot->pid)
		if (++slot == children + MAX_CHILDREN)
			return -EAGAIN;
	if (pipe(gate))
		return -errno;
	monitor = getpid();
	pid = or_errno(fork());
	/* The last close of a uverbs file frees all that a worker made, so that is the child's. */
	close_fd(pid ? &call->given_fd : &setup_fds[SETUP_FD_LOCK]);
	close(gate[1]);
	if (!pid && read(gate[0], &none, 1) <= 0)
		die_with_monitor();
	close(gate[0]);
	if (pid > 0) {
		*slot = (struct child){.pid = pid, .id = call->request.id};
		call->reply.pid = pid;
		*child = slot;
	}
	return MIN(pid, 0);
}

int errand_start(struct call *call, int (*job)(struct call *call))
{
	struct child *child = NULL;
	const int error = child_fork(call, &child);

	if (!error && !child)
		_exit(-job(call));
	return error;
}

static void child_require(const struct call *call, int result, const char *step)
{
	if (result < 0) {
		report_failure(call->request.id, step, result);
		_exit(EXIT_FAILURE);
	}
}

static int out_of_the_way(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, WORKER_FD_END);
}

/* `fds` become those from FIRST_FD on. All else that the monitor holds is closed by exec. */
static _Noreturn void child_exec(const struct call *call, int program, char *const *command,
				 char *const *environment, const int *fds, int count)
{
	const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	const int broker = out_of_the_way(BROKER_SOCKET);
	int moved[WORKER_FD_END], error = 0;
	sigset_t none;

	setsid();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	program = out_of_the_way(program);
	for (int fd = 0; fd < FIRST_FD + count; fd++)
		moved[fd] = out_of_the_way(fd < FIRST_FD ? null : fds[fd - FIRST_FD]);
	for (int fd = 0; fd < FIRST_FD + count && error >= 0; fd++)
		error = or_errno(dup2(moved[fd], fd));
	if (error >= 0)
		error = or_errno(fexecve(program, command, environment));
	dup2(broker, BROKER_SOCKET);
	report_failure(call->request.id, "run its program", error);
	_exit(EXIT_FAILURE);
}

int reader_start(struct call *call, const int fds[3])
{
	static char *const command[] = {"ibacm-reader", NULL};
	struct child *child = NULL;
	const int error = child_fork(call, &child);

	if (!error && !child)
		child_exec(call, setup_fds[SETUP_FD_READER_PROGRAM], command, environ, fds, 3);
	return error;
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

static _Noreturn void worker_exec(const struct call *call, char *path, int fds[WORKER_FD_END])
{
	static char *const no_environment[] = {NULL};
	char *const command[] = {"ibacm-worker", path, NULL};

	fds[WORKER_FD_OPTIONS] = in_force.worker_options;
	fds[WORKER_FD_PROVIDER] = file_open_regular(path);
	child_require(call, fds[WORKER_FD_PROVIDER], "open its file");
	child_require(call, become_worker() ? 0 : -EPERM, "change to the worker's user");
	die_with_monitor();
	child_exec(call, setup_fds[SETUP_FD_WORKER_PROGRAM], command, no_environment,
		   fds + FIRST_FD, WORKER_FD_END - FIRST_FD);
}

/* Returns the other end. */
static int connect_worker(int *workers_end)
{
	int ends[2] = {-1, -1};
	const int error = or_errno(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));

	*workers_end = ends[1];
	return error ? error : ends[0];
}

int start_worker(struct call *call)
{
	AUTO_CLOSE int events = -1, calls = -1, incoming = -1;
	AUTO_CLOSE int files = connect_worker(&incoming);
	struct listed_file file;
	struct child *worker = NULL;
	int error = file_find(&in_force, (uint64_t)FILE_PROVIDERS + call->request.number, &file);

	if (error || (error = MIN(files, 0)) || (error = or_errno(shutdown(files, SHUT_RD))) ||
	    (error = give_to_broker(call, connect_worker(&events))) ||
	    (error = give_to_broker(call, connect_worker(&calls))) ||
	    (error = child_fork(call, &worker)))
		return error;
	if (!worker)
		worker_exec(call, file.path,
			    (int[WORKER_FD_END]){[WORKER_FD_EVENTS] = events,
						 [WORKER_FD_CALLS] = calls,
						 [WORKER_FD_FILES] = incoming});
	worker->is_worker = true;
	worker->files = take_fd(&files);
	worker->grants = file.grants;
	worker->may_have_qkey = file.may_have_qkey;
	shm_inherit(worker);
	return 0;
}

struct child *worker_find(uint32_t id)
{
	ARRAY_FOREACH(child, children, MAX_CHILDREN)
		if (id && child->is_worker && child->id == id)
			return child;
	return NULL;
}

int end_child(struct call *call)
{
	ARRAY_FOREACH(child, children, MAX_CHILDREN)
		if (child->pid && child->id == call->request.number)
			kill(child->pid, SIGKILL);
	return 0;
}

size_t children_kill(void)
{
	size_t count = 0;

	ARRAY_FOREACH(child, children, MAX_CHILDREN)
		count += child->pid && !kill(child->pid, SIGKILL);
	return count;
}

int children_reap(void)
{
	struct monitor_reply ended = {.kind = MONITOR_CHILD_ENDED};
	int error = 0;

	for (pid_t pid; (pid = waitpid(-1, &ended.status, WNOHANG)) > 0;) {
		configuration_child_ended(pid, ended.status);
		ARRAY_FOREACH(child, children, MAX_CHILDREN) {
			if (child->pid != pid)
				continue;
			if (child->is_worker) {
				close(child->files);
				shm_remove(child);
			}
			ended.id = child->id;
			*child = (struct child){0};
			if (message_send(BROKER_SOCKET, &ended, sizeof(ended), NULL, 0) < 0)
				error = -ENOBUFS;
		}
	}
	return error;
}
