#include "broker/clients/stall_guard.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <time.h>

#include "ipc/lib/loop.h"

enum {
	SLOW_TICK_NS = 50 * 1000 * 1000,
	FAST_TICK_NS = 200 * 1000,
	WARY_MS = 60000, /* how long reads tick fast after any client has attached something */
};

static timer_t ticker;
static bool is_started;
static uint64_t wary_until_ms;
static volatile sig_atomic_t is_ticking, is_inside, was_used;

static void tick_every(long period_ns)
{
	const struct itimerspec period = {{0, period_ns}, {0, period_ns}};

	is_ticking = period_ns != 0;
	if (is_started)
		timer_settime(ticker, 0, &period, NULL);
}

/* Its arrival is what ends a wait. It also stops the timer once clients have gone quiet. */
static void on_tick(int signal UNUSED)
{
	if (!is_inside && !was_used)
		tick_every(0);
	was_used = false;
}

int stall_guard_start(void)
{
	const struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, SIGRTMIN);
	if (sigaction(SIGRTMIN, &action, NULL) || sigprocmask(SIG_UNBLOCK, &only, NULL) ||
	    timer_create(CLOCK_MONOTONIC, &event, &ticker))
		return -errno;
	is_started = true;
	return 0;
}

static void enter(bool is_wary)
{
	is_inside = was_used = true;
	if (is_wary || !is_ticking)
		tick_every(is_wary ? FAST_TICK_NS : SLOW_TICK_NS);
}

static void leave(bool is_wary)
{
	if (is_wary)
		tick_every(SLOW_TICK_NS);
	is_inside = false;
}

bool stall_guard_is_needed(int fd)
{
	int allowed = 1;
	socklen_t size = sizeof(allowed);

	getsockopt(fd, SOL_SOCKET, SO_PASSRIGHTS, &allowed, &size);
	return allowed;
}

bool stall_guard_is_wary(void)
{
	return wary_until_ms && now_ms() < wary_until_ms;
}

ssize_t guarded_receive(int fd, void *buffer, size_t size)
{
	const bool is_wary = stall_guard_is_wary();
	struct iovec room = {buffer, size};
	struct msghdr message = {.msg_iov = &room, .msg_iovlen = 1};
	ssize_t result;

	enter(is_wary);
	result = recvmsg(fd, &message, MSG_DONTWAIT);
	if (result < 0)
		result = -errno;
	leave(is_wary);
	if (message.msg_flags & MSG_CTRUNC)
		wary_until_ms = now_ms() + WARY_MS;
	return result;
}

void guarded_close(int fd, bool is_drained)
{
	enter(!is_drained);
	close(fd);
	leave(!is_drained);
}
