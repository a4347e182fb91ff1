/* Numbers that may be shown to workers and the fabric, as a table's hash must not be. */
#ifndef UTIL_RANDOM_H
#define UTIL_RANDOM_H

#include <errno.h>
#include <sys/random.h>

#include <util/base.h>

static inline uint64_t random_bits(void)
{
	uint64_t bits;

	while (getrandom(&bits, sizeof(bits), 0) != sizeof(bits))
		if (errno != EINTR)
			abort();
	return bits;
}

static inline uint64_t random_below(uint64_t limit)
{
	return random_bits() % limit;
}

#endif
