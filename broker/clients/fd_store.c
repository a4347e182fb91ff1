#include "broker/clients/fd_store.h"

#include "broker/base/broker.h"
#include "broker/base/service.h"
#include "broker/clients/inbox.h"

enum {
	/* Short-lived connections are never stored, which keeps the cost off the connect path. */
	DELAY_MS = 50,
	/*
	 * systemd compares each new descriptor with all that it has, in about 1 us a pair. Allowing
	 * four times that keeps clients from occupying process 1.
	 */
	PAIRS_PER_MS = 250,
};

static TAILQ_HEAD(, store_place) waiting = TAILQ_HEAD_INITIALIZER(waiting);

static void stop_waiting(struct store_place *place)
{
	TAILQ_REMOVE(&waiting, place, link);
	place->is_waiting = false;
}

/* Returns how many the manager took. */
static size_t store_batch(void)
{
	struct store_place *place = TAILQ_FIRST(&waiting);
	int fds[SERVICE_MAX_FDS];
	size_t count = 0;

	for (; place && count < ARRAY_SIZE(fds); place = TAILQ_NEXT(place, link))
		fds[count++] = place->fd;
	if (!count || service_store_connections(fds, count) == -EAGAIN)
		return 0;
	for (size_t i = 0; i < count && (place = TAILQ_FIRST(&waiting)); i++) {
		stop_waiting(place);
		inbox_keep(place->fd);
	}
	return count;
}

bool store_flush(void)
{
	while (store_batch())
		continue;
	return TAILQ_EMPTY(&waiting);
}

static void store_due(struct timer *timer)
{
	const size_t pairs = store_batch() * quota_used(RESOURCE_STORED);

	if (pairs || !TAILQ_EMPTY(&waiting))
		timer_start(&loop, timer, MAX(pairs / PAIRS_PER_MS, DELAY_MS));
}

void store_enter(struct store_place *place, int fd, const struct user *user, bool is_stored)
{
	static struct timer timer = {.expired = store_due};
	static bool warned;

	if (!service_is_managed())
		return;
	place->account = quota_charge(user, RESOURCE_STORED);
	if (place->account) {
		place->fd = fd;
		place->is_waiting = !is_stored;
	} else if (!is_stored && !warned) {
		warned = true;
		log_warning("%s holds its share of the %d connections that outlast a restart; "
			    "more are served, but a restart closes them",
			    user_name(user), QUOTA_MAX_STORED);
	}
	if (place->is_waiting) {
		TAILQ_INSERT_TAIL(&waiting, place, link);
		if (!timer_is_running(&timer))
			timer_start(&loop, &timer, DELAY_MS);
	}
}

void store_leave(struct store_place *place)
{
	if (place->is_waiting)
		stop_waiting(place);
	if (place->account)
		account_refund(place->account);
}
