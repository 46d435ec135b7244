/* pyroscope.h: Pyroscope's Push request, and its default limits. It sends nothing. */
#pragma once

#include "sidecar/backends/body.h"
#include "sidecar/backends/origin.h"

#define PYROSCOPE_PUSH_PATH "/push.v1.PusherService/Push"

enum {
    PYROSCOPE_MAX_SAMPLES = 16000,
    /* Expanded: a tenant's burst. A larger push gets 429 however long it waits, so this bounds one profile too. */
    PYROSCOPE_MAX_PUSH_BYTES = 2 * 1000 * 1000,
};

/* Add each profile, then finish. */
void pyroscope_add_series(const struct origin *origin, const struct queued *entry, const struct envelope *envelope,
                          struct body *body);
void pyroscope_finish(struct body *body);

/* Leaves `out` empty if the gzipped profile is plainly within the limits. Else it gets as many of the heaviest stacks
 * as fit, with the others summed under `[truncated]`. */
MUST_USE bool pyroscope_fit(const void *bytes, size_t size, struct buffer *out, struct error *err);
/* What a gzip file says that it expands to. */
size_t pyroscope_expanded_size(const void *bytes, size_t size);
