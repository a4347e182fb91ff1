/* The worker logs through acm_write(), as its provider does. */
#ifndef WORKER_BASE_LOG_H
#define WORKER_BASE_LOG_H

#include <infiniband/acm_ext.h>

enum {
	LOG_LINES_PER_SECOND = 2000
};

void log_set_level(int level);

#endif
