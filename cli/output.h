/* output.h: makes sure that no command loses its output in silence, as to a full disk. Commands print freely, and it is
 * checked once, at the exit. */
#pragma once

#include "common/buffer.h"

/* Ends a command that gathers its whole output first: prints `text`, and returns the exit status. */
MUST_USE int output_result(const struct buffer *text, bool has_finding);
/* In place of fwrite to stdout: it keeps the cause of a failure. */
void output_write(const char *bytes, size_t count);
/* For names from a profiled program, which must not steer the terminal. */
void output_foreign_text(FILE *out, const char *text);
/* Two columns of a table: an interval of percentages, and a word for what it shows. */
#define OUTPUT_INTERVAL_TITLES "           INTERVAL  OUTCOME"
void output_interval(double low, double high, const char *outcome);
/* In place of fflush(stdout): it keeps the cause of a failure. */
void output_flush(void);
/* For atexit. If any output was lost, it says so and changes the status to EXIT_BAD_INPUT. */
void output_check(void);
