#include "worker/sandbox/grants.h"

#include <errno.h>
#include <fcntl.h>

#include <infiniband/umad.h>

#include "worker/base/worker.h"

/* The descriptor that a call brought, with the flags that open() would have given it. */
static int adopt(int fd, int flags)
{
	if (fd >= 0)
		fcntl(fd, F_SETFL, flags & O_NONBLOCK);
	return fd;
}

static bool read_attribute(const char *node, const char *attribute, char text[IPC_NAME_SIZE])
{
	char path[PATH_MAX];
	AUTO_CLOSE int fd = -1;

	snprintf(path, sizeof(path), "%s/%s/%s", IB_UMAD_ABI_DIR, node, attribute);
	fd = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	memset(text, 0, IPC_NAME_SIZE);
	if (fd < 0 || read(fd, text, IPC_NAME_SIZE - 1) <= 0)
		return false;
	text[strcspn(text, "\n")] = '\0';
	return true;
}

int umad_node_open(const char *path, int flags)
{
	static const char start[] = "/dev/infiniband/umad";
	char number[IPC_NAME_SIZE];

	IPC_BODY(OPEN_RAW_UMAD, call);
	if (strncmp(path, start, strlen(start)) ||
	    !read_attribute(basename(path), "ibdev", call.adapter) ||
	    !read_attribute(basename(path), "port", number))
		return -ESRCH;
	call.port = (uint8_t)strtoul(number, NULL, 10);
	return adopt(broker_open(IPC(OPEN_RAW_UMAD, &call), NULL), flags);
}

static bool copy_name(struct ipc_shared_memory *call, const char *name)
{
	name += strspn(name, "/");
	COPY_TEXT(call->name, name);
	return strlen(name) < sizeof(call->name);
}

int shared_memory_open(const char *name, int flags, mode_t mode)
{
	IPC_BODY(OPEN_SHM, call);
	if (!copy_name(&call, name))
		return -ENAMETOOLONG;
	call.flags = (uint32_t)(flags & O_ACCMODE ? flags | O_RDWR : flags);
	call.mode = mode;
	return adopt(broker_open(IPC(OPEN_SHM, &call), NULL), flags);
}

int shared_memory_unlink(const char *name)
{
	IPC_BODY(UNLINK_SHM, call);
	return copy_name(&call, name) ? broker_call(IPC(UNLINK_SHM, &call), -1) : -ENAMETOOLONG;
}
