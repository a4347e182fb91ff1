/* Where the readers of configuration files report what they find wrong. */
#ifndef IPC_CONFIG_COMPLAINTS_H
#define IPC_CONFIG_COMPLAINTS_H

struct complaints {
	/* Gets one line, `file:line: cause`, with outside text escaped. May be NULL. */
	void (*say)(void *context, const char *text);
	void *context;
	unsigned errors; /* lines that were left out */
	unsigned doubts; /* lines that were kept, such as a name that looks like a typo */
};

#endif
