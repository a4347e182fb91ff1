/* Time, users and small helpers that all of the default provider shares. */
#ifndef IBACMP_COMMON_H
#define IBACMP_COMMON_H

#include <endian.h>
#include <errno.h>

#include <infiniband/acm_ext.h>
#include <infiniband/umad_types.h>
#include <util/key.h>
#include <util/table.h>

#define FOREVER UINT64_MAX
#define LINK_LOCAL_PREFIX 0xfe80000000000000ULL

enum {
	PKEY_FULL_MEMBER = 0x8000,
	LID_FIRST_MULTICAST = 0xc000,
	STAMP_TICK_MS = 64,
};

/* Joins, subscriptions and the like. No process has this user id. */
#define USER_PROVIDER UINT32_MAX

/* Work that nobody waits for is queued as another user's, so it never delays work that is. */
static inline uint32_t user_in_background(uint32_t user)
{
	return user | 1U << 31;
}

struct port;
struct endpoint;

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

static inline bool gid_equal(const union ibv_gid *a, const union ibv_gid *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline uint64_t gid_hash(const union ibv_gid *gid)
{
	return hash_bytes(gid, sizeof(*gid));
}

static inline bool gid_is_set(const union ibv_gid *gid)
{
	return gid->global.subnet_prefix || gid->global.interface_id;
}

/* The company id of its GUID. */
static inline uint32_t gid_company(const union ibv_gid *gid)
{
	return (uint32_t)(be64toh(gid->global.interface_id) >> 40);
}

static inline bool lid_is_unicast(uint16_t lid)
{
	return lid && lid < LID_FIRST_MULTICAST;
}

static inline bool pkey_same_partition(__be16 a, __be16 b)
{
	return !(be16toh(a ^ b) & ~PKEY_FULL_MEMBER);
}

/* Visits every item. The current one may be removed, and `break` only ends its bucket. */
// NOLINTBEGIN(bugprone-macro-parentheses): `link` is being declared
#define TABLE_FOREACH_SAFE(link, table)                                                           \
	for (size_t link##_bucket = 0; link##_bucket <= (table)->mask; link##_bucket++)           \
		for (struct table_link *link = *table_bucket(table, link##_bucket), *link##_next; \
		     link && (link##_next = link->next, true); link = link##_next)
// NOLINTEND(bugprone-macro-parentheses)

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
