/* `ibacm --check`. */
#include "broker/config/check.h"

#include <sys/mman.h>

#include "support.h"

static char output[4096];

static int memory_file(const char *text, char path[32])
{
	const int fd = memfd_create("check", 0);

	cr_assert_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
	snprintf(path, 32, "/proc/self/fd/%d", fd);
	return fd;
}

/* The options may name the preload file, as %s. */
static int check(const char *options, const char *addresses, const char *preload)
{
	char paths[4][32], text[256];
	const int capture = memory_file("", paths[3]), real_errors = dup(STDERR_FILENO);
	int status;

	memory_file(preload, paths[2]);
	snprintf(text, sizeof(text), options, paths[2]);
	memory_file(text, paths[0]);
	memory_file(addresses, paths[1]);
	dup2(capture, STDOUT_FILENO);
	dup2(capture, STDERR_FILENO);
	status = config_check(paths[0], paths[1]);
	dup2(real_errors, STDERR_FILENO);
	memset(output, 0, sizeof(output));
	cr_assert_gt(pread(capture, output, sizeof(output) - 1, 0), 0);
	return status;
}

Test(check, passes_what_says_what_was_meant)
{
	cr_expect_eq(check(BOM "TIMEOUT = 2s\r\nvendor_mode x\nsupport_ips_in_addr_cfg 1\n"
			       "route_preload sa\naddr_data_file %s\n",
			   "192.0.2.1 d 1 default", "unused"),
		     0, "%s", output);
	cr_expect(strstr(output, ": ok\n"));
}

Test(check, fails_on_any_message)
{
	static const char *const cases[][4] = {
		{"\ntimeout soon", "", "", ":2: timeout cannot be"},
		{"timeuot 5", "", "", "did you mean timeout?"},
		{"", "192.0.2.1 d 1 default", "", ":1: 192.0.2.1 is ignored"},
		{"provider ibacmp 0xfe80", "", "", "prefix 0xfe80 is too short"},
		{"", "$(hostname) d 1 default", "", "are not expanded"},
		{"addr_preload acm_hosts\naddr_data_file %s", "", "node3: fe80::7", "punctuation"},
		{"addr_preload acm_hosts\naddr_data_file %s", "", "a ::ffff:10.0.0.3", "RoCE"},
		{"addr_preload acm_hosts\naddr_data_file %s", "", "a b", "not a port's GID"},
		{"route_preload opensm_full_v1\nroute_data_file %s", "", "0x1 : 0 : 4 : 6",
		 "before the first heading"},
		{"route_preload opensm_full_v1\nroute_data_file %s", "", "", "has no heading"},
		{"addr_preload acm_hosts\naddr_data_file /dev/null/absent", "", "",
		 "/dev/null/absent: cannot be read"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_expect_eq(check(cases[i][0], cases[i][1], cases[i][2]), 1, "%s", cases[i][0]);
		cr_expect(strstr(output, cases[i][3]), "%s", output);
	}
}
