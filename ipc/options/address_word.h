/* The first word of a line in the address file or the hosts file. */
#ifndef IPC_OPTIONS_ADDRESS_WORD_H
#define IPC_OPTIONS_ADDRESS_WORD_H

#include <util/key.h>

#include "ipc/options/line_reader.h"

/* Such as 2001:db8:0:1, 10.0.0.l and 10.0.0.1:7000. */
static inline bool name_is_almost_ip(const char *word)
{
	size_t colons = 0, dots = 0, letters = 0;

	for (const char *at = word; *at; at++) {
		colons += *at == ':';
		dots += *at == '.';
		letters += !strchr("0123456789.:", *at);
	}
	return colons > 1 || (dots >= 3 && letters <= 1) ||
	       (colons && !word[strspn(word, "0123456789abcdefABCDEF:")]);
}

/* These are names all the same, so that a file which has one can still be reloaded. */
static inline void name_doubt(struct line_reader *reader, const char *word)
{
	if (name_is_almost_ip(word))
		line_doubt(reader, "\"%s\" is not a valid IP address, so it counts as a name",
			   word);
	else if (strpbrk(word, "[]{}*?"))
		line_doubt(reader,
			   "\"%s\" counts as one name; ranges and patterns are not expanded, so "
			   "write a line for each name",
			   word);
	else if (strpbrk(word, "$`%<>()"))
		line_doubt(reader,
			   "\"%s\" counts as a name as it stands; variables and commands are not "
			   "expanded",
			   word);
	else if (strchr(":=", word[strlen(word) - 1]))
		line_doubt(reader,
			   "the name \"%s\" ends in punctuation; put only blanks between fields",
			   word);
	else if (strstr(word, "\xe2\x80"))
		line_doubt(reader, "the name \"%s\" has a word processor's punctuation in it",
			   word);
}

/* False after an error. A mistyped IP address must not pass for a name. */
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
	if (!key_is_ip(key))
		name_doubt(reader, word);
	return true;
}

#endif
