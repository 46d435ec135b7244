/* download.h: gets one debug file through libdebuginfod, which takes the server and its folder from the environment.
 * It does not look into the file. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

/* Appends the file's path. ENOENT if the server does not have it. */
MUST_USE bool download_debug_file(const char *build_id, const char *max_bytes, struct buffer *path, struct error *err);
