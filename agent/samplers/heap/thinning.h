/* thinning.h: keeps the cost of heap samples to a small share of the CPU time, however fast the app allocates.
 *
 * When samples come too fast, a site whose objects have been dying young keeps one of every 2 to 32, at random, and
 * that one weighs as much as they all did. Other sites keep every sample, so a leak with a site of its own stays sharp.
 * A site is a cheap fingerprint of the stack: where two stacks share one, the profile is coarser but no less fair. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "agent/arch/registers.h"

#pragma GCC visibility push(hidden)

/* The site and the time of a sample, to be given back when it dies. All zero if nobody is counting. */
struct birth {
    uint16_t site, time;
};

/* How many samples this one stands for, or 0 if it is left out. `bytes` is its own weight. */
unsigned thinning_choose(const struct registers *caller, size_t size, uint64_t bytes, struct birth *birth);
/* The nanoseconds that a sample which was kept has taken. */
void thinning_note_work(int64_t work);
void thinning_note_death(struct birth birth);

/* The CPU time from one sample to the next, before thinning. It is worked out again after every so many. */
enum { THINNING_REVIEW_SAMPLES = 64 };
int64_t thinning_time_between_samples(void);

#pragma GCC visibility pop
