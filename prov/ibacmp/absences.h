/*
 * Destinations that were just found not to exist. A newcomer overwrites its slot, so no number of
 * bad destinations can cost memory or a good entry. Keys are seeded 64-bit hashes.
 */
#ifndef IBACMP_ABSENCES_H
#define IBACMP_ABSENCES_H

#include "settings.h"
#include "task.h"

enum {
	ABSENCE_SLOTS = 4096
};

struct absence {
	uint64_t key;
	int64_t end_ms;
};

/* Zeroed, it is empty. */
struct absences {
	struct absence *slots;
};

static inline void absences_add(struct absences *absences, uint64_t key)
{
	if (!absences->slots)
		absences->slots = must(calloc(ABSENCE_SLOTS, sizeof(*absences->slots)));
	absences->slots[key % ABSENCE_SLOTS] =
		(struct absence){key, turn_ms() + settings.absence_life_ms};
}

static inline bool absences_have(const struct absences *absences, uint64_t key)
{
	return absences->slots && absences->slots[key % ABSENCE_SLOTS].key == key &&
	       absences->slots[key % ABSENCE_SLOTS].end_ms > turn_ms();
}

static inline void absences_remove(struct absences *absences, uint64_t key)
{
	if (absences_have(absences, key))
		absences->slots[key % ABSENCE_SLOTS].end_ms = 0;
}

static inline void absences_clear(struct absences *absences)
{
	free(absences->slots);
	absences->slots = NULL;
}

#endif
