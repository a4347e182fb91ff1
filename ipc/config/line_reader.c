/* Finds the lines of a file, whatever ends them, and says what is wrong with one. */
#include "ipc/config/line_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>

enum {
	BUFFER_SIZE = 2 * LINE_MAX_LENGTH,
	/* Something like /dev/zero has no line end to wait for. */
	HOPELESS_LENGTH = 16 << 20,
	CAUSE_SIZE = 400,
	PLACE_SIZE = 524
};

static void complain(struct line_reader *reader, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static void complain(struct line_reader *reader, const char *format, va_list arguments)
{
	char cause[CAUSE_SIZE] = "too many faults; the rest are not shown";
	char place[PLACE_SIZE];

	if (!reader->complaints->say || reader->complaints_shown > LINE_MAX_COMPLAINTS)
		return;
	if (reader->complaints_shown++ < LINE_MAX_COMPLAINTS)
		vsnprintf(cause, sizeof(cause), format, arguments);
	snprintf(place, sizeof(place), "%.500s:%" PRIu64, reader->name, reader->number);
	complaints_say(reader->complaints, place, "%s", cause);
}

void line_error(struct line_reader *reader, const char *format, ...)
{
	va_list arguments;

	reader->complaints->errors++;
	va_start(arguments, format);
	complain(reader, format, arguments);
	va_end(arguments);
}

void line_doubt(struct line_reader *reader, const char *format, ...)
{
	va_list arguments;

	reader->complaints->doubts++;
	va_start(arguments, format);
	complain(reader, format, arguments);
	va_end(arguments);
}

/* Moves the unread bytes to the front and reads more. A NUL follows the last, to stop searches. */
static void refill(struct line_reader *reader)
{
	const size_t kept = reader->end - reader->start;

	memmove(reader->buffer, reader->buffer + reader->start, kept);
	reader->start = 0;
	errno = 0;
	reader->end = kept + fread(reader->buffer + kept, 1, BUFFER_SIZE - kept, reader->file);
	reader->buffer[reader->end] = '\0';
	reader->at_end = reader->end < BUFFER_SIZE;
	if (ferror(reader->file))
		reader->error = errno ? -errno : -EIO;
}

/* By its byte order mark, or by the zero half of its first two characters. */
static bool is_utf16(const char *bytes, size_t size)
{
	if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2)))
		return true;
	return size >= 4 && !bytes[0] != !bytes[1] && !bytes[0] == !bytes[2] &&
	       !bytes[1] == !bytes[3];
}

int line_reader_open(struct line_reader *reader, FILE *file, const char *name,
		     struct complaints *complaints)
{
	*reader = (struct line_reader){.file = file, .name = name, .complaints = complaints};
	reader->buffer = malloc(BUFFER_SIZE + 1);
	if (!reader->buffer)
		return -ENOMEM;
	refill(reader);
	if (is_utf16(reader->buffer, reader->end)) {
		reader->number = 1;
		line_error(reader, "this file is UTF-16, so none of it is used; save it as UTF-8, "
				   "or convert it with `iconv -f UTF-16 -t UTF-8`");
		reader->start = reader->end;
		reader->at_end = true;
	}
	return 0;
}

int line_reader_close(struct line_reader *reader)
{
	free(reader->buffer);
	reader->buffer = NULL;
	return reader->error;
}

/* Returns the length of the line at `start`. Of a longer one, only the beginning is kept. */
static size_t find_line_end(struct line_reader *reader)
{
	size_t length = 0, dropped = 0;

	while (!reader->error) {
		const char *line = reader->buffer + reader->start;

		length += strcspn(line + length, "\r\n");
		if (line[length])
			break;
		if (reader->start + length < reader->end) {
			reader->damaged = true;
			length++;
			continue;
		}
		if (reader->at_end)
			break;
		if (length > LINE_MAX_LENGTH) {
			dropped += length - LINE_MAX_LENGTH;
			length = LINE_MAX_LENGTH;
			reader->end = reader->start + length;
		}
		if (dropped > HOPELESS_LENGTH)
			reader->error = -EFBIG;
		else
			refill(reader);
	}
	reader->cut = dropped || length > LINE_MAX_LENGTH;
	return length;
}

static bool has_more(struct line_reader *reader)
{
	if (reader->start == reader->end && !reader->at_end && !reader->error)
		refill(reader);
	return reader->start < reader->end && !reader->error;
}

bool line_next(struct line_reader *reader)
{
	size_t length;

	if (reader->after_cr && has_more(reader) && reader->buffer[reader->start] == '\n')
		reader->start++;
	if (!has_more(reader))
		return false;
	reader->number++;
	reader->damaged = false;
	length = find_line_end(reader);
	if (reader->error)
		return false;

	reader->text = reader->buffer + reader->start;
	reader->after_cr = reader->text[length] == '\r';
	reader->start = MIN(reader->start + length + 1, reader->end);
	reader->text[MIN(length, LINE_MAX_LENGTH)] = '\0';
	if (reader->damaged) {
		line_error(reader, "this line has a NUL byte; the file is damaged or is not text");
		reader->text[0] = '\0';
		reader->cut = false;
	}
	return true;
}
