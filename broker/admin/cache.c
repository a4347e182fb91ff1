/* Listing and flushing, which the providers do. */
#include <util/key.h>

#include "broker/admin/admin.h"
#include "broker/admin/commands.h"
#include "broker/workers/binding.h"
#include "broker/workers/heartbeat.h"

enum {
	WORKER_REPLY_MS = 10000
};

static void review_workers(struct session *session)
{
	uint32_t running = 0;

	for (const struct provider *provider = NULL; (provider = provider_next(provider));)
		running |= provider_is_running(provider) ? provider_bit(provider) : 0;
	if (session->command.verb == ADMIN_CACHE && (session->cache.providers & ~running)) {
		session_finish(session, -EAGAIN, "the provider has restarted; try again");
		return;
	}
	/* A cache that died with its worker is flushed. */
	session->cache.providers &= running;
	if (!session->cache.providers)
		session_finish(session, 0, "");
}

void admin_list_or_flush(struct session *session)
{
	static uint64_t last_tag;
	const struct admin_command *command = &session->command;
	const bool flush = command->verb == ADMIN_FLUSH;
	const struct binding *only = NULL;
	bool any_running = false;
	IPC_BODY(CACHE_LIST, call);

	if ((command->endpoint || !flush) && !(only = admin_find_endpoint(session)))
		return;
	call.tag = session->cache.tag = ++last_tag;
	call.endpoint = command->endpoint;
	call.cursor = command->number;
	call.destination = key_make(command->destination.type, command->destination.bytes);
	session->cache.providers = 0;
	for (struct provider *provider = NULL; (provider = provider_next(provider));) {
		if (!provider_is_running(provider) || (only && only->provider != provider))
			continue;
		any_running = true;
		if (!provider->hello.has_cache_calls)
			continue;
		channel_send(&provider->channel, flush ? IPC_CACHE_FLUSH : IPC_CACHE_LIST, &call);
		provider_expect(provider);
		session->cache.providers |= provider_bit(provider);
	}
	if (session->cache.providers)
		session_wait(session, review_workers, session_time_out, WORKER_REPLY_MS);
	else if (any_running)
		session_finish(session, -ENOTSUP,
			       "the provider does not show its cache; restart it to empty that");
	else
		session_finish(session, 0, "");
}

void admin_cache_page(const struct provider *provider, const struct ipc_cache_page *page)
{
	struct session *session = NULL;

	while ((session = session_next_waiting(session, review_workers))) {
		if (!(session->cache.providers & provider_bit(provider)) ||
		    session->cache.tag != page->tag)
			continue;
		if (session->command.verb == ADMIN_CACHE)
			channel_send(&session->channel, IPC(CACHE_PAGE, page));
		session->count += page->flushed;
		session->cache.providers &= ~provider_bit(provider);
		review_workers(session);
	}
}
