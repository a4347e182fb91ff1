#undef _FORTIFY_SOURCE /* which would define open() itself */

#include "broker/host/uverbs_files.h"

#include <fcntl.h>
#include <stdarg.h>

#include "broker/base/broker.h"
#include "broker/base/monitor_link.h"
#include "broker/host/host.h"

struct node {
	TAILQ_ENTRY(node) link;
	uint32_t number;
	struct monitor_call call;
	int file; /* a descriptor, or why there is none */
	bool is_wanted;
};

static TAILQ_HEAD(, node) nodes = TAILQ_HEAD_INITIALIZER(nodes);

uint32_t uverbs_node_number(const char *path)
{
	const size_t length = strlen(UVERBS_NODE_PREFIX);

	return strncmp(path, UVERBS_NODE_PREFIX, length)
		       ? UINT32_MAX
		       : (uint32_t)strtoul(path + length, NULL, 10);
}

static struct node *node_find(uint32_t number)
{
	struct node *node;

	TAILQ_FOREACH(node, &nodes, link)
		if (node->number == number)
			break;
	return node;
}

/* The same error again is no news, and is left to the retries of the whole host. */
static void file_arrived(struct monitor_call *call, struct monitor_result *result)
{
	struct node *node = CONTAINER_OF(call, struct node, call);
	const int before = node->file;

	node->file = result->error ? result->error : take_fd(&result->fds[0]);
	if (node->file != before)
		host_changed_now(HOST_ADAPTER_LIST);
}

int uverbs_file_fetch(const char *path)
{
	const struct monitor_request request = {.type = MONITOR_OPEN_UVERBS,
						.number = uverbs_node_number(path)};
	struct node *node = node_find(request.number);

	if (!node) {
		node = must(malloc(sizeof(*node)));
		*node = (struct node){.number = request.number,
				      .call.finished = file_arrived,
				      .file = -EINPROGRESS};
		TAILQ_INSERT_TAIL(&nodes, node, link);
	}
	node->is_wanted = node->file < 0;
	if (node->is_wanted && !node->call.is_open)
		monitor_ask(&node->call, &request, -1);
	return MIN(node->file, 0);
}

void uverbs_file_fail(const char *path, int error)
{
	struct node *node = node_find(uverbs_node_number(path));

	close_fd(&node->file);
	node->file = error;
	node->is_wanted = true;
}

void uverbs_files_release(void)
{
	QUEUE_FOREACH_SAFE(node, &nodes, link) {
		if (node->is_wanted) {
			node->is_wanted = false;
			continue;
		}
		monitor_cancel(&node->call);
		close_fd(&node->file);
		TAILQ_REMOVE(&nodes, node, link);
		free(node);
	}
}

bool uverbs_files_are_awaited(void)
{
	const struct node *node;

	TAILQ_FOREACH(node, &nodes, link)
		if (node->file == -EINPROGRESS)
			return true;
	return false;
}

/*
 * libibverbs opens an adapter's node itself, which the confined broker may not, so this takes the
 * place of libc's open(). It is named by label, since the headers may rename the real functions.
 */
int broker_open(const char *path, int flags, ...) __asm__("open");
#define ALSO_NAMED(symbol) __asm__(symbol) __attribute__((alias("open")))
int broker_open64(const char *path, int flags, ...) ALSO_NAMED("open64");
int broker_open_2(const char *path, int flags, ...) ALSO_NAMED("__open_2");
int broker_open64_2(const char *path, int flags, ...) ALSO_NAMED("__open64_2");

int broker_open(const char *path, int flags, ...)
{
	struct node *node = node_find(uverbs_node_number(path));
	va_list arguments;
	mode_t mode;

	if (node && node->file >= 0)
		return take_fd(&node->file);
	va_start(arguments, flags);
	mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	return openat(AT_FDCWD, path, flags, mode);
}
