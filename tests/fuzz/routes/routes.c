/* The route file: what it gives a port is in range, and has each destination once. */
#include <endian.h>
#include <errno.h>

#include "ipc/options/preload.h"
#include "tests/fuzz/fuzz.h"

static void check_route(void *context, const struct acm_route *route)
{
	uint16_t *last_lid = context;

	REQUIRE(route->dlid > *last_lid && route->dlid < 0xc000 && route->guid);
	REQUIRE(route->sl <= 15 && route->mtu >= IBV_MTU_256 && route->mtu <= IBV_MTU_4096);
	REQUIRE(route->rate >= IBV_RATE_2_5_GBPS && route->rate <= 63);
	*last_lid = route->dlid;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct diagnostics diagnostics = {.say = require_plain_text};
	FILE *file = file_of(data, size);
	uint16_t last_lid = 0;
	const int error = route_file_read(file, "routes", htobe64(0x22), 2,
					  size % 4 ? check_route : NULL, &last_lid, &diagnostics);

	REQUIRE(!error || (error == -ENOENT && !last_lid));
	fclose(file);
	return 0;
}
