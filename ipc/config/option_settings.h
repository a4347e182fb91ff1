/* The option lines that are in force, and where each was written. */
#ifndef IPC_CONFIG_OPTION_SETTINGS_H
#define IPC_CONFIG_OPTION_SETTINGS_H

#include <util/base.h>

struct option_setting {
	char *name;  /* as in the manual; an unknown one, as it was written */
	char *value; /* in normal form */
	char *file;
	uint64_t line;
};

/* In the order of their lines. */
struct option_settings {
	struct option_setting *items;
	size_t count;
};

/* Adds a copy. */
int option_settings_append(struct option_settings *settings, const struct option_setting *setting);
/* The last with this name and, unless that is NULL, this last word. NULL if there is none. */
struct option_setting *option_settings_find(const struct option_settings *settings,
					    const char *name, const char *last_word);
void option_settings_remove(struct option_settings *settings, struct option_setting *setting);
void option_settings_free(struct option_settings *settings);

#endif
