/* The two formats that list addresses: the address file and the hosts file. */
#include <util/key.h>

#include "broker/config/address_file.h"
#include "ipc/options/preload.h"
#include "tests/fuzz/fuzz.h"

static void require_normal(const struct acm_key *key)
{
	const struct acm_key normal = key_make(key->type, key->bytes);

	REQUIRE(key_length(key->type, key->bytes) && key_equal(key, &normal));
}

static void check_host(UNUSED void *context, const struct acm_key *address,
		       const union ibv_gid *gid)
{
	require_normal(address);
	REQUIRE(gid->global.interface_id);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct diagnostics diagnostics = {.say = require_plain_text};
	const bool allow_ips = size % 2;
	struct address_file addresses;
	FILE *file = file_of(data, size);

	REQUIRE(!address_file_read(&addresses, file, "addresses", allow_ips, &diagnostics));
	ARRAY_FOREACH(line, addresses.lines, addresses.count) {
		const struct acm_key written = key_parse(line->text);

		require_normal(&line->key);
		REQUIRE(key_equal(&line->key, &written) && (allow_ips || !key_is_ip(&line->key)));
		REQUIRE(line->port && *line->device && (!line->pkey || line->pkey & 0x7fff));
		for (const struct address_line *above = addresses.lines; above < line; above++)
			REQUIRE(!key_equal(&above->key, &line->key));
	}
	address_file_free(&addresses);

	rewind(file);
	REQUIRE(!hosts_file_read(file, "hosts", check_host, NULL, &diagnostics));
	fclose(file);
	return 0;
}
