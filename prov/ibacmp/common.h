/* Time, trust and small helpers that all of the default provider shares. */
#ifndef IBACMP_COMMON_H
#define IBACMP_COMMON_H

#include <endian.h>
#include <errno.h>

#include <infiniband/acm_ext.h>
#include <util/key.h>
#include <util/table.h>

#define FOREVER UINT64_MAX
#define PEER_QKEY 0x80010000U

enum {
	PKEY_FULL_MEMBER = 0x8000,
	LID_FIRST_MULTICAST = 0xc000,
	STAMP_TICK_MS = 64,
};

/* How far a cached entry can be relied on. */
enum trust {
	TRUST_NONE,    /* unusable */
	TRUST_DOUBTED, /* check it first, and use it only if nobody answers */
	TRUST_AGED,    /* check it if that can be done politely */
	TRUST_FRESH,
};

/* A coarse time that keeps cache entries small. Ages come out up to one tick too high. */
typedef uint32_t stamp_t;

static inline stamp_t stamp_now(void)
{
	return (stamp_t)(acm_now_ms() / STAMP_TICK_MS);
}

static inline uint64_t stamp_age_ms(stamp_t stamp)
{
	const uint64_t now = acm_now_ms();
	const stamp_t ticks = (stamp_t)(now / STAMP_TICK_MS) - stamp;

	return (uint64_t)ticks * STAMP_TICK_MS + now % STAMP_TICK_MS;
}

static inline uint64_t time_left(uint64_t limit, uint64_t used)
{
	return limit > used ? limit - used : 0;
}

/* A rate limit that needs no timer: one token for each `interval_ms`, saved up to `burst`. */
static inline bool token_take(uint64_t *full_at_ms, uint64_t interval_ms, uint64_t burst)
{
	const uint64_t now = acm_now_ms();

	if (time_left(*full_at_ms, now) > (burst - 1) * interval_ms)
		return false;
	*full_at_ms = MAX(*full_at_ms, now) + interval_ms;
	return true;
}

static inline bool gid_equal(const union ibv_gid *a, const union ibv_gid *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline bool gid_is_set(const union ibv_gid *gid)
{
	return gid->global.subnet_prefix || gid->global.interface_id;
}

static inline bool lid_is_unicast(uint16_t lid)
{
	return lid && lid < LID_FIRST_MULTICAST;
}

static inline bool pkey_same_partition(__be16 a, __be16 b)
{
	return !(be16toh(a ^ b) & ~PKEY_FULL_MEMBER);
}

/*
 * Picks an item to evict, going round the buckets from `*hand`. `victim` may spare an item once,
 * which gives the "clock" policy. NULL if it accepts none.
 */
static inline struct table_link *table_pick(struct table *table, size_t *hand,
					    bool (*victim)(struct table_link *link, bool kind),
					    bool kind)
{
	for (size_t step = 0; step < 2 * (table->mask + 1); step++) {
		TABLE_FOREACH_MATCH(link, table, ++*hand)
			if (victim(link, kind))
				return link;
	}
	return NULL;
}

#endif
