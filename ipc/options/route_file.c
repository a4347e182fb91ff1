/*
 * Reads OpenSM's dump of path records, opensm_full_v1. The file grows with the square of the
 * fabric, so one pass keeps a single entry for each LID: its GUID, and its row in our section.
 */
#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "ipc/options/line_reader.h"
#include "ipc/options/preload.h"

enum {
	LAST_UNICAST_LID = 0xbfff,
	LAST_SL = 15,
	LAST_RATE = 63
};

/* An MTU of 0 is `UNREACHABLE`. */
struct row {
	uint8_t sl, mtu, rate;
};

struct destination {
	uint64_t guid;
	uint64_t row_line; /* 0 while it has no row */
	struct row row;
	bool is_ambiguous; /* the file says two things about it, so it is left to the SA */
};

struct reading {
	struct line_reader reader;
	struct destination *by_lid;
	uint64_t highest_row_lid;
	uint64_t guid;
	uint16_t lid;
	bool wants_all, found;
	enum {
		BEFORE_ANY,
		WANTED,
		UNWANTED
	} section;
	uint64_t section_line; /* rows above this line are not compared with those below */
};

/* Each of these takes what it is named for, and any blanks before it. NULL passes through. */
static const char *take_blanks(const char *at)
{
	while (at && (*at == ' ' || *at == '\t'))
		at++;
	return at;
}

static const char *take_text(const char *at, const char *text)
{
	at = take_blanks(at);
	return at && !strncasecmp(at, text, strlen(text)) ? at + strlen(text) : NULL;
}

static const char *take_colon(const char *at)
{
	at = take_blanks(at);
	return at && *at == ':' ? at + 1 : NULL;
}

static const char *take_number(const char *at, unsigned base, uint64_t least, uint64_t most,
			       uint64_t *value)
{
	at = at ? digits_read(take_blanks(at), base, value) : NULL;
	return at && *value >= least && *value <= most ? at : NULL;
}

static bool is_line_end(const char *at)
{
	at = take_blanks(at);
	return at && (*at == '#' || !*at);
}

static void read_heading(struct reading *reading, const char *text)
{
	const char *at = take_text(take_text(text, "Channel"), "Adapter");
	struct destination *port;
	uint64_t guid = 0, lid = 0;

	at = at ? at : take_text(text, "Switch");
	at = at ? at : take_text(text, "Router");
	at = take_number(at, 16, 1, UINT64_MAX, &guid);
	at = take_text(take_text(take_text(at, ","), "base"), "LID");
	at = take_number(at, 10, 0, LAST_UNICAST_LID, &lid);
	/* The rows under a spoilt heading must not pass for more of the section above. */
	reading->section = UNWANTED;
	if (!take_text(at, ",") && !is_line_end(at)) {
		line_error(&reading->reader,
			   "\"%.60s\" is neither a row nor a heading like `Channel Adapter "
			   "0x0002c90300012345, base LID 7,`; the rows under it are left out",
			   text);
		return;
	}
	port = &reading->by_lid[lid];
	if (lid && port->guid && port->guid != guid) {
		line_error(&reading->reader,
			   "LID %" PRIu64 " already belongs to 0x%016" PRIx64
			   "; no path to it is preloaded",
			   lid, port->guid);
		port->is_ambiguous = true;
	}
	port->guid = guid;
	if (reading->wants_all)
		reading->section_line = reading->reader.number;
	if (reading->wants_all || (guid == reading->guid && lid == reading->lid)) {
		reading->section = WANTED;
		reading->found = true;
	}
}

static bool row_parse(const char *at, uint64_t *lid, struct row *row)
{
	uint64_t sl = 0, mtu = 0, rate = 0;
	const char *end;

	/* Stock reads 0010 as octal, and its writer may have meant hexadecimal. */
	if (at[0] == '0' && isdigit((unsigned char)at[1]))
		return false;
	at = take_colon(take_number(at, 10, 1, LAST_UNICAST_LID, lid));
	end = take_number(at, 10, 0, LAST_SL, &sl);
	if (end) {
		end = take_number(take_colon(end), 10, IBV_MTU_256, IBV_MTU_4096, &mtu);
		end = take_number(take_colon(end), 10, IBV_RATE_2_5_GBPS, LAST_RATE, &rate);
	} else {
		end = take_text(at, "UNREACHABLE");
	}
	*row = (struct row){(uint8_t)sl, (uint8_t)mtu, (uint8_t)rate};
	return is_line_end(end);
}

static void read_row(struct reading *reading, const char *text)
{
	struct line_reader *reader = &reading->reader;
	struct destination *destination;
	struct row row;
	uint64_t lid = 0;

	if (reading->section == BEFORE_ANY) {
		line_error(reader, "rows before the first heading belong to no port");
		reading->section = UNWANTED;
		return;
	}
	if (!row_parse(text, &lid, &row)) {
		line_error(reader,
			   "\"%.60s\" is not `LID : SL : MTU : RATE` or `LID : UNREACHABLE`; "
			   "give a LID of 0x1 to 0xbfff, an SL of 0 to 15, and the codes 1 to 5 "
			   "for the MTU and 2 to 63 for the rate",
			   text);
		return;
	}
	destination = &reading->by_lid[lid];
	if (destination->row_line > reading->section_line &&
	    memcmp(&destination->row, &row, sizeof(row))) {
		line_error(reader,
			   "LID 0x%04" PRIX64 " has a different row on line %" PRIu64
			   "; neither is used",
			   lid, destination->row_line);
		destination->is_ambiguous = true;
	}
	destination->row = row;
	destination->row_line = reader->number;
	reading->highest_row_lid = MAX(reading->highest_row_lid, lid);
}

static void read_line(struct reading *reading)
{
	const char *text = take_blanks(reading->reader.text);

	if (reading->reader.damaged)
		reading->section = UNWANTED;
	/* Nearly every line is a row of another port's, and ends here. */
	if (reading->section == UNWANTED && isdigit((unsigned char)*text))
		return;
	text = line_tidy(&reading->reader);
	if (!isdigit((unsigned char)*text)) {
		if (!is_line_end(text))
			read_heading(reading, text);
	} else if (reading->section != UNWANTED) {
		read_row(reading, text);
	}
}

static void give_routes(struct reading *reading, route_fn *each, void *context)
{
	for (unsigned lid = 1; lid <= reading->highest_row_lid; lid++) {
		const struct destination *destination = &reading->by_lid[lid];
		const struct row *row = &destination->row;

		if (!row->mtu || destination->is_ambiguous)
			continue;
		reading->reader.number = destination->row_line;
		if (!destination->guid)
			line_error(&reading->reader,
				   "no heading has base LID %u (0x%04X), so its GUID "
				   "is unknown; is the file cut short?",
				   lid, lid);
		else if (each)
			each(context, &(struct acm_route){htobe64(destination->guid), (uint16_t)lid,
							  row->sl, row->mtu, row->rate});
	}
}

int route_file_read(FILE *file, const char *name, __be64 port_guid, uint16_t lid, route_fn *each,
		    void *context, struct diagnostics *diagnostics)
{
	AUTO_FREE struct destination *by_lid = calloc(LAST_UNICAST_LID + 1, sizeof(*by_lid));
	struct reading reading = {
		.reader = {.file = file, .name = name, .diagnostics = diagnostics},
		.by_lid = by_lid,
		.guid = be64toh(port_guid),
		.lid = lid,
		.wants_all = !each};
	int error;

	if (!by_lid)
		return -ENOMEM;
	while (line_next(&reading.reader))
		read_line(&reading);
	error = line_reader_close(&reading.reader);
	if (error)
		return error;
	if (reading.section == BEFORE_ANY) {
		reading.reader.number = 1;
		line_error(&reading.reader, "this file has no heading, so it describes no port");
	}
	give_routes(&reading, each, context);
	return reading.found || !each ? 0 : -ENOENT;
}
