/* The local end of an explanation. */
#ifndef BROKER_TOOLS_IBACMCTL_EXPLAIN_SOURCE_H
#define BROKER_TOOLS_IBACMCTL_EXPLAIN_SOURCE_H

#include "broker/tools/ibacmctl/explanation.h"

#define SEE_STATUS "see `ibacmctl status` and `ibacmctl endpoints`"

uint16_t wanted_pkey(const struct invocation *options);
/* The endpoint's address that is spelt `word`, or else its first of `type`, or else its first. */
struct acm_key endpoint_address(const struct endpoint_report *endpoint, const char *word,
				uint16_t type);
/* The first that fits, and one that is open if there is a choice. */
const struct endpoint_report *endpoint_pick(const struct report *daemon, const char *source,
					    uint16_t pkey, bool needs_address);
/* Returns false if the daemon does not have it. */
bool explanation_use_endpoint(struct explanation *explanation, const char *device, uint8_t port,
			      uint16_t pkey, const char *reason);
void explanation_no_endpoint(struct explanation *explanation);
void explanation_unrouted(struct explanation *explanation);

#endif
