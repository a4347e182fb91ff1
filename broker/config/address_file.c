/* Reads the address file: `name device port pkey`. */
#include "broker/config/address_file.h"

#include <errno.h>
#include <strings.h>

#include <util/table.h>

#include "ipc/options/address_word.h"

enum {
	FIELD_COUNT = 4,
	PARTITION_MASK = 0x7fff,
	INDEX_SIZE = 2 * ADDRESS_FILE_MAX_LINES
};

static bool endpoint_parse(struct line_reader *reader, struct address_line *line)
{
	const char *device = reader->words[1], *port = reader->words[2], *pkey = reader->words[3];
	uint64_t number;

	if (!*device || strlen(device) >= sizeof(line->device)) {
		line_error(reader, "the device \"%.70s\" must have 1 to %zu bytes, as mlx5_0 does",
			   device, sizeof(line->device) - 1);
		return false;
	}
	COPY_TEXT(line->device, device);
	if (!number_read(port, 10, 1, UINT8_MAX, &number)) {
		line_error(reader, "the port cannot be \"%.60s\"; give 1 to 255", port);
		return false;
	}
	line->port = (uint8_t)number;
	if (!strcasecmp(pkey, "default"))
		return true;
	if (!number_read(pkey, 16, 1, UINT16_MAX, &number) || !(number & PARTITION_MASK)) {
		line_error(reader,
			   "the pkey cannot be \"%.60s\"; give default, or 0x0001 to 0xffff "
			   "in hexadecimal, except 0x8000",
			   pkey);
		return false;
	}
	line->pkey = (uint16_t)number;
	return true;
}

static bool line_parse(struct line_reader *reader, bool allow_ips, struct address_line *line)
{
	const size_t count = line_split(reader);

	if (count < FIELD_COUNT) {
		if (count)
			line_error(reader,
				   "this line has %zu of the 4 fields `name device port pkey`, "
				   "as in `node1 mlx5_0 1 default`",
				   count);
		return false;
	}
	memset(line, 0, sizeof(*line));
	if (!address_word_read(reader, &line->key) || !endpoint_parse(reader, line))
		return false;
	COPY_TEXT(line->text, reader->words[0]);
	if (key_is_ip(&line->key) && !allow_ips) {
		line_doubt(reader,
			   "%s is ignored; IP addresses count here only with "
			   "`support_ips_in_addr_cfg 1` in the options file",
			   line->text);
		return false;
	}
	line_doubt_surplus(reader, count, FIELD_COUNT);
	return true;
}

/* The index holds line positions plus one. Returns the slot that has this key, or a free one. */
static uint16_t *index_slot(uint16_t *index, const struct address_file *addresses,
			    const struct acm_key *key)
{
	size_t at = hash_bytes(key, sizeof(*key)) % INDEX_SIZE;

	while (index[at] && !key_equal(&addresses->lines[index[at] - 1].key, key))
		at = (at + 1) % INDEX_SIZE;
	return &index[at];
}

static int line_add(struct address_file *addresses, struct line_reader *reader, uint16_t *index,
		    const struct address_line *line)
{
	uint16_t *slot = index_slot(index, addresses, &line->key);

	if (*slot) {
		const struct address_line *first = &addresses->lines[*slot - 1];

		if (strcasecmp(first->device, line->device) || first->port != line->port ||
		    (first->pkey ^ line->pkey) & PARTITION_MASK)
			line_error(reader,
				   "%s already belongs to an endpoint of %s port %d; an address "
				   "can have only one",
				   line->text, first->device, first->port);
		return 0;
	}
	if (addresses->count == ADDRESS_FILE_MAX_LINES) {
		line_error(reader, "there may be only %d addresses", ADDRESS_FILE_MAX_LINES);
		return 0;
	}
	if (powerof2(addresses->count)) {
		struct address_line *lines = reallocarray(
			addresses->lines, MAX(1, 2 * addresses->count), sizeof(*lines));

		if (!lines)
			return -ENOMEM;
		addresses->lines = lines;
	}
	memcpy(&addresses->lines[addresses->count++], line, sizeof(*line));
	*slot = (uint16_t)addresses->count;
	return 0;
}

int address_file_read(struct address_file *addresses, FILE *file, const char *name, bool allow_ips,
		      struct diagnostics *diagnostics)
{
	uint16_t index[INDEX_SIZE] = {0};
	struct line_reader reader = {.file = file, .name = name, .diagnostics = diagnostics};
	struct address_line line;
	int error;

	*addresses = (struct address_file){0};
	if (!file)
		return 0;
	while (line_next(&reader))
		if (line_parse(&reader, allow_ips, &line))
			reader.error = line_add(addresses, &reader, index, &line);
	error = line_reader_close(&reader);
	if (error)
		address_file_free(addresses);
	return error;
}

void address_file_free(struct address_file *addresses)
{
	free(addresses->lines);
	*addresses = (struct address_file){0};
}
