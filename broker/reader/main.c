/*
 * ibacm-reader: reads the configuration for a reload, and exits with an errno or 0. It can change
 * no file at any time. As root it parses root's own files, lists for the monitor what they allow,
 * and opens the hosts and route files. Those two are often made by other programs, from what the
 * fabric says, so it parses them as the workers' user, when it can open nothing more.
 */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "broker/monitor/file_list.h"
#include "broker/reader/reader.h"
#include "ipc/lib/landlock.h"
#include "ipc/lib/syscall_rules.h"

enum {
	EXIT_USAGE = 2,
	OPEN_CHANGES = O_ACCMODE | O_CREAT | O_TRUNC,
};

/* A file with no line end is read whole. */
#define MAX_DATA_BYTES (2UL << 30)

static uid_t uid;
static gid_t gid;

static unsigned environment_number(const char *name)
{
	const char *text = getenv(name);

	return text ? (unsigned)strtoul(text, NULL, 10) : 0;
}

/* Allows reading beneath `readable`, unless that is NULL, and nothing else. */
static int restrict_files(const char *readable)
{
	AUTO_CLOSE int ruleset = landlock_open();

	if (ruleset < 0)
		return ruleset == -EOPNOTSUPP ? 0 : ruleset;
	landlock_allow(ruleset, readable, LANDLOCK_READ_TREE);
	return landlock_enter(ruleset);
}

static int filter_load(void)
{
	const struct syscall_rule rules[] = {
		{"socketcall", FAIL(EPERM), {{0}}}, /* its arguments are out of a filter's sight */
		{"open", ALLOW, {HAS_BITS(1, OPEN_CHANGES, O_RDONLY)}},
		{"openat", ALLOW, {HAS_BITS(2, OPEN_CHANGES, O_RDONLY)}},
		{"fcntl", ALLOW, {IS(1, F_GETFL)}},
		{"fcntl", ALLOW, {IS(1, F_SETFL), IS(2, 0)}},
		{"fcntl", ALLOW, {IS(1, F_ADD_SEALS)}},
		{"pwrite64", ALLOW, {{0}}},
		{"setgroups", ALLOW, {IS(0, 0)}},
		{"setresgid", ALLOW, {IS(1, gid)}},
		{"setresuid", ALLOW, {IS(1, uid)}},
	};
	scmp_filter_ctx filter = seccomp_init(FAIL(ENOSYS));
	int error = syscall_rules_add(filter, rules, ARRAY_SIZE(rules));

	if (!error)
		error = syscall_names_add(filter, ALLOW, common_calls, ARRAY_SIZE(common_calls));
	if (!error)
		error = syscall_landlock_allow(filter);
	if (!error)
		error = seccomp_load(filter);
	seccomp_release(filter);
	return error;
}

/* The list is sealed first, so that nothing in a preload file can change what the monitor allows.
 */
static int give_up_root(const struct config_snapshot *snapshot)
{
	const int error = file_list_write(snapshot, getenv(READER_DEFAULT_LOG), READER_FD_FILE_LIST,
					  READER_FD_WORKER_OPTIONS);

	if (error)
		return error;
	if (setgroups(0, NULL) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid))
		return -errno;
	return restrict_files(NULL);
}

int main(void)
{
	const struct config_sources sources = {
		.options_path = getenv(READER_OPTIONS_FILE),
		.address_path = getenv(READER_ADDRESS_FILE),
		.provider_directory = getenv(READER_PROVIDER_DIRECTORY),
		.purpose = CONFIG_FOR_RELOAD,
		.before_preload = give_up_root,
	};
	const char *directory = getenv(READER_START_DIRECTORY);
	struct config_snapshot snapshot;
	int error;

	uid = environment_number(READER_UID);
	gid = environment_number(READER_GID);
	if (!directory || !uid || !gid || !getenv(READER_DEFAULT_LOG)) {
		fputs("ibacm-reader: only ibacm(8) can start this program\n", stderr);
		return EXIT_USAGE;
	}
	/* Started from a descriptor, the process may be named after its number. */
	prctl(PR_SET_NAME, "ibacm-reader", 0, 0, 0);
	/* This fails only where the limit is lower already. */
	setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_DATA_BYTES, MAX_DATA_BYTES});
	/* Only a relative path needs the directory, and the complaint about that one will tell. */
	if (chdir(directory) && chdir("/"))
		return errno;
	if ((error = restrict_files("/")) || (error = filter_load()) ||
	    (error = config_snapshot_take(&snapshot, &sources)))
		return -error;
	error = config_snapshot_write(&snapshot, READER_FD_SNAPSHOT);
	config_snapshot_free(&snapshot);
	return -error;
}
