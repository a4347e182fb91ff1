/* Every option: its name, type, default and meaning. */
#ifndef IPC_OPTIONS_OPTION_TABLE_H
#define IPC_OPTIONS_OPTION_TABLE_H

#include "ipc/options/options.h"

enum option_type {
	OPTION_NUMBER,
	OPTION_CHOICE,
	OPTION_SWITCH,	    /* a choice that starts with no and yes, which have many spellings */
	OPTION_SERVICE_IDS, /* a switch, or a list */
	OPTION_PATH,
	OPTION_PROVIDER,
	OPTION_WITHHOLD_QKEY,
	OPTION_GRANT_UMAD,
	OPTION_GRANT_SHARED_MEMORY
};

/* Who acts on an option, which decides what a reload has to do. */
enum option_reader {
	READ_BY_PROVIDERS, /* once, so their workers must be replaced */
	READ_BY_DAEMON,
	READ_AT_START
};

struct option_unit {
	const char *spellings; /* each between spaces */
	int64_t size;
};

struct option_spec {
	const char *name;
	enum option_type type;
	enum option_reader reader;
	bool is_open_ended;   /* a larger number means `most` */
	size_t offset;	      /* in struct options */
	const char *fallback; /* the default, as it would be written */
	const char *example;  /* shown in place of a default that is better left unwritten */
	const char *valid;    /* for people; a choice lists its own */
	const char *help;

	const char *choices[4];

	int64_t least, most;
	const int64_t *only;		 /* the only numbers allowed, up to a 0 */
	const struct option_unit *units; /* the first is the option's own; an empty one ends them */
	const char *word;		 /* stands for `word_value` */
	int64_t word_value;
};

extern const struct option_spec option_specs[];

/* NULL for a name that is not ours. */
const struct option_spec *option_find(const char *name);
/* The option that an unknown name is probably a slip for, or NULL. */
const struct option_spec *option_suggest(const char *name);

enum {
	OPTION_VALID_SIZE = 160
};
const char *option_describe_valid(const struct option_spec *spec, char text[OPTION_VALID_SIZE]);

/* `spellings` has each between spaces. Case does not count. */
bool option_word_is_among(const char *word, const char *spellings);

/* Reads a number, choice or switch. Returns how many of the words it took, or 0 if invalid. */
size_t option_parse(const struct option_spec *spec, char *const *words, size_t count,
		    int64_t *value);

#endif
