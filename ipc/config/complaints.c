#include "ipc/config/complaints.h"

#include <stdarg.h>

#include <util/escape.h>

enum {
	CAUSE_SIZE = 500
};

void complaints_say(const struct complaints *complaints, const char *path, const char *format, ...)
{
	char cause[CAUSE_SIZE], message[COMPLAINT_SIZE], escaped[COMPLAINT_SIZE];
	va_list arguments;

	if (!complaints->say)
		return;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	snprintf(message, sizeof(message), "%.520s: %s", path, cause);
	complaints->say(complaints->context, escape_text(escaped, sizeof(escaped), message));
}
