/*
 * Destinations that were just found not to exist. The table is a fixed array in which a newcomer
 * overwrites, so no number of bad destinations can cost memory or a good entry. Keys are seeded
 * 64-bit hashes. A zeroed table is empty.
 */
#ifndef IBACMP_ABSENCES_H
#define IBACMP_ABSENCES_H

#include "common.h"

enum {
	ABSENCE_SLOTS = 4096,
	ABSENCE_MS = 5000,
};

struct absence {
	uint64_t key;
	stamp_t noted;
	uint32_t era;
};

struct absences {
	uint32_t era; /* moves on when everything is forgotten */
	struct absence slots[ABSENCE_SLOTS];
};

/* `era` is from when the search began: news that came since then outweighs its result. */
static inline void absence_note(struct absences *absences, uint64_t key, uint32_t era)
{
	if (era == absences->era)
		absences->slots[key % ABSENCE_SLOTS] = (struct absence){key, stamp_now(), era};
}

static inline bool absence_is_known(const struct absences *absences, uint64_t key)
{
	const struct absence *slot = &absences->slots[key % ABSENCE_SLOTS];

	return slot->key == key && slot->era == absences->era &&
	       stamp_age_ms(slot->noted) < ABSENCE_MS;
}

static inline void absence_forget(struct absences *absences, uint64_t key)
{
	if (absence_is_known(absences, key))
		absences->slots[key % ABSENCE_SLOTS].key = ~key;
}

static inline void absences_forget_all(struct absences *absences)
{
	absences->era++;
}

#endif
