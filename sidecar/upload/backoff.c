#include "sidecar/upload/backoff.h"

#include <event2/util.h>
#include <sys/param.h>

struct backoff backoff_for_polls(int64_t patience) {
    return (struct backoff){.first = patience, .longest = 60 * patience, .growth = 1.3};
}

struct backoff backoff_for_uploads(int64_t patience) {
    return (struct backoff){.first = patience / 30, .longest = 5 * patience, .growth = 2};
}

void backoff_reset(struct backoff *backoff) {
    backoff->ceiling = 0;
}

bool backoff_has_begun(const struct backoff *backoff) {
    return backoff->ceiling != 0;
}

int64_t backoff_next(struct backoff *backoff) {
    int64_t grown = (int64_t)((double)backoff->ceiling * backoff->growth);
    backoff->ceiling = MIN(backoff_has_begun(backoff) ? grown : backoff->first, backoff->longest);
    return backoff_jitter(backoff->ceiling);
}

int64_t backoff_jitter(int64_t ceiling) {
    uint64_t random = 0;
    evutil_secure_rng_get_bytes(&random, sizeof random);
    return ceiling > 0 ? (int64_t)(random % ((uint64_t)ceiling + 1)) : 0;
}
