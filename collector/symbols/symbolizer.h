/* symbolizer.h: runs podprof-symbolizer and waits for it. It is a fresh program, not a fork, so it has none of the
 * collector's memory, environment or descriptors. What it prints is not to be trusted. For any thread. */
#pragma once

#include <stdatomic.h>

#include "collector/symbolizer/terms.h"
#include "common/buffer.h"
#include "common/symbols/debug_contents.h"

struct symbolizer_job {
    const char *arguments[3];
    char *const *environment; /* or NULL for none */
    int file;                 /* or -1 */
    const void *input;
    size_t input_size;
    unsigned seconds;
    const atomic_bool *stop; /* ends it early; or NULL */
};

/* Appends what it prints. EINVAL for a file that is of no use, and ENOENT for one that a server does not have. */
MUST_USE bool symbolizer_run(const struct symbolizer_job *job, struct buffer *out, struct error *err);
/* As debug_contents_read. */
MUST_USE bool symbolizer_inspect(int fd, struct debug_contents *out, struct error *err);
