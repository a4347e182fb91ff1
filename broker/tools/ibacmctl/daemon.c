#include "broker/tools/ibacmctl/daemon.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "broker/tools/ibacmctl/output.h"
#include "ipc/lib/loop.h"

enum {
	BROKER_TIMEOUT_S = 10,
	/* The broker itself gives a restart 120 s, and its account of a failure is the better one.
	 */
	WORKER_TIMEOUT_S = 150,
	MAX_RECORDS = 1 << 20,
	NOBODY = 65534
};

unsigned daemon_timeout_s;
static bool was_root;
static struct sockaddr_un address = {AF_UNIX, ADMIN_SOCKET_PATH};

static unsigned timeout_of(uint32_t verb)
{
	const unsigned broker_s = daemon_timeout_s ? daemon_timeout_s : BROKER_TIMEOUT_S;

	switch (verb) {
	case ADMIN_AWAIT_EVENTS:
		return ADMIN_EVENT_WAIT_MS / 1000 + broker_s;
	case ADMIN_HEALTH:
		return ADMIN_PROBE_WAIT_MS / 1000 + broker_s;
	case ADMIN_STATUS:
	case ADMIN_CLIENTS:
	case ADMIN_CONFIG:
	case ADMIN_EVENTS:
	case ADMIN_LOG_LEVEL:
		return broker_s;
	default:
		return daemon_timeout_s ? daemon_timeout_s : WORKER_TIMEOUT_S;
	}
}

static _Noreturn void give_up(int error, unsigned timeout_s)
{
	const bool hung_up = error == -EPIPE || error == -ECONNRESET;
	const bool needs_root = !was_root && !strcmp(address.sun_path, ADMIN_SOCKET_PATH);

	if (error == -EACCES || error == -EPERM)
		output_exit(OUTCOME_NOT_PERMITTED, "permission denied on %s: %s", address.sun_path,
			    needs_root ? "only root may use this command; try sudo"
				       : "a security policy may be in the way");
	if (error == -ENOENT || error == -ECONNREFUSED)
		output_exit(OUTCOME_NOT_RUNNING,
			    "ibacm is not running (nothing listens on %s); try `systemctl start "
			    "ibacm`",
			    address.sun_path);
	if (error == -EAGAIN)
		output_exit(
			OUTCOME_TIMED_OUT,
			"ibacm did not answer within %u s, and may still carry out the command; "
			"see its log",
			timeout_s);
	if (error == -EPROTONOSUPPORT || error == -EBADMSG)
		output_exit(OUTCOME_FAILED, "the answer cannot be understood; if ibacm has just "
					    "been upgraded, restart it");
	if (hung_up)
		output_exit(OUTCOME_FAILED, "ibacm hung up before it had answered; see its log");
	output_exit(OUTCOME_FAILED, "%s: %s", address.sun_path, strerror(-error));
}

static void root_give_up(void)
{
	if (setgroups(0, NULL) || setresgid(NOBODY, NOBODY, NOBODY) ||
	    setresuid(NOBODY, NOBODY, NOBODY) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		output_exit(OUTCOME_FAILED,
			    "cannot give up root: %m; that takes CAP_SETUID and CAP_SETGID");
}

/* The broker goes by the user that connected. */
static int daemon_connect(enum admin_verb verb)
{
	/* connect() waits while the backlog is full, for as long as a send would. */
	const struct timeval limit = {.tv_sec = timeout_of(ADMIN_STATUS)};
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	int error = 0;

	was_root = !geteuid();
	if (verb == ADMIN_HEALTH && !was_root)
		COPY_TEXT(address.sun_path, STATUS_SOCKET_PATH);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)))
		error = -errno;
	if (was_root)
		root_give_up();
	if (error)
		give_up(error, timeout_of(ADMIN_STATUS));
	return fd;
}

static int receive_by(int fd, uint64_t deadline_ms, struct ipc_message *message)
{
	struct pollfd waiting = {.fd = fd, .events = POLLIN};
	const uint64_t now = now_ms();
	const int ready = poll(&waiting, 1, now < deadline_ms ? (int)(deadline_ms - now) : 0);
	int no_fd;

	if (ready <= 0)
		return ready ? -errno : -EAGAIN;
	return ipc_receive(waiting.fd, TO_ADMIN, message, &no_fd);
}

int daemon_ask(const struct admin_command *command, struct report *report)
{
	const unsigned timeout_s = timeout_of(command->verb);
	const uint64_t deadline_ms = now_ms() + timeout_s * 1000ULL;
	static int fd = -1;
	int error = 0;

	if (fd < 0)
		fd = daemon_connect(command->verb);
	if (strcmp(address.sun_path, STATUS_SOCKET_PATH) != 0)
		error = ipc_send(fd, IPC(ADMIN_COMMAND, command), -1);
	/* A broker that has hung up may have said why first. */
	if (error == -EPIPE || error == -ECONNRESET)
		error = 0;
	report->page = (struct ipc_cache_page){0};
	report->answer = (struct admin_answer){.status = ACM_STATUS_ENOTCONN};
	for (unsigned records = 0; !error; records++) {
		struct ipc_message message = {0};

		error = records < MAX_RECORDS ? receive_by(fd, deadline_ms, &message) : -EBADMSG;
		if (!error)
			error = report_add(report, &message);
		if (!error && message.header.type == IPC_ADMIN_DONE)
			break;
	}
	if (error || (report->done.error == EPERM && !was_root))
		give_up(error ? error : -EPERM, timeout_s);
	if (report->done.refuses_session)
		output_exit(OUTCOME_FAILED, "%s", report_failure(report));
	return -(int)report->done.error;
}

struct report daemon_report(enum admin_verb verb)
{
	struct report report = {0};

	if (daemon_ask(&(struct admin_command){.verb = verb}, &report))
		output_exit(OUTCOME_FAILED, "%s", report_failure(&report));
	return report;
}
