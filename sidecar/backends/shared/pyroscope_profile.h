/* pyroscope_profile.h: rewrites a profile for Pyroscope, which names a type after a profile's columns, adds profiles up
 * over time, makes a series of each set of labels, and limits their size. */
#pragma once

#include "common/buffer.h"
#include "sidecar/backends/shared/parcel.h"
#include "sidecar/config.h"

enum {
    PYROSCOPE_MAX_SAMPLES = 16000,
    /* Expanded: a tenant's burst. A larger push gets 429 however long it waits, so this bounds one profile too. */
    PYROSCOPE_MAX_PUSH_BYTES = 2 * 1000 * 1000,
};

/* Its `__name__`. */
const char *pyroscope_type_name(enum profile_type type);
bool pyroscope_omits_label(const struct backend_config *settings, const char *name, size_t length);
/* What a gzip file says, in its last four bytes, that it expands to. */
size_t pyroscope_expanded_size(const void *bytes, size_t size);
/* Keeps as many of the heaviest stacks as fit, and sums the others under `[truncated]`. */
MUST_USE bool pyroscope_rewrite(const struct backend_config *settings, const struct draft *draft, struct buffer *out,
                                struct error *err);
