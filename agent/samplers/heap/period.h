/* period.h: the mean distance between heap samples. Even a sample that is thinned out has a cost, so the distance
 * grows up to fourfold while samples come fast and the live heap stands still. Growth, or an `alloc` window, puts it
 * back. It is fixed before each countdown, and the sample that ends that countdown is weighed by it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Start from {0}. Threads share it with no lock: whatever it says, the weights stay fair. */
struct period {
    volatile uint32_t doublings;                   /* of HEAP_PERIOD_BYTES */
    volatile uint32_t calm_samples, live_at_start; /* of this stretch with no growth */
    volatile uint32_t grown_for;                   /* the samples for which more has been live than that */
    volatile int64_t timed_since;
};

/* `live` counts samples. The clock is seldom read. */
void period_note_sample(struct period *period, uint32_t live, bool is_in_window, int64_t (*cpu_time)(void));

#pragma GCC visibility pop
