/* Counts outcomes, times the good ones, and charges CPU and memory to the server's processes. */
#include <stdio.h>

#include "acmload.h"

struct usage {
	uint64_t wall_ns, server_ns, client_ns;
	long rss_kb;
};

static _Atomic long outcomes[PARTIAL];
static uint64_t *latencies;
static struct usage before;

static long resident_kb(void)
{
	long total = 0;

	for (size_t i = 0; i < settings.pid_count; i++) {
		char line[128];
		FILE *file;

		snprintf(line, sizeof(line), "/proc/%d/smaps_rollup", settings.pids[i]);
		file = fopen(line, "r");
		if (!file)
			err(EXIT_SETUP, "%s", line);
		while (fgets(line, sizeof(line), file))
			if (!strncmp(line, "Rss:", 4))
				total += strtol(line + 4, NULL, 10);
		fclose(file);
	}
	return total;
}

static struct usage clocks_read(void)
{
	struct usage usage = {.wall_ns = clock_ns(CLOCK_MONOTONIC),
			      .client_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID)};

	for (size_t i = 0; i < settings.pid_count; i++) {
		clockid_t clock;

		if (clock_getcpuclockid(settings.pids[i], &clock))
			errx(EXIT_SETUP, "process %d is gone", settings.pids[i]);
		usage.server_ns += clock_ns(clock);
	}
	return usage;
}

void measure_begin(long requests)
{
	const long rss_kb = resident_kb();

	latencies = calloc(requests, sizeof(*latencies));
	if (!latencies)
		err(EXIT_SETUP, "calloc");
	before = clocks_read();
	before.rss_kb = rss_kb;
}

bool measure_has_time(uint64_t now)
{
	return (double)(now - before.wall_ns) < settings.seconds * 1e9;
}

bool measure_record(enum outcome outcome, uint64_t since)
{
	const long index = outcomes[outcome]++;

	if (outcome == GOOD)
		latencies[index] = clock_ns(CLOCK_MONOTONIC) - since;
	return outcome == GOOD || outcome == BAD_STATUS;
}

static int by_value(const void *a, const void *b)
{
	const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

static double percentile_us(long count, int percent)
{
	const long index = (count - 1) * percent / 100;

	return count ? (double)latencies[index] / 1e3 : 0;
}

int measure_end(const char *mode, long requests)
{
	const struct usage after = clocks_read();
	const long rss_kb = resident_kb(), good = outcomes[GOOD];
	const long failed = outcomes[BAD_STATUS] + outcomes[BAD_REPLY] + outcomes[LOST];
	const double seconds = (double)(after.wall_ns - before.wall_ns) / 1e9;
	const double share = good ? 1.0 / (double)good : 0;

	qsort(latencies, good, sizeof(*latencies), by_value);
	printf("mode=%s clients=%ld idle=%ld ok=%ld bad_status=%ld bad_reply=%ld lost=%ld "
	       "unsent=%ld ",
	       mode, settings.clients, settings.idle, good, outcomes[BAD_STATUS],
	       outcomes[BAD_REPLY], outcomes[LOST], requests - good - failed);
	printf("seconds=%.4f per_s=%.0f p50_us=%.2f p99_us=%.1f max_us=%.1f ", seconds,
	       (double)good / seconds, percentile_us(good, 50), percentile_us(good, 99),
	       percentile_us(good, 100));
	printf("cpu_us_per_req=%.3f client_cpu_us_per_req=%.3f rss_kb=%ld rss_bytes_per_req=%.0f\n",
	       (double)(after.server_ns - before.server_ns) / 1e3 * share,
	       (double)(after.client_ns - before.client_ns) / 1e3 * share, rss_kb,
	       (double)(rss_kb - before.rss_kb) * 1024 * share);
	return failed || !good ? EXIT_BAD_REPLIES : EXIT_SUCCESS;
}
