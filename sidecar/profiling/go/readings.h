/* readings.h: turns what a pprof port served during one window into the profile that Google's Go agent would send. */
#pragma once

#include "common/pprof/pprof.h"
#include "contract/profile_types.h"

/* Start from {.type = TYPE, .budget = BYTES}. */
struct go_readings {
    enum profile_type type;
    size_t budget;
    bool from_start; /* running totals count from the app's start, not from the first reading */
    /* private */
    struct buffer first, last;
};

/* The largest reply, compressed or not, that a budget can decode. */
size_t go_reply_limit(size_t budget);
/* Takes the reply's memory. EFBIG if it is too large, and EINVAL if it is not a Go profile of the type. */
MUST_USE bool go_readings_add(struct go_readings *readings, struct buffer *reply, struct error *err);
/* Whether there is enough for a profile. */
bool go_readings_suffice(const struct go_readings *readings);
/* Appends a gzipped pprof, and gives the time that it covers; `*start` comes in as when the window opened.
 * ESTALE if totals fell, which means that the app restarted. */
MUST_USE bool go_readings_write(const struct go_readings *readings, struct buffer *out, int64_t *start,
                                int64_t *duration, struct error *err);
void go_readings_release(struct go_readings *readings);
