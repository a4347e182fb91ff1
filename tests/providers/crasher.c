/* Crashes as soon as it is given a device. */
#include "simple.h"

static int resolve(UNUSED void *address, UNUSED struct acm_msg *msg, UNUSED uint64_t id)
{
	abort();
}

static int open_device(UNUSED const struct acm_device *device, UNUSED void **context)
{
	abort();
}

DEFINE_PROVIDER(.name = "crasher", .open_device = open_device, .resolve = resolve)
