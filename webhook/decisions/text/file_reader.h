/* file_reader.h: how the decisions get at a configuration file. They do no I/O, so the server and the CLI lend them
 * file_read, and a test can lend them a table. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

enum { CONFIGURATION_MAX_BYTES = 1024 * 1024 };

/* Appends the file to `out`, and fails if it is longer than `limit`. */
typedef bool file_reader(const char *path, size_t limit, struct buffer *out, struct error *err);
