/* Never finishes opening its device, but goes on logging as if it were busy. */
#include "simple.h"

static int resolve(UNUSED void *address, UNUSED struct acm_msg *msg, UNUSED uint64_t id)
{
	abort();
}

static int open_device(UNUSED const struct acm_device *device, UNUSED void **context)
{
	for (;;) {
		acm_write(0, "still opening");
		sleep(1);
	}
	return 0;
}

DEFINE_PROVIDER(.name = "sleeper", .open_device = open_device, .resolve = resolve)
