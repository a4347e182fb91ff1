/* What the fuzz targets share. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdio.h>

#include <util/base.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                                        \
	do {                                                                                      \
		if (!(condition)) {                                                               \
			fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                                  \
		}                                                                                 \
	} while (0)

/* An input that is being used up from the front. */
struct input {
	const uint8_t *data;
	size_t size;
};

static inline void input_skip(struct input *input, size_t size)
{
	size = MIN(size, input->size);
	input->data += size;
	input->size -= size;
}

/* Fills `out` from the input, and with zeros once that has run out. Returns the bytes taken. */
static inline size_t input_take(struct input *input, void *out, size_t size)
{
	const size_t taken = MIN(size, input->size);

	memset(out, 0, size);
	memcpy(out, input->data, taken);
	input_skip(input, taken);
	return taken;
}

static inline uint8_t input_byte(struct input *input)
{
	uint8_t byte;

	input_take(input, &byte, sizeof(byte));
	return byte;
}

static inline FILE *file_of(const void *data, size_t size)
{
	FILE *file = fmemopen((void *)data, size, "r");

	REQUIRE(file);
	return file;
}

/* For `struct diagnostics`: whatever the file held, a message is one line of plain text. */
static inline void require_plain_text(UNUSED void *context, const char *text)
{
	for (; *text; text++)
		REQUIRE(*text >= ' ' && *text <= '~');
}

#endif
