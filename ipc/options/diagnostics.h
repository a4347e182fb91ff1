/* Where the readers of configuration files report what they find wrong. */
#ifndef IPC_OPTIONS_DIAGNOSTICS_H
#define IPC_OPTIONS_DIAGNOSTICS_H

#include <util/base.h>

enum {
	DIAGNOSTIC_SIZE = 1024
};

struct diagnostics {
	/* Gets one line, `file:line: cause`, with outside text escaped. May be NULL. */
	void (*say)(void *context, const char *text);
	void *context;
	unsigned errors; /* lines or files that were left out; a reload is refused */
	unsigned doubts; /* probable mistakes, such as a misspelt name; only --check fails */
	bool is_strict;	 /* any unknown option is a doubt */
};

/* Says something about a whole file. The caller counts it, if it counts. */
PRINTF_LIKE(3)
void diagnostics_say(const struct diagnostics *diagnostics, const char *path, const char *format,
		     ...);

#endif
