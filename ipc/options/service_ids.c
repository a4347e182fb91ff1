#include "ipc/options/service_ids.h"

#include <inttypes.h>
#include <strings.h>

#include <rdma/rdma_user_cm.h>

#include "ipc/options/line_reader.h"

#define SEPARATORS ", "

enum {
	PORT_BITS = 16
};

static const uint64_t port_spaces[] = {RDMA_PS_IPOIB, RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB};

struct range_list {
	FILE *out;
	size_t count;
};

static void range_add(struct range_list *list, uint64_t first, uint64_t last)
{
	fprintf(list->out, "%s0x%" PRIx64 "-0x%" PRIx64, list->count++ ? " " : "", first, last);
}

/* Returns the end of the item, or NULL if it is not valid. */
static const char *item_read(const char *text, struct range_list *list)
{
	const bool is_id = !strncasecmp(text, "0x", 2);
	uint64_t first = 0, last;

	text = digits_read(text, 10, &first);
	last = first;
	if (text && *text == '-')
		text = digits_read(text + 1, 10, &last);
	if (!text || !strchr(SEPARATORS, *text) || last < first || (!is_id && last > UINT16_MAX))
		return NULL;
	if (is_id)
		range_add(list, first, last);
	else
		ARRAY_FOREACH(space, port_spaces, ARRAY_SIZE(port_spaces))
			range_add(list, *space << PORT_BITS | first, *space << PORT_BITS | last);
	return text;
}

static bool word_read(const char *text, struct range_list *list)
{
	while (text && *(text += strspn(text, SEPARATORS)))
		text = item_read(text, list);
	return text != NULL;
}

char *service_ids_parse(char *const *words, size_t count)
{
	char *text = NULL;
	size_t size;
	struct range_list list = {.out = open_memstream(&text, &size)};
	bool is_valid = true;

	if (!list.out)
		return NULL;
	ARRAY_FOREACH(word, words, count)
		is_valid &= word_read(*word, &list);
	if (!fclose(list.out) && is_valid && list.count && list.count <= SERVICE_IDS_MAX_RANGES)
		return text;
	free(text);
	return NULL;
}
