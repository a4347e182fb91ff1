#include "ipc/options/diagnostics.h"

#include <stdarg.h>

#include <util/escape.h>

enum {
	CAUSE_SIZE = 500
};

void diagnostics_say(const struct diagnostics *diagnostics, const char *path, const char *format,
		     ...)
{
	char cause[CAUSE_SIZE], message[DIAGNOSTIC_SIZE], escaped[DIAGNOSTIC_SIZE];
	va_list arguments;

	if (!diagnostics->say)
		return;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	snprintf(message, sizeof(message), "%.520s: %s", path, cause);
	diagnostics->say(diagnostics->context, escape_text(escaped, sizeof(escaped), message));
}
