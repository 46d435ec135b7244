/* buckets.h: `heap` and `alloc`, from the Go runtime's own samples. It keeps a bucket for each stack and size, in a
 * list that only grows. A pass copies what is live to the segment, where it outlasts the app. */
#pragma once

#include "agent/launcher/app.h"

struct buckets_pass {
    uint64_t list_at, rate;
    bool keeps_heap;
    bool records_allocations; /* those since the last pass */
};

struct buckets_result {
    bool is_understood; /* false if the buckets do not have the form that we know */
    uint64_t live_bytes;
};

/* For a new program or a new segment. */
void buckets_start(struct segment *segment);
struct buckets_result buckets_read(const struct app *app, const struct buckets_pass *pass);
