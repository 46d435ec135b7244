#include "sidecar/profiling/pacing.h"

#include <sys/param.h>

#define SHORTEST_DRAIN (5 * MILLISECOND)
#define LONGEST_DRAIN (400 * MILLISECOND)
#define LONGEST_ALLOC_DRAIN (50 * MILLISECOND) /* allocation comes in bursts that no timer bounds */
#define LONGEST_WALL_DRAIN (100 * MILLISECOND) /* running time is shared out among the samples of one drain */
#define LOOK_PERIOD (7 * MILLISECOND)
enum { REST_PER_WORK = 200, JITTER_PRIME = 7919 };

static int64_t longest_drain(unsigned open) {
    if (open & PROFILE_BIT(PROFILE_ALLOC))
        return LONGEST_ALLOC_DRAIN;
    return open & PROFILE_BIT(PROFILE_WALL) ? LONGEST_WALL_DRAIN : LONGEST_DRAIN;
}

int64_t pacing_next_drain(int64_t period, size_t fullest, unsigned open) {
    if (fullest > RING_WORDS / 4)
        period /= 4;
    else if (fullest <= RING_WORDS / 64)
        period *= 4;
    else if (fullest <= RING_WORDS / 8)
        period *= 2;
    return MIN(MAX(period, SHORTEST_DRAIN), longest_drain(open));
}

int64_t pacing_next_look(int64_t work, int64_t now) {
    int64_t jitter = now / 1000 * JITTER_PRIME % LOOK_PERIOD; /* so as not to keep step with the app's own rhythm */
    return MAX(work * REST_PER_WORK, LOOK_PERIOD) + jitter;
}
