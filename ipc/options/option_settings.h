/* The option lines that are in force, and where each was written. */
#ifndef IPC_OPTIONS_OPTION_SETTINGS_H
#define IPC_OPTIONS_OPTION_SETTINGS_H

#include <util/base.h>

struct option_setting {
	const char *name;    /* as in the manual; an unknown one, as it was written */
	const char *subject; /* the subnet or provider of an option that may repeat, else "" */
	const char *value;   /* in normal form */
	const char *file;
	uint64_t line;
};

/* In the order of their lines. */
struct option_settings {
	struct option_setting *items;
	size_t count;
};

/* Both add a copy. The second puts it in place of one with the same name and subject. */
int option_settings_append(struct option_settings *settings, const struct option_setting *setting);
int option_settings_override(struct option_settings *settings,
			     const struct option_setting *setting);
const struct option_setting *option_settings_find(const struct option_settings *settings,
						  const char *name, const char *subject);
void option_settings_free(struct option_settings *settings);

#endif
