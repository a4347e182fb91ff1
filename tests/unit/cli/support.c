#include "support.h"

#include <sys/mman.h>

static int captured, real_out, real_err;

void capture_begin(void)
{
	captured = memfd_create("captured", 0);
	real_out = dup(STDOUT_FILENO);
	real_err = dup(STDERR_FILENO);
	dup2(captured, STDOUT_FILENO);
	dup2(captured, STDERR_FILENO);
}

const char *capture_end(void)
{
	static char text[1 << 20];
	ssize_t size;

	fflush(stdout);
	dup2(real_out, STDOUT_FILENO);
	dup2(real_err, STDERR_FILENO);
	size = pread(captured, text, sizeof(text) - 1, 0);
	cr_assert_geq(size, 0);
	text[size] = '\0';
	close(captured);
	close(real_out);
	close(real_err);
	return text;
}

void assert_contains(const char *text, const char *part)
{
	cr_assert(strstr(text, part), "no '%s' in:\n%s", part, text);
}

void assert_printable(const char *text)
{
	for (const char *at = text; *at; at++)
		if (*at != '\n' && (*at < ' ' || *at > '~'))
			cr_assert_fail("byte %d at %td", *at, at - text);
}

struct ibv_path_record path_to(uint16_t lid)
{
	return (struct ibv_path_record){
		.dgid.global = {htobe64(0xfe80ULL << 48), htobe64(lid)},
		.sgid.global = {htobe64(0xfe80ULL << 48), htobe64(2)},
		.dlid = htobe16(lid),
		.slid = htobe16(2),
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
		.pkey = 0xffff,
		.mtu = 0x80 | IBV_MTU_2048,
		.rate = 0x80 | IBV_RATE_40_GBPS,
		.packetlifetime = 0x80 | 18,
	};
}
