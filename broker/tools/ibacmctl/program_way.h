/* The steps that a program's look-up takes: the resolver, the route, ARP, and the path. */
#ifndef BROKER_TOOLS_IBACMCTL_PROGRAM_WAY_H
#define BROKER_TOOLS_IBACMCTL_PROGRAM_WAY_H

#include <fnmatch.h>

#include "broker/tools/ibacmctl/explanation.h"
#include "broker/tools/ibacmctl/node.h"

/* Lustre's name for an IPoIB address, such as 10.0.0.5@o2ib1. */
static inline bool is_nid(const char *word)
{
	return !fnmatch("?*@o2ib*", word, 0);
}

/* Takes the first address that leads over IPoIB, or else the first. Returns its scope. */
unsigned program_ask_resolver(struct explanation *explanation, const struct node *node,
			      const char *name);
/* Returns false if the address has nothing to do with IPoIB. */
bool program_follow(struct explanation *explanation, const struct node *node,
		    const struct listing *listing, unsigned scope);

#endif
