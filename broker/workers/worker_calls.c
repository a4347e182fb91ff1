/* What a worker may ask for. The broker checks whose it is; the monitor acts.
 */
#include <sys/stat.h>

#include "broker/broker.h"
#include "broker/config.h"
#include "broker/privileged.h"
#include "broker/workers/binding.h"
#include "broker/workers/grants.h"
#include "broker/workers/provider.h"

/* A file carries one verbs context, so each call gets a fresh one. */
static int open_uverbs(const struct provider *provider, uint64_t id)
{
	const struct binding *binding = binding_find(id);
	const struct adapter *adapter;

	if (!binding || binding->provider != provider || binding->identity.kind != BINDING_DEVICE)
		return -ENODEV;
	TAILQ_FOREACH(adapter, &host.adapters, link)
		if (adapter->serial == binding->identity.numbers[0]) {
			AUTO_CLOSE int fd = privileged_open_uverbs(adapter->node);
			struct stat node;

			if (fd < 0)
				return fd;
			/* Another adapter may have taken the name since the host was read. */
			if (!stat(adapter->node, &node) && node.st_ino == adapter->node_inode)
				return take_fd(&fd);
		}
	return -ENODEV;
}

static int open_data_file(uint64_t which)
{
	if (which != DATA_FILE_HOSTS && which != DATA_FILE_ROUTES)
		return -EPERM;
	return privileged_open_file(which == DATA_FILE_HOSTS ? FILE_HOSTS : FILE_ROUTES);
}

static int set_qkey(const struct provider *provider, int fd, uint32_t qp_handle)
{
	const struct adapter *adapter;
	struct stat file;

	if (provider_is_denied_qkey(provider, &config.options))
		return -EPERM;
	if (fstat(fd, &file) || !S_ISCHR(file.st_mode))
		return -EBADF;
	TAILQ_FOREACH(adapter, &host.adapters, link)
		if (adapter->node_number == file.st_rdev &&
		    (adapter->holders & provider_bit(provider)))
			return privileged_set_qkey(adapter->node, fd, qp_handle);
	return -ENODEV;
}

void worker_call_received(struct channel *channel, struct ipc_message *message, int fd)
{
	struct provider *provider = CONTAINER_OF(channel, struct provider, calls);
	const struct ipc_empty nothing = {0};
	struct ipc_number result = {0};
	AUTO_CLOSE int given = fd, opened = -1;
	int outcome;

	/* Results are read one at a time, so one still unsent means that it is not reading. */
	if (channel->queued_bytes) {
		provider_fail(provider, "protocol violation: it does not wait for its calls");
		return;
	}
	if (message->header.type == IPC_SET_QKEY)
		outcome = set_qkey(provider, given, message->SET_QKEY.qp_handle);
	else if (message->header.type == IPC_OPEN_UVERBS)
		outcome = opened = open_uverbs(provider, message->OPEN_UVERBS.value);
	else if (message->header.type == IPC_OPEN_RAW_UMAD)
		outcome = opened = grants_open_umad(provider, &message->OPEN_RAW_UMAD);
	else if (message->header.type == IPC_OPEN_SHM)
		outcome = opened = grants_open_shm(provider, &message->OPEN_SHM);
	else if (message->header.type == IPC_UNLINK_SHM)
		outcome = grants_unlink_shm(provider, &message->UNLINK_SHM);
	else
		outcome = opened = open_data_file(message->OPEN_DATA_FILE.value);
	if (opened >= 0) {
		channel_send_fd(channel, IPC(RESULT_FILE, &nothing), opened);
	} else {
		result.value = (uint64_t)-outcome;
		channel_send(channel, IPC(RESULT, &result));
	}
}
