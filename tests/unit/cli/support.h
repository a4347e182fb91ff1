/* What the tests of both tools share. */
#ifndef TESTS_UNIT_CLI_SUPPORT_H
#define TESTS_UNIT_CLI_SUPPORT_H

#include <criterion/criterion.h>

#include "broker/tools/path.h"

/* A terminal escape, a line break, what JSON and metric labels quote, and a byte of no encoding. */
#define HOSTILE "a\033[2J\n\"\\\xff"
#define HOSTILE_ESCAPED "a\\x1b[2J\\x0a\"\\\\xff"

void assert_contains(const char *text, const char *part);

/* Everything printed in between, on either stream. Valid until the next capture ends. */
void capture_begin(void);
const char *capture_end(void);
void assert_printable(const char *text);

/* From LID 2 to the port fe80::LID, with an MTU of 2048 at 40 Gb/s. */
struct ibv_path_record path_to(uint16_t lid);

#endif
