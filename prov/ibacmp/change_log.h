/*
 * Says whether a port has changed since a given moment, in constant time and space. GIDs may share
 * a slot, so it can say yes in error, but never no. A zeroed log is empty.
 */
#ifndef IBACMP_CHANGE_LOG_H
#define IBACMP_CHANGE_LOG_H

#include "common.h"

enum {
	CHANGE_LOG_SLOTS = 2048
};

struct change_log {
	uint32_t serial; /* of the last change */
	uint32_t of_all;
	uint32_t of_gid[CHANGE_LOG_SLOTS];
};

/* NULL means every port. */
static inline void change_log_add(struct change_log *log, const union ibv_gid *gid)
{
	*(gid ? &log->of_gid[gid_hash(gid) % CHANGE_LOG_SLOTS] : &log->of_all) = ++log->serial;
}

static inline bool changed_since(const struct change_log *log, const union ibv_gid *gid,
				 uint32_t serial)
{
	const uint32_t since = log->serial - serial;

	return log->serial - log->of_all < since ||
	       log->serial - log->of_gid[gid_hash(gid) % CHANGE_LOG_SLOTS] < since;
}

#endif
