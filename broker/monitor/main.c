/*
 * ibacm-monitor: the one process of ibacm that stays root. It serves the requests in messages.h,
 * never waits for the broker, a worker or a file, and cleans up when the broker has gone. Its
 * environment is for the reader.
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "broker/monitor/kernel_replies.h"
#include "broker/monitor/monitor.h"

enum {
	EXIT_USAGE = 2,
	CHILD_EXIT_WAIT_MS = 2000, /* one can be stuck in a driver */
};

struct monitor_setup setup;
int setup_fds[SETUP_FD_COUNT];

static pid_t broker;
static int signals = -1;

static bool receive_setup(void)
{
	int fds[MONITOR_MAX_FDS];
	size_t count;

	if (message_receive(BROKER_SOCKET, &setup, sizeof(setup), fds, &count) != sizeof(setup) ||
	    count != SETUP_FD_COUNT)
		return false;
	memcpy(setup_fds, fds, sizeof(setup_fds));
	in_force = (struct configuration){fds[SETUP_FD_FILE_LIST], fds[SETUP_FD_WORKER_OPTIONS]};
	return true;
}

static int signals_watch(void)
{
	static const int handled[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
	sigset_t set;

	sigemptyset(&set);
	ARRAY_FOREACH(number, handled, ARRAY_SIZE(handled))
		sigaddset(&set, *number);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signals = or_errno(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
	return MIN(signals, 0);
}

static int signal_serve(void)
{
	struct signalfd_siginfo signal;

	if (read(signals, &signal, sizeof(signal)) != sizeof(signal) || signal.ssi_signo == SIGHUP)
		return 0;
	if (signal.ssi_signo == SIGCHLD)
		return children_reap();
	/* An orderly stop is the broker's to lead. Its pid is not reused while it is our parent. */
	if (getppid() == broker)
		kill(broker, SIGTERM);
	return 0;
}

static _Noreturn void finish(const char *step, int error)
{
	struct pollfd ended = {.fd = signals, .events = POLLIN};

	if (error != -EPIPE)
		report_failure(0, step, error);
	ARRAY_FOREACH(name, setup.run_names, MONITOR_MAX_RUN_NAMES)
		if (**name)
			unlink(*name);
	/* The next daemon gets the lock only when the workers have let go of their ports. */
	while (children_kill() && poll(&ended, 1, CHILD_EXIT_WAIT_MS) > 0)
		signal_serve();
	close(setup_fds[SETUP_FD_LOCK]);
	_exit(error == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void require(int error, const char *step)
{
	if (error < 0)
		finish(step, error);
}

int main(void)
{
	struct monitor_reply ready = {0};

	if (!receive_setup()) {
		fputs("ibacm-monitor: only ibacm(8) can start this program\n", stderr);
		return EXIT_USAGE;
	}
	broker = getppid();
	/* Started from a descriptor, the process may be named after its number. */
	prctl(PR_SET_NAME, "ibacm-monitor", 0, 0, 0);
	setsid();
	require(or_errno(chdir("/")), "leave the working directory");
	require(signals_watch(), "watch for signals");
	require(capabilities_limit(&ready.capabilities), "drop capabilities without CAP_SETPCAP");
	require(filter_load(), "load the system call filter");
	require(kernel_replies_start(setup_fds[SETUP_FD_KERNEL_REPLIES]), "start a thread");
	require((int)message_send(BROKER_SOCKET, &ready, sizeof(ready), NULL, 0), "answer ibacm");
	for (;;) {
		struct pollfd watched[] = {{signals, POLLIN, 0}, {BROKER_SOCKET, POLLIN, 0}};

		poll(watched, ARRAY_SIZE(watched), -1);
		if (watched[0].revents)
			require(signal_serve(), "tell ibacm that a child has ended");
		if (watched[1].revents)
			require(request_serve(), "serve a request");
	}
}
