/* stable_path.h: a file's path, less what depends on where and when it was built, installed or unpacked. */
#pragma once

#include "common/identity/span.h"

/* `out` must be empty. */
void stable_path_write(struct buffer *out, struct span path);
/* Whether it names a descriptor, a file in memory, or something in or just below a folder for temporary files. */
bool path_is_temporary(struct span path);
