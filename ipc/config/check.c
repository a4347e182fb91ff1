/* `ibacm --check`: reads the files as the daemon would, and touches nothing else. */
#include "ipc/config/check.h"

#include <util/escape.h>

#include "ipc/config/snapshot.h"

static void print_passed(const char *path, bool exists)
{
	char shown[PATH_MAX];

	printf("%s: %s\n", escape_text(shown, sizeof(shown), path),
	       exists ? "ok" : "absent, so the defaults apply");
	fflush(stdout);
}

static int check(const struct config_sources *sources)
{
	struct config_snapshot snapshot;
	bool failed;

	if (config_snapshot_take(&snapshot, sources)) {
		fputs("ibacm: out of memory\n", stderr);
		return EXIT_FAILURE;
	}
	fputs(snapshot.notes, stderr);
	failed = snapshot.errors || snapshot.doubts;
	config_snapshot_free(&snapshot);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int config_check(const char *options_path, const char *address_path)
{
	return check(&(struct config_sources){.options_path = options_path,
					      .address_path = address_path,
					      .purpose = CONFIG_FOR_CHECK,
					      .passed = print_passed});
}

int config_check_strictly(const char *options_path, const char *address_path,
			  const char *provider_directory)
{
	return check(&(struct config_sources){.options_path = options_path,
					      .address_path = address_path,
					      .provider_directory = provider_directory,
					      .purpose = CONFIG_FOR_STRICT_CHECK,
					      .passed = print_passed});
}
