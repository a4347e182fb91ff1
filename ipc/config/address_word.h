/* The first word of a line in the address file or the hosts file. */
#ifndef IPC_CONFIG_ADDRESS_WORD_H
#define IPC_CONFIG_ADDRESS_WORD_H

#include <util/key.h>

#include "ipc/config/line_reader.h"

/* False after a complaint. A mistyped IP address must not pass for a name. */
static inline bool address_word_read(struct line_reader *reader, struct acm_key *key)
{
	const char *word = reader->words[0];
	const char *dot = strchr(word, '.');

	if (!*word || strlen(word) >= ACM_MAX_ADDRESS) {
		line_error(reader, "the name \"%.70s\" must have 1 to %d bytes", word,
			   ACM_MAX_ADDRESS - 1);
		return false;
	}
	*key = key_parse(word);
	if (!key_is_ip(key) &&
	    (strstr(word, "::") || (dot && !word[strspn(word, "0123456789./,")]))) {
		line_error(reader,
			   "\"%s\" is not an IP address; write it like 192.0.2.1 or "
			   "2001:db8::1, with no prefix length, zone or leading zeros",
			   word);
		return false;
	}
	if (strpbrk(word, ",; ")) {
		line_error(reader,
			   "\"%s\" is not a name; put only blanks between fields, and start "
			   "a comment with #",
			   word);
		return false;
	}
	return true;
}

#endif
