/*
 * A version 1 provider that does what the destination's name says. It answers with LID 1000, plus
 * the errno if the order was one of acts.h and failed.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "acts.h"
#include "ipc/message.h"
#include "simple.h"

enum {
	FLOOD = 200000
};

static void send_raw(int socket, const void *bytes, size_t size, unsigned fd_count)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(200 * sizeof(int))];
	} control = {.header = {CMSG_LEN(fd_count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
	struct iovec whole = {(void *)bytes, size};
	struct msghdr packet = {.msg_iov = &whole, .msg_iovlen = 1};

	/* The space is zero, so each descriptor is standard input. */
	if (fd_count) {
		packet.msg_control = &control;
		packet.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	sendmsg(socket, &packet, MSG_NOSIGNAL);
}

#define SEND(socket, kind, fd_count, ...)                                                         \
	send_raw(socket, &(struct ipc_message){{IPC_VERSION, IPC_##kind}, .kind = {__VA_ARGS__}}, \
		 sizeof(struct ipc_header) + sizeof(ipc_body_##kind), fd_count)
#define ON(name, action)            \
	if (!strcmp(order, name)) { \
		action;             \
		return true;        \
	}

static void hang(void)
{
	for (;;)
		pause();
}

static bool break_protocol(const char *order, uint64_t id)
{
	static const struct ipc_header unknown = {IPC_VERSION, 9999}, future = {99, IPC_PONG},
				       bare = {IPC_VERSION, IPC_ANSWER};
	static char huge[60000];
	const int events = WORKER_FD_EVENTS, calls = WORKER_FD_CALLS;
	const uint64_t foreign = UINT64_C(1) << 40;

	ON("ipc-empty", send_raw(events, huge, 0, 0); hang())
	ON("ipc-short", send_raw(events, &bare, 3, 0))
	ON("ipc-no-body", send_raw(events, &bare, sizeof(bare), 0))
	ON("ipc-huge", memcpy(huge, &bare, sizeof(bare)); send_raw(events, huge, sizeof(huge), 0))
	ON("ipc-type", send_raw(events, &unknown, sizeof(unknown), 0))
	ON("ipc-version", send_raw(events, &future, sizeof(future), 0))
	ON("ipc-direction", SEND(events, PING, 0, 0))
	ON("ipc-admin", SEND(events, ADMIN_COMMAND, 0, 0))
	ON("ipc-rename", SEND(events, HELLO, 0, .name = "steady"))
	ON("ipc-wrong-socket", SEND(calls, PONG, 0, 0))
	ON("ipc-one-fd", SEND(events, LOG, 1, .text = "with a descriptor"))
	ON("ipc-many-fds", SEND(events, LOG, 200, .text = "with descriptors"))
	ON("ipc-call-fds", SEND(calls, SET_QKEY, 200, 0))
	ON("ipc-call-no-fd", SEND(calls, SET_QKEY, 0, 0))
	ON("ipc-future-answer", SEND(events, ANSWER, 0, .id = id + foreign, .path.dlid = 1))
	ON("ipc-done", SEND(events, DONE, 0, .id = foreign))
	ON("ipc-endpoint", SEND(events, REVOKE, 0, .endpoint = foreign))
	ON("ipc-page", SEND(events, CACHE_PAGE, 0, .count = 1000))
	ON("ipc-close", close(events); hang())
	return false;
}

static void *respond_from_thread(void *id)
{
	respond_with_lid((uintptr_t)id, PUPPET_LID);
	return NULL;
}

static void respond_later(uint64_t id)
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, respond_from_thread, (void *)(uintptr_t)id))
		pthread_detach(thread);
}

/* These leave the request unanswered, or answer it in their own way. */
static bool misbehave(const char *order, uint64_t id)
{
	ON("crash", acm_write(0, "about to crash\n"); raise(SIGSEGV))
	ON("exit", _exit(0))
	ON("hang", hang())
	ON("stray-pages", respond_with_lid(id, PUPPET_LID);
	   for (;; usleep(1000)) SEND(WORKER_FD_EVENTS, CACHE_PAGE, 0, 0))
	ON("ignore", (void)0)
	ON("thread", respond_later(id))
	ON("twice", respond_with_lid(id, PUPPET_LID); respond_with_lid(id, PUPPET_LID + 1))
	ON("stranger", respond_with_lid(id + 1000, 1); respond_with_lid(id, PUPPET_LID))
	return false;
}

/* Logs the first line of a file, as a provider built for a root daemon would read it. */
static int show(const char *path)
{
	FILE *file = fopen(path, "r");
	char line[200];

	if (!file)
		return errno;
	acm_write(0, "first line: %s", fgets(line, sizeof(line), file) ? line : "");
	fclose(file);
	return 0;
}

static int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 4096; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

/* The errno with which the broker refused a call, or 0. */
static int call_result(void)
{
	struct ipc_message result = {0};

	recv(WORKER_FD_CALLS, &result, sizeof(result), 0);
	return (int)result.RESULT.error;
}

static bool call_broker(const char *order)
{
	ON("call-device", SEND(WORKER_FD_CALLS, OPEN_UVERBS, 0, UINT32_MAX))
	ON("call-port", SEND(WORKER_FD_CALLS, OPEN_UMAD, 0, UINT32_MAX))
	ON("call-file", SEND(WORKER_FD_CALLS, OPEN_DATA_FILE, 0, DATA_FILE_HOSTS))
	ON("call-qkey", dup2(WORKER_FD_OPTIONS, 0); SEND(WORKER_FD_CALLS, SET_QKEY, 1, 0))
	return false;
}

static int perform(const char *order)
{
	if (call_broker(order))
		return call_result();
	if (!strncmp(order, "show ", 5))
		return show(order + 5);
	if (!strcmp(order, "options"))
		return show(acm_get_opts_file());
	if (!strcmp(order, "descriptors"))
		return count_descriptors();
	if (!strcmp(order, "environment"))
		return environ && environ[0];
	if (!strcmp(order, "escape"))
		acm_write(0, "before\033[2J\nforged line\n");
	for (int i = 0; i < FLOOD && !strcmp(order, "flood"); i++)
		acm_write(0, "flood %d\n", i);
	return MAX(act_try(order), 0);
}

static int resolve(UNUSED void *address, struct acm_msg *msg, uint64_t id)
{
	char order[ORDER_SIZE];

	read_order(msg, order);
	if (misbehave(order, id) || break_protocol(order, id))
		return 0;
	return respond_with_lid(id, (uint16_t)(PUPPET_LID + perform(order)));
}

DEFINE_PROVIDER(.name = "puppet", .resolve = resolve, .query = resolve)
