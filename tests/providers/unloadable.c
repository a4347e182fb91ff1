/* Says one thing from its constructor, and crashes before it has given a name. */
#include "simple.h"

__attribute__((constructor)) static void die(void)
{
	acm_write(0, "last words of a constructor\n");
	abort();
}
