/* backoff.h: waits that grow with each failure, and are random so that a fleet does not return all at once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct backoff {
    int64_t first, longest; /* bounds of the ceiling, in nanoseconds */
    double growth;
    int64_t ceiling; /* 0 after a success */
};

/* As Google's agents wait between polls: with a `patience` of a minute, from 60 s, times 1.3, to an hour. */
struct backoff backoff_for_polls(int64_t patience);
/* Sooner, because a profile's name does not last: from 2 s, times 2, to 5 minutes. */
struct backoff backoff_for_uploads(int64_t patience);
/* Raises the ceiling, and gives a time under it. */
int64_t backoff_next(struct backoff *backoff);
/* After a success. */
void backoff_reset(struct backoff *backoff);
bool backoff_has_begun(const struct backoff *backoff);
/* From 0 to `ceiling`, evenly. */
int64_t backoff_jitter(int64_t ceiling);
