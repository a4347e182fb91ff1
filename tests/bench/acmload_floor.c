/*
 * The floor: the least that any server can do, which is epoll_wait(), recv() and send() for each
 * request. It makes the host's LID and GID up, so that the client does the same checks on it.
 */
#include "acmload.h"

static bool floor_answer(int fd)
{
	static struct message reply = {
		.header = {.version = ACM_VERSION, .opcode = ACM_OP_RESOLVE | ACM_OP_ACK},
		.entries = {{.flags = PATH_REPLY_FLAGS, .type = ACM_EP_INFO_PATH},
			    {.flags = ACM_EP_FLAG_SOURCE, .type = ACM_EP_INFO_ADDRESS_IP}},
	};
	struct ibv_path_record *path = &reply.entries[0].info.path;
	struct message request;
	const ssize_t size = recv(fd, &request, sizeof(request), 0);
	const bool has_source = size == MESSAGE_SIZE(2);
	const struct acm_ep_addr_data *destination = &request.entries[has_source];
	bool by_ip;

	if (size < MESSAGE_SIZE(1))
		return false;
	by_ip = destination->type == ACM_EP_INFO_ADDRESS_IP;
	memcpy(&path->dlid,
	       by_ip ? (const void *)&destination->info.addr[2] : &destination->info.path.dlid,
	       sizeof(path->dlid));
	path->dgid = host_gid(be16toh(path->dlid));
	reply.header.tid = request.header.tid;
	reply.header.length = MESSAGE_SIZE(by_ip && !has_source ? 2 : 1);
	return send(fd, &reply, reply.header.length, MSG_NOSIGNAL) == reply.header.length;
}

static void floor_watch(int poller, int fd)
{
	if (epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}))
		err(EXIT_SETUP, "epoll_ctl");
}

void floor_serve(void)
{
	const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	const int poller = epoll_create1(0);

	if (bind(listener, (struct sockaddr *)&settings.address, sizeof(settings.address)) ||
	    listen(listener, SOMAXCONN))
		err(EXIT_SETUP, "%s", settings.address.sun_path);
	floor_watch(poller, listener);
	alarm((unsigned)settings.seconds + 1);
	for (;;) {
		struct epoll_event ready[BATCH];
		const int count = epoll_wait(poller, ready, BATCH, -1);

		for (int i = 0; i < count; i++) {
			int fd = ready[i].data.fd;

			if (fd == listener)
				while ((fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0)
					floor_watch(poller, fd);
			else if (!floor_answer(fd))
				close(fd);
		}
	}
}
