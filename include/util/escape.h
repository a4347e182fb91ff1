/* Keeps outside text from acting on logs and terminals. */
#ifndef UTIL_ESCAPE_H
#define UTIL_ESCAPE_H

#include <stdio.h>

/* Copies as much as fits, with every byte that is not printable ASCII written as \xNN. */
static inline const char *escape_text(char *out, size_t size, const char *text)
{
	size_t used = 0;

	for (; *text; text++) {
		const unsigned char byte = (unsigned char)*text;
		const size_t width = byte >= ' ' && byte <= '~' ? 1 : 4;

		if (used + width >= size)
			break;
		snprintf(out + used, size - used, width == 1 ? "%c" : "\\x%02x", byte);
		used += width;
	}
	out[used] = '\0';
	return out;
}

#endif
