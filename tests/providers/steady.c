/* Answers every request with LID 7. */
#include "simple.h"

static int resolve(UNUSED void *address, UNUSED struct acm_msg *msg, uint64_t id)
{
	return respond_with_lid(id, 7);
}

DEFINE_PROVIDER(.name = "steady", .resolve = resolve, .query = resolve)
