/* What the provider's suites share. */
#ifndef TESTS_IBACMP_CHECKS_H
#define TESTS_IBACMP_CHECKS_H

#include <criterion/criterion.h>

#include "world.h"

#define WORLD_SUITE(name) TestSuite(name, .init = world_reset, .fini = world_close)

#define EXPECT_EQ(actual, wanted)                                                             \
	do {                                                                                  \
		const long long actual_ = (long long)(actual), wanted_ = (long long)(wanted); \
		if (actual_ != wanted_)                                                       \
			cr_assert_fail("%s is %lld, not %lld", #actual, actual_, wanted_);    \
	} while (0)

/* The destination LID of an answer, or minus its status. */
static inline int outcome(const struct answer *answer)
{
	return answer->status ? -answer->status : be16toh(answer->path.dlid);
}

static inline int lid_for(const struct acm_msg *message)
{
	return outcome(resolve(message));
}

static inline int lid_of(const char *address)
{
	return lid_for(by_address(address, 0));
}

/* Simulated milliseconds until the answer. */
static inline uint64_t delay_of(const struct acm_msg *message)
{
	const uint64_t asked_ms = world.now_ms;

	return resolve(message)->answered_ms - asked_ms;
}

static inline int sl_for(const struct acm_msg *message)
{
	const struct answer *answer = resolve(message);

	return answer->status ? -answer->status : be16toh(answer->path.qosclass_sl);
}

/* Asks for the path to each of these nodes, one after the other. All must be right. */
static inline void job(unsigned int first, unsigned int last, uint64_t service_id)
{
	for (unsigned int node = first; node <= last; node++)
		EXPECT_EQ(lid_for(by_service(node, service_id)), node_lid(node));
}

static inline const char *numbered(const char *prefix, unsigned int number)
{
	static char text[KEY_TEXT_SIZE];

	snprintf(text, sizeof(text), "%s%u", prefix, number);
	return text;
}

/* The same numbers on every run. */
static inline unsigned int dice(uint64_t *state, unsigned int sides)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state >> 33) % sides;
}

enum {
	LIMITED = -ACM_STATUS_ENOMEM,
	INVALID = -ACM_STATUS_EINVAL,
	NO_DATA = -ACM_STATUS_ENODATA,
	NO_SA = -ACM_STATUS_ENOTCONN,
	TIMED_OUT = -ACM_STATUS_ETIMEDOUT,
	WAITING = -PENDING,
};

#endif
