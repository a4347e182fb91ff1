/* All the files together: drop-ins, provider files, and the way to another process. */
#include "broker/config/snapshot.h"

#include <errno.h>
#include <ftw.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "support.h"

static char directory[] = "/tmp/ibacm-snapshot-XXXXXX";
static struct config_snapshot snapshot;

static void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	cr_assert(file, "%s", path);
	fputs(text, file);
	fclose(file);
}

static void enter_directory(void)
{
	cr_assert(mkdtemp(directory) && !chdir(directory));
	cr_assert(!mkdir("opts.d", 0700) && !mkdir("lib", 0700));
	write_file("opts", "");
	write_file("addr", "");
	write_file("lib/libibacmp.so", "");
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

static void remove_directory(void)
{
	config_snapshot_free(&snapshot);
	nftw(directory, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(snapshot, .init = enter_directory, .fini = remove_directory);

/* Returns the notes. What the tests look at has been through a file, as the broker's has. */
static const char *take(enum config_purpose purpose)
{
	const struct config_sources sources = {"opts", "addr", "lib", purpose, NULL, NULL};
	AUTO_CLOSE int fd = memfd_create("snapshot", 0);

	config_snapshot_free(&snapshot);
	cr_assert_eq(config_snapshot_take(&snapshot, &sources), 0);
	cr_assert_eq(config_snapshot_write(&snapshot, fd), 0);
	config_snapshot_free(&snapshot);
	cr_assert_eq(config_snapshot_read(&snapshot, fd), 0);
	return snapshot.notes;
}

#define expect_note(purpose, text) cr_expect(strstr(take(purpose), text), "%s", snapshot.notes)

static const char *settings(void)
{
	static char text[1024];
	FILE *out = fmemopen(text, sizeof(text), "w");

	ARRAY_FOREACH(setting, snapshot.options.settings.items, snapshot.options.settings.count)
		fprintf(out, "%s:%d %s=%s\n", setting->file, (int)setting->line, setting->name,
			setting->value);
	fclose(out);
	return text;
}

static const char *provider_files(void)
{
	static char text[1024];
	FILE *out = fmemopen(text, sizeof(text), "w");

	ARRAY_FOREACH(file, snapshot.providers.files, snapshot.providers.count) {
		cr_expect_eq(file->path[0], '/');
		fprintf(out, "%s:%d ", basename(file->path), (int)file->lines);
	}
	fclose(out);
	return text;
}

Test(snapshot, drop_ins_override_in_the_order_of_their_names)
{
	write_file("opts", "timeout 1s\nretries 7\nprovider a default\nwithhold_qkey a\nv 1\n");
	write_file("opts.d/20-rack.conf", BOM "\r\nTimeout = 3s\r\nprovider b default\r\n");
	write_file("opts.d/10-site.cfg", "timeout 2s\nsupport_ips_in_addr_cfg 1\nwithhold_qkey b");
	write_file("addr", "192.0.2.1 d 1 default\n");
	cr_expect_str_empty(take(CONFIG_FOR_RELOAD));
	cr_expect(snapshot.options.timeout == 3000 && snapshot.options.retries == 7);
	cr_expect(snapshot.has_address_file && snapshot.addresses.count == 1);
	cr_expect_str_eq(snapshot.addresses.lines[0].text, "192.0.2.1");
	cr_expect_str_eq(settings(), "opts:2 retries=7\nopts:4 withhold_qkey=a\nopts:5 v=1\n"
				     "opts.d/10-site.cfg:2 support_ips_in_addr_cfg=yes\n"
				     "opts.d/10-site.cfg:3 withhold_qkey=b\n"
				     "opts.d/20-rack.conf:2 timeout=3000\n"
				     "opts.d/20-rack.conf:3 provider=b default\n");
	cr_expect_str_eq(snapshot.options.clean_text,
			 "v 1\nsupport_ips_in_addr_cfg 1\ntimeout 3000\nretries 7\n"
			 "provider b default\nwithhold_qkey a\nwithhold_qkey b\n");
}

Test(snapshot, leftovers_are_skipped_and_other_names_are_doubted)
{
	static const char *const leftovers[] = {"opts.d/a.cfg~", "opts.d/a.cfg.rpmnew",
						"opts.d/.a.cfg", "opts.d/a.conf.dpkg-old"};

	ARRAY_FOREACH(path, leftovers, ARRAY_SIZE(leftovers))
		write_file(*path, "timeout 5\n");
	cr_assert_eq(symlink("/dev/null", "opts.d/masked.cfg"), 0);
	cr_expect_str_empty(take(CONFIG_FOR_RELOAD));
	write_file("opts.d/10-site", "timeout 5\n");
	expect_note(CONFIG_FOR_RELOAD, "opts.d/10-site: not read, as its name does not end in");
	cr_expect(snapshot.options.timeout == 2000 && snapshot.doubts == 1 && !snapshot.errors);
}

Test(snapshot, the_first_error_is_kept_apart_from_doubts)
{
	write_file("opts", "timeuot 5\n");
	write_file("opts.d/a.cfg", "retries many\ntimeout soon\n");
	take(CONFIG_FOR_RELOAD);
	cr_expect(snapshot.errors == 2 && snapshot.doubts == 1);
	cr_expect(strstr(snapshot.first_error, "opts.d/a.cfg:1: retries"), "%s",
		  snapshot.first_error);
}

Test(snapshot, no_file_may_be_a_fifo_or_a_directory)
{
	static const char *const paths[] = {"opts", "opts.d/a.cfg", "addr", "hosts", "routes"};

	write_file("opts.d/z.cfg", "addr_preload acm_hosts\naddr_data_file hosts\n"
				   "route_preload opensm_full_v1\nroute_data_file routes\n");
	ARRAY_FOREACH(path, paths, ARRAY_SIZE(paths)) {
		remove(*path);
		cr_assert_eq(mkfifo(*path, 0600), 0);
	}
	expect_note(CONFIG_FOR_CHECK, "addr: cannot be read: it is not a regular file");
	cr_expect_eq(snapshot.errors, ARRAY_SIZE(paths));
	ARRAY_FOREACH(path, paths, ARRAY_SIZE(paths))
		cr_assert(!remove(*path) && !mkdir(*path, 0700));
	expect_note(CONFIG_FOR_RELOAD, "hosts: cannot be read: Is a directory");
	cr_expect_eq(snapshot.errors, ARRAY_SIZE(paths));
}

Test(snapshot, a_pipe_can_be_read_once)
{
	char path[32];
	int ends[2];

	cr_assert(!pipe(ends) && write(ends[1], "retries 9\n", 10) == 10 && !close(ends[1]));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", ends[0]);
	cr_assert(!remove("opts") && !symlink(path, "opts"));
	cr_expect_str_empty(take(CONFIG_FOR_CHECK));
	cr_expect_eq(snapshot.options.retries, 9);
	expect_note(CONFIG_FOR_RELOAD, "opts: cannot be read");
}

Test(snapshot, the_stamp_follows_the_preload_files)
{
	uint64_t stamp;

	write_file("opts", "addr_preload acm_hosts\naddr_data_file hosts\n");
	write_file("hosts", "spoilt\n");
	cr_expect_str_empty(take(CONFIG_FOR_START));
	stamp = snapshot.preload_stamp;
	expect_note(CONFIG_FOR_RELOAD, "hosts:1: ");
	cr_expect_eq(snapshot.preload_stamp, stamp);
	write_file("hosts", "node1 fe80::1\n");
	cr_expect_str_empty(take(CONFIG_FOR_RELOAD));
	cr_expect_neq(snapshot.preload_stamp, stamp);
	write_file("hosts", "");
	expect_note(CONFIG_FOR_RELOAD, "hosts: this hosts file has no address in it");
	cr_expect(!snapshot.errors && !snapshot.doubts);
}

Test(snapshot, a_versioned_provider_is_loaded_when_it_is_asked_for)
{
	write_file("lib/libdsap.so.1.0.0", "");
	write_file("lib/libdsap.so.1.0.10", "");
	write_file("lib/libibacmp.so.org", "");
	expect_note(CONFIG_FOR_START, "lib/libdsap.so.1.0.10: not loaded");
	cr_expect(!strstr(snapshot.notes, ".org") && !snapshot.doubts);
	cr_expect_str_eq(provider_files(), "libibacmp.so:0 ");

	write_file("opts", "provider DSAP default\n");
	cr_expect_str_empty(take(CONFIG_FOR_STRICT_CHECK));
	cr_expect_str_eq(provider_files(), "libibacmp.so:0 libdsap.so.1.0.10:0 ");
}

Test(snapshot, a_provider_that_was_put_aside_is_named_and_not_loaded)
{
	cr_assert_eq(rename("lib/libibacmp.so", "lib/libibacmp.so.org"), 0);
	expect_note(CONFIG_FOR_RELOAD, "write `provider libibacmp.so.org default`");
	cr_expect(strstr(snapshot.first_error, "there is no provider to load"));
	write_file("opts", "provider libibacmp.so.org default\n");
	cr_expect_str_empty(take(CONFIG_FOR_RELOAD));
	cr_expect_str_eq(provider_files(), "libibacmp.so.org:1 ");
}

Test(snapshot, a_provider_file_is_listed_once)
{
	cr_assert_eq(symlink("libibacmp.so", "lib/liblink.so"), 0);
	write_file("opts", "provider x 1\nprovider lib/libibacmp.so 2\nprovider liblink.so 3\n");
	cr_expect_str_empty(take(CONFIG_FOR_RELOAD));
	cr_expect_str_eq(provider_files(), "libibacmp.so:6 ");
}

Test(snapshot, only_a_strict_check_doubts_what_is_unknown)
{
	static const char *const cases[][2] = {
		{"vendor_mode x", "opts.d/a.cfg:1: unknown option \"vendor_mode\""},
		{"provider ibacpm default", "opts.d/a.cfg:1: unknown provider \"ibacpm\""},
		{"withhold_qkey libibacmp", "opts.d/a.cfg:1: unknown provider \"libibacmp\""},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		write_file("opts.d/a.cfg", cases[i][0]);
		cr_expect_str_empty(take(CONFIG_FOR_CHECK));
		expect_note(CONFIG_FOR_STRICT_CHECK, cases[i][1]);
		cr_expect_eq(snapshot.doubts, 1);
	}
}

Test(snapshot, a_grant_to_no_provider_is_doubted)
{
	char line[128];

	snprintf(line, sizeof(line), "grant_umad %s/lib/libibacmp.so\n", directory);
	write_file("opts", line);
	cr_expect_str_empty(take(CONFIG_FOR_RELOAD));
	cr_expect_eq(snapshot.options.grantees.count, 1);
	write_file("opts", "grant_shared_memory /lib/libibacmp.so T\n");
	expect_note(CONFIG_FOR_RELOAD, "opts:1: /lib/libibacmp.so is not a provider's file");
}

/* These loaded before they were noticed, so they must not refuse a reload. */
Test(snapshot, lines_that_do_nothing_are_doubted)
{
	write_file("opts", "include /etc/rdma/more.cfg\nlog_file syslog\n");
	expect_note(CONFIG_FOR_RELOAD, "opts:1: ibacm has no include; put the file into");
	expect_note(CONFIG_FOR_RELOAD, "opts:2: log_file syslog is ignored");
	cr_expect(snapshot.doubts == 2 && !snapshot.errors && !*snapshot.options.log_file);
}

Test(snapshot, one_that_is_cut_short_is_refused)
{
	AUTO_CLOSE int fd = memfd_create("snapshot", 0);
	struct config_snapshot cut;

	write_file("opts", "timeuot 5\nretries 1\n");
	write_file("addr", "a d 1 default\n");
	take(CONFIG_FOR_RELOAD);
	cr_assert_eq(config_snapshot_write(&snapshot, fd), 0);
	for (off_t size = lseek(fd, 0, SEEK_END); size--;) {
		cr_assert_eq(ftruncate(fd, size), 0);
		cr_assert_eq(config_snapshot_read(&cut, fd), -EBADMSG, "%d bytes", (int)size);
	}
}
