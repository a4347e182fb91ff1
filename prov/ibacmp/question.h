/* Reduces a client's message to a destination and the fields that the SA could answer by. */
#ifndef IBACMP_QUESTION_H
#define IBACMP_QUESTION_H

#include "common.h"

struct question {
	struct acm_key address;	     /* type 0 if the caller gave a GID or LID */
	struct ibv_path_record path; /* for the SA, but with no service id */
	union ibv_gid expected_gid;  /* given beside a LID */
	__be64 service_id;
	bool no_delay;
};

/* Fills in a zeroed question, and returns an ACM status. */
uint8_t question_read(struct question *question, const struct endpoint *endpoint,
		      const struct acm_msg *msg);

#endif
