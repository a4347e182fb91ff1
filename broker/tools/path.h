/* The fields of a path record as people read them, and how two records differ. */
#ifndef BROKER_TOOLS_PATH_H
#define BROKER_TOOLS_PATH_H

#include <util/key.h>

/* In the order in which ib_acme prints them. */
enum path_field {
	PATH_DGID,
	PATH_SGID,
	PATH_DLID,
	PATH_SLID,
	PATH_FLOW_LABEL,
	PATH_HOP_LIMIT,
	PATH_TCLASS,
	PATH_REVERSIBLE,
	PATH_PKEY,
	PATH_SL,
	PATH_MTU,
	PATH_RATE,
	PATH_PACKET_LIFETIME,
	PATH_FIELD_COUNT
};

/* Where a record came from, which decides how closely it must match the SA's. */
enum path_source {
	PATH_FROM_SA,	   /* every field */
	PATH_FROM_FILE,	   /* both ends, SL, MTU and rate: a route file has no more */
	PATH_FROM_UNKNOWN, /* both ends and SL, with an MTU and rate no higher than the SA's */
	PATH_FROM_PEER,	   /* likewise, but with the SL of a multicast group */
	PATH_FROM_LOOPBACK /* both ends */
};

enum {
	PATH_DIFFERENCES_SIZE = 1024,
	QOS_CLASS_SHIFT = 4 /* within qosclass_sl */
};

const char *path_field_name(enum path_field field);
/* 0 for the two GIDs. MTU, rate and lifetime are codes, without their selectors. */
uint32_t path_field_number(const struct ibv_path_record *path, enum path_field field);
const char *path_field_format(const struct ibv_path_record *path, enum path_field field,
			      char text[KEY_TEXT_SIZE]);

/* Both are 0 for a code that has no meaning. */
unsigned path_mtu_bytes(const struct ibv_path_record *path);
unsigned path_rate_mbps(const struct ibv_path_record *path);

/* Whether `path` differs from the SA's in a way that matters. If so, `text` says how. */
bool path_differs(const struct ibv_path_record *path, const struct ibv_path_record *from_sa,
		  enum path_source source, char text[PATH_DIFFERENCES_SIZE]);

/* Returns 0, or a code of the caller's own. */
typedef int path_ask_fn(void *context, struct ibv_path_record *from_sa);
/*
 * Asks the SA, and compares as path_differs() does. Some routing engines, such as dfsssp, pick one
 * of several SLs for each answer, so an SL differs only if the SA keeps to its own.
 */
int path_compare_with_sa(const struct ibv_path_record *path, enum path_source source,
			 path_ask_fn *ask, void *context, struct ibv_path_record *from_sa,
			 char text[PATH_DIFFERENCES_SIZE]);

#endif
