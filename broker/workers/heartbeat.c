#include "broker/workers/heartbeat.h"

#include "broker/base/broker.h"

/* An idle node is left in peace, as its jobs notice every wake-up. */
enum {
	IN_USE_INTERVAL_MS = 250,
	IDLE_INTERVAL_MS = 5000,
	PORTLESS_INTERVAL_MS = 60000,
	SUSPECT_MS = 500,
	HUNG_MS = IDLE_INTERVAL_MS,
	LAST_CHANCE_MS = 100,
	MAX_DOUBLINGS = 4,
	LONGEST_FILE_MS = 120000, /* after which its word on progress no longer counts */
};

void heartbeat_start(struct provider *provider)
{
	provider->awaits_pong = provider->has_settled = false;
	provider->heard_ms = turn_ms(&loop);
	timer_start(&loop, &provider->timer, IDLE_INTERVAL_MS);
}

static void check_at(struct provider *provider, uint64_t due_ms)
{
	if (provider->timer.due_ms > due_ms)
		timer_start(&loop, &provider->timer, due_ms - MIN(due_ms, turn_ms(&loop)));
}

/* Not at once even after a long silence, or the ping would compete with the request. */
void provider_expect(struct provider *provider)
{
	if (provider_is_running(provider) && !provider->awaits_pong)
		check_at(provider, turn_ms(&loop) + IN_USE_INTERVAL_MS);
}

void heartbeat_note_work(struct provider *provider)
{
	provider->has_settled |= provider->calls_done == provider->calls_sent;
	provider->heard_ms = turn_ms(&loop);
}

void heartbeat_note_progress(struct provider *provider)
{
	if (provider->awaits_pong && turn_ms(&loop) - provider->pinged_ms < LONGEST_FILE_MS)
		provider->heard_ms = turn_ms(&loop);
}

void heartbeat_note_pong(struct provider *provider)
{
	provider->awaits_pong = false;
	provider->heard_ms = turn_ms(&loop);
	if (!provider_is_running(provider))
		return;
	/* Otherwise the ping's own deadline becomes the time of the next, which saves a wake-up. */
	if (provider->requests_open || provider->calls_done < provider->calls_sent)
		timer_start(&loop, &provider->timer, IN_USE_INTERVAL_MS);
	else if (!provider->calls_sent)
		timer_start(&loop, &provider->timer, PORTLESS_INTERVAL_MS);
	else if (!timer_is_running(&provider->timer))
		timer_start(&loop, &provider->timer, IDLE_INTERVAL_MS);
}

bool provider_is_suspect(const struct provider *provider)
{
	/* Opening a port takes the adapter a while. */
	const uint64_t allowed =
		provider->calls_done < provider->calls_sent ? 2 * SUSPECT_MS : SUSPECT_MS;

	return provider->awaits_pong && turn_ms(&loop) - provider->heard_ms >= allowed;
}

/* A provider that is merely slow to open its ports gets longer each time, and so does start. */
static uint64_t hung_after_ms(const struct provider *provider)
{
	return (uint64_t)HUNG_MS << (provider->has_settled
					     ? 0
					     : MIN(provider->early_failures, MAX_DOUBLINGS));
}

uint64_t heartbeat_check(struct provider *provider)
{
	const struct ipc_empty ping = {0};
	uint64_t silent;

	if (!provider->awaits_pong) {
		provider->awaits_pong = true;
		provider->is_on_last_chance = false;
		provider->heard_ms = provider->pinged_ms = turn_ms(&loop);
		channel_send(&provider->channel, IPC(PING, &ping));
		timer_start(&loop, &provider->timer, HUNG_MS);
		return 0;
	}
	silent = turn_ms(&loop) - provider->heard_ms;
	if (silent < hung_after_ms(provider)) {
		provider->is_on_last_chance = false;
		timer_start(&loop, &provider->timer, hung_after_ms(provider) - silent);
		return 0;
	}
	if (provider->is_on_last_chance)
		return silent;
	/* It may be the broker that was held up. */
	provider->is_on_last_chance = true;
	timer_start(&loop, &provider->timer, LAST_CHANCE_MS);
	return 0;
}
