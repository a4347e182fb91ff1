/* Log lines leave at once, from the thread that wrote them, so that a crash loses none. */
#include "worker/base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>

#include <util/key.h>
#include <util/rate_limit.h>

#include "worker/base/worker.h"

static atomic_int log_level;
static atomic_ulong lines_dropped;

void log_set_level(int level)
{
	log_level = level;
}

/* Keeps a flood from taking the broker's time, or the socket's room, away from answers. */
static bool log_has_room(void)
{
	static const struct rate rate = {LOG_LINES_PER_SECOND, 1000, LOG_LINES_PER_SECOND};
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct rate_limit limit;
	bool has_room;

	pthread_mutex_lock(&lock);
	has_room = rate_limit_allows(&limit, rate, now_ms());
	pthread_mutex_unlock(&lock);
	return has_room;
}

void acm_write(int level, const char *format, ...)
{
	const int saved_errno = errno;
	va_list arguments;
	unsigned long dropped;
	size_t length;

	if (level > log_level)
		return;
	if (!log_has_room()) {
		lines_dropped++;
		return;
	}
	IPC_BODY(LOG, line);
	line.level = (uint32_t)MAX(level, 0);
	va_start(arguments, format);
	vsnprintf(line.text, sizeof(line.text), format, arguments);
	va_end(arguments);
	length = strlen(line.text);
	while (length && (line.text[length - 1] == '\n' || line.text[length - 1] == ' '))
		line.text[--length] = '\0';
	dropped = atomic_exchange(&lines_dropped, 0);
	if (dropped)
		snprintf(line.text + length, sizeof(line.text) - length,
			 " (%lu log lines were dropped before this one)", dropped);
	broker_send(IPC(LOG, &line));
	errno = saved_errno;
}

static void format_path(char *name, size_t size, const struct ibv_path_record *path)
{
	char source[INET6_ADDRSTRLEN], destination[INET6_ADDRSTRLEN];

	if (path->dlid)
		snprintf(name, size, "LID %d to LID %d", be16toh(path->slid), be16toh(path->dlid));
	else
		snprintf(name, size, "%s to %s",
			 inet_ntop(AF_INET6, &path->sgid, source, sizeof(source)),
			 inet_ntop(AF_INET6, &path->dgid, destination, sizeof(destination)));
}

void acm_format_name(int level, char *name, size_t name_size, uint8_t addr_type,
		     const uint8_t *addr, size_t addr_size)
{
	struct acm_key key = {.type = addr_type};
	union acm_ep_info info = {0};
	char text[KEY_TEXT_SIZE];

	if (level > log_level)
		return;
	if (addr)
		memcpy(&info, addr, MIN(addr_size, sizeof(info)));
	memcpy(key.bytes, &info, key_length(addr_type, info.addr));
	if (addr_type == ACM_EP_INFO_PATH)
		format_path(name, name_size, &info.path);
	else
		snprintf(name, name_size, "%s", key_format(&key, text));
}
