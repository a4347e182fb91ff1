/* Repeatable choices for property tests. */
#ifndef TESTS_UNIT_DICE_H
#define TESTS_UNIT_DICE_H

#include <stdint.h>

/* A number below `sides`. The state may start as any seed. */
static inline unsigned dice_roll(uint64_t *state, unsigned sides)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (unsigned)((*state ^ *state >> 21) >> 32) % sides;
}

#endif
