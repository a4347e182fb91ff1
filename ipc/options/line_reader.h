/* The one reader of lines and words behind all four file formats. */
#ifndef IPC_OPTIONS_LINE_READER_H
#define IPC_OPTIONS_LINE_READER_H

#include <stdio.h>

#include <util/base.h>

#include "ipc/options/diagnostics.h"

enum {
	LINE_MAX_WORDS = 64,
	LINE_MAX_DIAGNOSTICS = 50 /* shown for one file; all are counted */
};

/* To start reading, set the first three members and zero the rest. */
struct line_reader {
	FILE *file;
	const char *name; /* for messages */
	struct diagnostics *diagnostics;

	char *text;   /* the current line, without its end */
	bool damaged; /* it was not text: `text` is empty, and the diagnostic has been made */
	uint64_t number;
	char *words[LINE_MAX_WORDS];
	int error; /* ends the reading; the caller may set it too */

	unsigned diagnostics_shown;
	char *buffer; /* getline()'s */
	size_t capacity;
	char *unread, *end;
};

/* Returns the error that ended the reading, if any. The file stays open. */
int line_reader_close(struct line_reader *reader);

/* False at the end of the file or on an error. */
bool line_next(struct line_reader *reader);

/* Turns the blanks and quotes of word processors into plain ones. Returns the first non-blank. */
char *line_tidy(struct line_reader *reader);
/* Fills `words` and returns how many: 0 for a blank line, a comment, or after a diagnostic. */
size_t line_split(struct line_reader *reader);
/* Writes a line that line_split() reads as these words, which it once returned. */
void line_write(FILE *out, char *const *words, size_t count);

/* An error leaves the line out; a doubt keeps it. */
void line_error(struct line_reader *reader, const char *format, ...) PRINTF_LIKE(2);
void line_doubt(struct line_reader *reader, const char *format, ...) PRINTF_LIKE(2);
/* Doubts the words after the first `wanted` of `count`, if there are any. */
void line_doubt_surplus(struct line_reader *reader, size_t count, size_t wanted);

/* Reads digits, which `0x` makes hexadecimal, and returns their end. NULL if none or too many. */
const char *digits_read(const char *text, unsigned base, uint64_t *value);

/* True if the whole word is such a number, and within the bounds. */
static inline bool number_read(const char *word, unsigned base, uint64_t least, uint64_t most,
			       uint64_t *value)
{
	const char *end = digits_read(word, base, value);

	return end && !*end && *value >= least && *value <= most;
}

#endif
