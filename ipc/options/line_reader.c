/* Finds the lines of a file, whatever ends them, and says what is wrong with one. */
#include "ipc/options/line_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio_ext.h>

enum {
	CAUSE_SIZE = 400,
	PLACE_SIZE = 524
};

static void diagnose(struct line_reader *reader, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static void diagnose(struct line_reader *reader, const char *format, va_list arguments)
{
	char cause[CAUSE_SIZE] = "too many faults; the rest are not shown";
	char place[PLACE_SIZE];

	if (!reader->diagnostics->say || reader->diagnostics_shown > LINE_MAX_DIAGNOSTICS)
		return;
	if (reader->diagnostics_shown++ < LINE_MAX_DIAGNOSTICS)
		vsnprintf(cause, sizeof(cause), format, arguments);
	snprintf(place, sizeof(place), "%.500s:%" PRIu64, reader->name, reader->number);
	diagnostics_say(reader->diagnostics, place, "%s", cause);
}

void line_error(struct line_reader *reader, const char *format, ...)
{
	va_list arguments;

	reader->diagnostics->errors++;
	va_start(arguments, format);
	diagnose(reader, format, arguments);
	va_end(arguments);
}

void line_doubt(struct line_reader *reader, const char *format, ...)
{
	va_list arguments;

	reader->diagnostics->doubts++;
	va_start(arguments, format);
	diagnose(reader, format, arguments);
	va_end(arguments);
}

/* By its byte order mark, or by the zero half of its first two characters. */
static bool is_utf16(const char *bytes, size_t size)
{
	if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2)))
		return true;
	return size >= 4 && !bytes[0] != !bytes[1] && !bytes[0] == !bytes[2] &&
	       !bytes[1] == !bytes[3];
}

int line_reader_close(struct line_reader *reader)
{
	free(reader->buffer);
	reader->buffer = NULL;
	return reader->error;
}

/* Reads up to the next LF. That is several lines if they end in CR alone. */
static bool fill_buffer(struct line_reader *reader)
{
	ssize_t size;

	/* A route file has tens of millions of lines, and only this thread reads it. */
	if (!reader->buffer)
		__fsetlocking(reader->file, FSETLOCKING_BYCALLER);
	size = getline(&reader->buffer, &reader->capacity, reader->file);
	if (ferror_unlocked(reader->file) || (size < 0 && !feof(reader->file)))
		reader->error = errno ? -errno : -EIO;
	if (size < 0 || reader->error)
		return false;
	if (!reader->number && is_utf16(reader->buffer, (size_t)size)) {
		reader->number = 1;
		line_error(reader, "this file is UTF-16, so none of it is used; save it as UTF-8, "
				   "or convert it with `iconv -f UTF-16 -t UTF-8`");
		return false;
	}
	reader->unread = reader->buffer;
	reader->end = reader->buffer + size;
	return true;
}

bool line_next(struct line_reader *reader)
{
	char *stop;

	if (reader->error || (reader->unread == reader->end && !fill_buffer(reader)))
		return false;
	reader->number++;
	reader->text = reader->unread;
	reader->damaged = false;
	stop = reader->text + strcspn(reader->text, "\r\n");
	while (!*stop && stop < reader->end) {
		reader->damaged = true;
		stop += 1 + strcspn(stop + 1, "\r\n");
	}
	reader->unread = stop + (*stop != '\0');
	if (*stop == '\r' && *reader->unread == '\n')
		reader->unread++;
	*stop = '\0';
	if (reader->damaged) {
		line_error(reader, "this line has a NUL byte; the file is damaged or is not text");
		reader->text[0] = '\0';
	}
	return true;
}
