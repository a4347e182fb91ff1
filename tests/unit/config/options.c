/* The options file. */
#include "ipc/options/option_table.h"
#include "support.h"

static const struct options *options_with(const char *text)
{
	return options_from(file_with(text));
}

Test(options, defaults_are_stocks_but_for_the_depths)
{
	const struct options *options = options_from(NULL);

	cr_expect(options->timeout == 2000 && options->retries == 2 && options->recv_depth == 1024);
	cr_expect(options->addr_timeout == 1440 && options->route_timeout == -1);
	cr_expect(options->min_mtu == 2048 && options->min_rate == 10);
	cr_expect(options->server_mode == SERVER_UNIX && options->server_port == 6125);
	cr_expect(!options->sa_depth && !options->resolve_depth && !options->send_depth);
	cr_expect(!options->route_preload && !options->addr_preload && options->sa_recheck == 600);
	cr_expect(!options->acme_plus_kernel_only && !options->support_ips_in_addr_cfg);
	cr_expect_str_eq(options->lock_file, "/run/ibacm.pid");
	cr_expect_str_eq(options_text(options, "route_prot"), "sa");
	cr_expect_str_eq(options_text(options, "loopback_prot"), "local");
	cr_expect_str_eq(options_text(options, "service_id_routing"), "auto");
	cr_expect_str_empty(options->log_file);
	cr_expect_str_empty(options->clean_text);
	cr_expect_str_empty(options_text(options, "unheard_of"));
	cr_expect_eq(options_number(options, "provider"), 0);
}

Test(options, values_mean_what_was_meant)
{
	static const struct {
		const char *line, *clean;
		int64_t number;
	} cases[] = {
		{"timeout 2s", "timeout 2000\n", 2000},
		{"timeout 1.5 Seconds", "timeout 1500\n", 1500},
		{"timeout 500 ms", "timeout 500\n", 500},
		{"timeout 0x200", "timeout 512\n", 512},
		{"timeout 0500", "timeout 500\n", 500},
		{"timeout +500.0", "timeout 500\n", 500},
		{"timeout: 500", "timeout 500\n", 500},
		{"retries = 5", "retries 5\n", 5},
		{"retries 0", "retries 0\n", 0},
		{"log_level 9", "log_level 2\n", 2},
		{"addr_timeout 12h", "addr_timeout 720\n", 720},
		{"addr_timeout 120s", "addr_timeout 2\n", 2},
		{"addr_timeout never", "addr_timeout -1\n", -1},
		{"route_timeout 1 week", "route_timeout 10080\n", 10080},
		{"min_mtu 4K", "min_mtu 4096\n", 4096},
		{"min_rate 2.5", "min_rate 2\n", 2},
		{"min_rate 40Gb/s", "min_rate 40\n", 40},
		{"min_rate 56", "min_rate 56\n", 56},
		{"min_rate 100 Gbps", "min_rate 100\n", 100},
		{"sa_depth 1", "sa_depth 1\n", 1},
		{"sa_depth AUTO", "", 0},
		{"server_mode Open", "server_mode open\n", SERVER_OPEN},
		{"route_prot acm#x", "route_prot acm\n", 1},
		{"route_preload no", "route_preload none\n", 0},
		{"acme_plus_kernel_only true", "acme_plus_kernel_only 1\n", 1},
		{"acme_plus_kernel_only 7", "acme_plus_kernel_only 1\n", 1},
		{"support_ips_in_addr_cfg yes", "support_ips_in_addr_cfg 1\n", 1},
		{"librdmacm_socket off", "librdmacm_socket 0\n", 0},
		{"sa_recheck 2 min", "sa_recheck 120\n", 120},
		{"service_id_routing 1", "service_id_routing 1\n", SWITCH_YES},
		{"service_id_routing 0x10-0x1F, 0x5", "service_id_routing \"0x10-0x1f 0x5-0x5\"\n",
		 SWITCH_LIST},
		{"service_id_routing 988-989",
		 "service_id_routing \"0x203dc-0x203dd 0x10603dc-0x10603dd 0x11103dc-0x11103dd "
		 "0x13f03dc-0x13f03dd\"\n",
		 SWITCH_LIST},
		{"service_id_routing auto", "service_id_routing auto\n", 2},
		{"log_file STDERR", "log_file stderr\n", 0},
		{"log_file '/my logs/a'", "log_file \"/my logs/a\"\n", 0},
	};

	ARRAY_FOREACH(test, cases, ARRAY_SIZE(cases)) {
		const struct options *options = options_with(test->line);
		char name[32];

		copy_text(name, strcspn(test->line, " :") + 1, test->line);
		expect_silence();
		cr_expect_str_eq(options->clean_text, test->clean, "%s", test->line);
		cr_expect_eq(options_number(options, name), test->number, "%s", test->line);
	}
}

Test(options, a_wrong_value_is_named_and_left_out)
{
	static const char *const cases[][2] = {
		{"timeout", "f:1: timeout has no value; give 1 to 3600000 milliseconds"},
		{"timeout -5", "the default is 2000"},
		{"timeout 0", "timeout cannot be \"0\""},
		{"timeout 2.5", "timeout cannot be \"2.5\""},
		{"timeout 2.000", "timeout cannot be"},
		{"timeout 2,000", "timeout cannot be"},
		{"timeout 2 000", "timeout cannot be \"2 000\""},
		{"timeout 2 hours", "timeout cannot be \"2 hours\""},
		{"timeout 2e3", "timeout cannot be"},
		{"timeout 18446744073709551617", "timeout cannot be"},
		{"retries -1", "give 0 to 255"},
		{"addr_timeout 90s", "give whole minutes"},
		{"addr_timeout -5", "or -1 for never"},
		{"sa_depth 0", "give auto, or 1 to 65536"},
		{"sa_depth many", "sa_depth cannot be \"many\""},
		{"recv_depth -1", "give 1 to 65536"},
		{"server_port 70000", "give 1 to 65535"},
		{"server_mode tcp", "give unix, loop or open; the default is unix"},
		{"addr_prot sa", "addr_prot cannot be \"sa\"; give acm"},
		{"route_preload yes", "give none, opensm_full_v1 or sa"},
		{"min_mtu 1500", "give 256, 512, 1024, 2048 or 4096"},
		{"min_rate 400", "the default is 10"},
		{"librdmacm_socket maybe", "give no, yes or auto"},
		{"service_id_routing 70000", "a list of ports and service ids"},
		{"service_id_routing 9-7", "a list of ports and service ids"},
		{"service_id_routing 988 lustre", "a list of ports and service ids"},
		{"log_file \"\"", "log_file has no value"},
		{"provider ibacmp", "then default or a subnet prefix"},
		{"provider ibacmp fe80", "provider cannot be \"ibacmp fe80\""},
		{"provider ibacmp fe80::1", "provider cannot be"},
		{"withhold_qkey libvendor.so", "give the full path"},
		{"[ibacm]", "is not an option's name"},
		{"; timeout 5", "start a comment with #"},
	};
	struct options defaults;

	cr_assert_eq(options_read(&defaults, NULL, "", &diagnostics), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct options *options = options_with(cases[i][0]);

		expect_said(cases[i][1]);
		cr_expect_eq(diagnostics.errors, 1, "%s", cases[i][0]);
		cr_expect_str_empty(options->clean_text, "%s", cases[i][0]);
		ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT)
			cr_expect_eq(options_number(options, spec->name),
				     options_number(&defaults, spec->name));
	}
	options_free(&defaults);
}

Test(options, comment_text_never_becomes_an_option)
{
	cr_expect_eq(options_with(with_run("#%stimeout 500\n", '-', 118))->timeout, 2000);
	expect_silence();
}

Test(options, the_later_of_two_lines_wins_as_in_stock)
{
	cr_expect_eq(options_with("timeout 500\n\ntimeout 700\n")->timeout, 700);
	expect_said("f:3: timeout was already set to 500 on line 1");
	cr_expect_str_eq(options_with("timeout 2s\ntimeout 2000\n")->clean_text, "timeout 2000\n");
	expect_silence();
	cr_expect_str_empty(options_with("sa_depth 4\nsa_depth auto\n")->clean_text);
	cr_expect_eq(options_with("timeout 500\ntimeout soon\n")->timeout, 500);
}

Test(options, surplus_words_are_doubted)
{
	cr_expect_eq(options_with("timeout 500 half a second\n")->timeout, 500);
	expect_said("f:1: \"half\" and what follows it is ignored");
	cr_expect(diagnostics.doubts == 1 && !diagnostics.errors);
}

Test(options, slips_get_a_suggestion)
{
	static const char *const cases[][2] = {
		{"timeuot 5", "did you mean timeout?"},
		{"Log-Level 1", "mean log_level?"},
		{"logfile /a", "mean log_file?"},
		{"retry 3", "mean retries?"},
		{"route_proto acm", "mean route_prot?"},
		{"addr_timeouts 1", "mean addr_timeout?"},
		{"timeout500", "\"timeout500\" has no value"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		options_with(cases[i][0]);
		expect_said(cases[i][1]);
		cr_expect(diagnostics.doubts == 1 && !diagnostics.errors);
	}
}

Test(options, names_of_other_providers_pass_through)
{
	const char *text = "log_flush 1\naccum_log_file 0\nprdb_port 7476\nacm_mode ssa\n"
			   "acm_query_timeout 11000\nkeepalive 60\nVendor_List a \"b c\" d\n";

	cr_expect_str_eq(options_with(text)->clean_text, text);
	expect_silence();
}

Test(options, providers)
{
	const struct options *options = options_with(
		"provider ibacmp DEFAULT\nprovider a 0xFE80000000000001\nprovider b "
		"fe80000000000002\n"
		"provider /opt/libc.so.1 fe80:0:0:3::/64\nprovider d 18338657682652659716\n"
		"withhold_qkey a\nwithhold_qkey b\nwithhold_qkey a\n");

	expect_silence();
	cr_assert_eq(options->provider_count, 5);
	cr_expect(options->providers[0].is_default);
	for (size_t i = 1; i < 5; i++)
		cr_expect(!options->providers[i].is_default &&
			  options->providers[i].prefix == 0xfe80000000000000 + i);
	cr_expect_str_eq(options->providers[3].name, "/opt/libc.so.1");
	cr_assert_eq(options->withhold_qkey_count, 2);
	cr_expect_str_eq(options->withhold_qkey[1], "b");

	options = options_with("provider a default\nprovider b default\n");
	expect_said("f:2: the provider for default was already a");
	cr_expect_str_eq(options->clean_text, "provider b default\n");
}

Test(options, retired_ones_load_and_are_mentioned_only_if_somebody_chose_their_value)
{
	cr_expect_str_empty(options_with("sa_notices auto\nclient_wait 300")->clean_text);
	expect_silence();
	cr_expect_eq(options_with("sa_notices no\nclient_wait 2 s\nretries 7")->retries, 7);
	expect_said("sa_notices no longer has any effect");
	expect_said("client_wait no longer has any effect");
	cr_expect_eq(diagnostics.errors, 0);
}

Test(options, providers_are_affected_only_by_what_they_may_read)
{
	static const char *const cases[][3] = {
		{"timeout 2s\nv 1\nw 2", "v 1\nlog_level 2\nprovider a default\nw  2", ""},
		{"", "server_port 1\nsupport_ips_in_addr_cfg 1\nsa_depth auto", ""},
		{"service_id_routing 988", "service_id_routing 989", "service_id_routing"},
		{"addr_data_file /a", "", "addr_data_file"},
		{"v 1\nw 2", "v 1\nw 3", "w"},
		{"v 1\nw 2", "v 1", "w"},
		{"v 1\nv 2", "v 2\nv 1", "v"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct options old;
		const char *name;

		cr_assert_eq(options_read(&old, file_with(cases[i][0]), "f", &diagnostics), 0);
		name = options_change_for_providers(&old, options_with(cases[i][1]));
		cr_expect_str_eq(name ? name : "", cases[i][2], "%s", cases[i][1]);
		options_free(&old);
	}
}

Test(options, lists_have_limits)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	const struct options *options;

	for (int i = 0; i <= OPTIONS_MAX_PROVIDER_LINES; i++)
		fprintf(out, "provider p%d %d\nwithhold_qkey p%d\n", i, i, i);
	for (int i = 0; i < 300; i++)
		fprintf(out, "vendor_%d %01000d\n", i, 0);
	fclose(out);
	options = options_with(text);
	cr_expect_eq(options->provider_count, OPTIONS_MAX_PROVIDER_LINES);
	cr_expect_eq(options->withhold_qkey_count, OPTIONS_MAX_PROVIDER_LINES);
	cr_expect_lt(strlen(options->clean_text), OPTIONS_MAX_FOREIGN_BYTES + 8192);
	expect_said("f:129: there may be only 64 provider lines");
	expect_said("f:130: there may be only 64 withhold_qkey lines");
	expect_said("bytes of unknown options");
	free(text);
}

Test(options, the_written_file_gives_the_defaults_and_names_every_option)
{
	const struct options *options;
	struct options defaults;
	char *text, wanted[64];
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cr_assert_eq(options_write_defaults(out), 0);
	fclose(out);
	cr_assert_eq(options_read(&defaults, NULL, "", &diagnostics), 0);
	options = options_with(text);
	expect_silence();
	ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT) {
		cr_expect_str_eq(options_text(options, spec->name),
				 options_text(&defaults, spec->name));
		snprintf(wanted, sizeof(wanted), "\n%s%s ", spec->example ? "# " : "", spec->name);
		cr_expect(strstr(text, wanted), "%s", spec->name);
	}
	cr_expect(!strstr(text, "\nsa_depth"), "stock would read auto as 0");
	options_free(&defaults);
	free(text);
}

/* A valid value for some of the options, in the table's order and in canonical form. */
static void write_clean_options(FILE *out, unsigned seed)
{
	ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT) {
		const int draw = rand_r(&seed);
		int choices = 0;

		while (spec->choices[choices])
			choices++;
		if (rand_r(&seed) % 3 == 0 || !spec->fallback)
			continue;
		if (spec->type == OPTION_PATH)
			fprintf(out, "%s /Some/path#%d\n", spec->name, draw);
		else if (spec->type == OPTION_SWITCH || spec->type == OPTION_SERVICE_IDS)
			fprintf(out, "%s %d\n", spec->name, draw % 2);
		else if (choices)
			fprintf(out, "%s %s\n", spec->name, spec->choices[draw % choices]);
		else
			fprintf(out, "%s %lld\n", spec->name,
				(long long)(spec->only ? spec->only[draw % 5]
						       : spec->least + draw % (spec->most -
									       spec->least + 1)));
	}
	fprintf(out, "provider /opt/libv.so 0xfe8000000000%04x\n", seed % 65536);
}

Test(options, any_dirty_rendering_gives_the_clean_file_back)
{
	for (unsigned seed = 0; seed < 500; seed++) {
		char *clean;
		size_t size;
		FILE *out = open_memstream(&clean, &size);

		write_clean_options(out, seed);
		fclose(out);
		cr_assert_str_eq(options_with(clean)->clean_text, clean, "seed %u: %s%s", seed,
				 clean, said);
		cr_assert_str_eq(options_from(dirty_file_with(clean, true, seed))->clean_text,
				 clean, "seed %u", seed);
		expect_silence();
		free(clean);
	}
}
