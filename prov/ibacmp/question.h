/* Reduces a client's message to a destination and the fields that the SA could answer by. */
#ifndef IBACMP_QUESTION_H
#define IBACMP_QUESTION_H

#include "endpoint.h"
#include "sa/messages.h"

struct client_question {
	struct acm_key address; /* type 0 if the caller gave a GID or LID */
	struct acm_key source;	/* beside an address */
	struct path_question path;
	union ibv_gid expected_gid; /* given beside a LID */
	bool no_delay;
	bool is_for_sa; /* it is passed on as it stands, past the cache */
};

/* Fills in a zeroed question, and returns an ACM status. */
uint8_t question_read(struct client_question *question, const struct endpoint *endpoint,
		      const struct acm_msg *msg);

#endif
