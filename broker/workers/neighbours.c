#include "broker/workers/neighbours.h"

#include <linux/rtnetlink.h>

#include "broker/base/broker.h"
#include "broker/host/neighbour.h"
#include "broker/host/netlink.h"
#include "broker/workers/binding.h"
#include "broker/workers/provider.h"

/* A zero GID says that the kernel will not be asked. */
static void tell_worker(const struct neighbour *neighbour)
{
	const struct binding *binding = neighbour->endpoint->binding;
	struct provider *provider = binding ? binding->provider : NULL;
	IPC_BODY(NEIGHBOUR, message);

	/* A worker that is behind can ask again, and must not be buried by the link's chatter. */
	if (!provider || !provider_is_running(provider) || !provider->hello.wants_neighbours ||
	    provider->channel.queued_bytes > CHANNEL_QUEUE_BYTES / 4)
		return;
	message.endpoint = binding->id;
	message.ip = neighbour->ip;
	message.gid = neighbour->gid;
	channel_send(&provider->channel, IPC(NEIGHBOUR, &message));
}

void neighbours_find(const struct endpoint *endpoint, const struct acm_key *ip)
{
	struct neighbour neighbour = {.endpoint = endpoint, .ip = *ip};

	if (neighbour_recall(endpoint, ip, &neighbour.gid) || !neighbour_solicit(endpoint, ip))
		tell_worker(&neighbour);
}

static void neighbour_changed(struct nlmsghdr *message)
{
	struct neighbour neighbour;

	if (neighbour_has_answered(message, &neighbour))
		tell_worker(&neighbour);
}

static void news_ready(struct watch *watch, uint32_t events UNUSED)
{
	netlink_deliver(netlink_receive(watch->fd), neighbour_changed);
}

int neighbours_watch(void)
{
	static struct watch news = {.events = EPOLLIN, .ready = news_ready};

	news.fd = netlink_open(NETLINK_ROUTE, RTMGRP_NEIGH);
	return news.fd < 0 ? news.fd : loop_add(&loop, &news);
}
