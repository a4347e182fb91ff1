/* Small helpers that all of the default provider shares. */
#ifndef IBACMP_COMMON_H
#define IBACMP_COMMON_H

#include <endian.h>
#include <errno.h>

#include <infiniband/acm_ext.h>
#include <infiniband/umad_types.h>
#include <util/key.h>
#include <util/table.h>

/* Times are signed milliseconds. These two are far enough from the ends to be added to. */
#define FOREVER (INT64_C(1) << 50)
#define LONG_AGO (-2 * FOREVER)

#define LINK_LOCAL_PREFIX 0xfe80000000000000ULL

enum {
	PKEY_FULL_MEMBER = 0x8000,
	LID_FIRST_MULTICAST = 0xc000,
	SL_MASK = 0xf,
	/* How long a port or an address counts as confirmed, from when the question was sent. */
	CONFIRMED_FOR_MS = 1000,
};

/* Joins, tables and the like. No process has this user id. */
#define USER_PROVIDER UINT32_MAX

/* Work that nobody waits for is queued as another user's, so it never delays work that is. */
static inline uint32_t user_in_background(uint32_t user)
{
	return user | 1U << 31;
}

/*
 * Every table here is bounded, so a lack of memory is the host's. The daemon then starts another
 * worker and repeats the requests.
 */
static inline void *must(void *allocation)
{
	if (!allocation) {
		acm_write(0, "out of memory\n");
		_exit(EXIT_FAILURE);
	}
	return allocation;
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

static inline bool lid_is_unicast(uint16_t lid)
{
	return lid && lid < LID_FIRST_MULTICAST;
}

static inline bool pkey_same_partition(__be16 a, __be16 b)
{
	return !(be16toh(a ^ b) & ~PKEY_FULL_MEMBER);
}

/* How a search for an address or a path has ended. */
struct outcome {
	uint8_t status; /* ACM_STATUS_* */
	uint8_t cause;	/* enum acm_cause */
	uint16_t mad_status;
	enum acm_origin origin;
	int64_t good_until_ms; /* a success may be repeated until then */
};

#define OUTCOME_LIMIT ((struct outcome){.status = ACM_STATUS_ENOMEM, .cause = ACM_CAUSE_LIMIT})

struct task;

/* Who wants an address or a path. */
struct asker {
	struct task *task; /* is woken when the search can go on */
	uint32_t user;
	bool no_delay;
	bool wants_fresh;
	bool wants_table;
};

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
					    bool (*victim)(struct table_link *link))
{
	for (size_t step = 0; step < 2 * (table->mask + 1); step++) {
		TABLE_FOREACH_MATCH(link, table, ++*hand)
			if (victim(link))
				return link;
	}
	return NULL;
}

#endif
