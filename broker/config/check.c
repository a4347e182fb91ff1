/* `ibacm --check`: reads the files as the daemon would, and touches nothing else. */
#include "broker/config/check.h"

#include <errno.h>
#include <grp.h>

#include <util/escape.h>

#include "broker/config/snapshot.h"

enum {
	NOBODY = 65534
};

static void print_passed(const char *path, bool exists)
{
	char shown[PATH_MAX];

	printf("%s: %s\n", escape_text(shown, sizeof(shown), path),
	       exists ? "ok" : "absent, so the defaults apply");
	fflush(stdout);
}

/* EINVAL is a user namespace with no other user, whose root is not the machine's. */
static int give_up_root(const struct config_snapshot *snapshot)
{
	if (geteuid() ||
	    (!options_hosts_file(&snapshot->options) && !options_route_file(&snapshot->options)))
		return 0;
	if (setresgid(NOBODY, NOBODY, NOBODY) || setgroups(0, NULL) ||
	    setresuid(NOBODY, NOBODY, NOBODY))
		return errno == EINVAL ? 0 : -EPERM;
	return 0;
}

static int check(const struct config_sources *sources)
{
	struct config_snapshot snapshot;
	const int error = config_snapshot_take(&snapshot, sources);
	bool failed;

	if (error) {
		fputs(error == -EPERM ? "ibacm: cannot give up root to read the hosts and route "
					"files; run the check as another user\n"
				      : "ibacm: out of memory\n",
		      stderr);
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
					      .passed = print_passed,
					      .before_preload = give_up_root});
}

int config_check_strictly(const char *options_path, const char *address_path,
			  const char *provider_directory)
{
	return check(&(struct config_sources){.options_path = options_path,
					      .address_path = address_path,
					      .provider_directory = provider_directory,
					      .purpose = CONFIG_FOR_STRICT_CHECK,
					      .passed = print_passed,
					      .before_preload = give_up_root});
}
