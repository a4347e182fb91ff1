/* `ibacm --check`: reads the files as the daemon would, and touches nothing else. */
#include "ipc/config/check.h"

#include <errno.h>

#include <util/escape.h>

#include "ipc/config/address_file.h"
#include "ipc/config/options.h"
#include "ipc/config/preload.h"
#include "ipc/paths.h"

struct check {
	struct options options;
	struct complaints complaints;
};

typedef int check_fn(struct check *check, FILE *file, const char *path);

static void print_complaint(UNUSED void *context, const char *text)
{
	fprintf(stderr, "%s\n", text);
}

static int check_options(struct check *check, FILE *file, const char *path)
{
	return options_read(&check->options, file, path, &check->complaints);
}

static int check_addresses(struct check *check, FILE *file, const char *path)
{
	struct address_file addresses;
	const int error = address_file_read(
		&addresses, file, path, check->options.support_ips_in_addr_cfg, &check->complaints);

	address_file_free(&addresses);
	return error;
}

static int check_hosts(struct check *check, FILE *file, const char *path)
{
	return hosts_file_read(file, path, NULL, NULL, &check->complaints);
}

static int check_routes(struct check *check, FILE *file, const char *path)
{
	return route_file_read(file, path, 0, 0, NULL, NULL, &check->complaints);
}

static void check_file(struct check *check, check_fn *reader, const char *path, bool must_exist)
{
	const struct complaints before = check->complaints;
	FILE *file = fopen(path, "re");
	const int error = file ? reader(check, file, path) : -errno;
	char shown[PATH_MAX];

	if (file)
		fclose(file);
	escape_text(shown, sizeof(shown), path);
	if (error == -ENOENT && !must_exist) {
		printf("%s: absent, so the defaults apply\n", shown);
	} else if (error) {
		fprintf(stderr, "%s: cannot be read: %s\n", shown, strerror(-error));
		check->complaints.errors++;
	} else if (check->complaints.errors == before.errors &&
		   check->complaints.doubts == before.doubts) {
		printf("%s: ok\n", shown);
	}
	fflush(stdout);
}

int config_check(const char *options_path, const char *address_path)
{
	struct check check = {.complaints.say = print_complaint};
	const struct options *options = &check.options;

	check_file(&check, check_options, options_path ? options_path : OPTIONS_FILE_PATH,
		   options_path);
	check_file(&check, check_addresses, address_path ? address_path : ADDRESS_FILE_PATH,
		   address_path);
	if (options_hosts_file(options))
		check_file(&check, check_hosts, options->addr_data_file, true);
	if (options_route_file(options))
		check_file(&check, check_routes, options->route_data_file, true);
	options_free(&check.options);
	return check.complaints.errors || check.complaints.doubts ? EXIT_FAILURE : EXIT_SUCCESS;
}
