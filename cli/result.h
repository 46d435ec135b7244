/* result.h: ends a command that gathers its whole output before it prints any. */
#pragma once

#include "common/buffer.h"

/* Prints `text`, and returns the command's exit status. */
MUST_USE int print_result(const struct buffer *text, bool has_finding);
