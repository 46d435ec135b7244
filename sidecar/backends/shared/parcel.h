/* parcel.h: a profile as it is handed to a back end: what is known of it, and a way to read its bytes. */
#pragma once

#include <stdint.h>

#include "common/error.h"
#include "sidecar/backends/shared/turn.h"

/* A gzipped pprof before it is queued. */
struct draft {
    const void *bytes;
    size_t size;
    enum profile_type type;
    double scale; /* how many times its own length it stands for: 6 for a window of 10 seconds in each 60 */
};

/* The queue stores it as it is, before the profile's bytes. Times are nanoseconds, on the calendar. */
struct envelope {
    uint32_t container, type; /* an enum profile_type */
    int64_t start, duration;
    uint64_t size;
    uint64_t weight;        /* against the back end's limit for one request; 0 if it has none */
    int64_t asked_duration; /* the turn's, which goes back to the server with `name` */
    uint8_t unasked;        /* no schedule asked for it */
    uint8_t ended;          /* an enum process_end */
    uint8_t captured;       /* somebody chose this pod and this moment */
    char language[21];
    char name[TURN_NAME_MAX_BYTES + 1]; /* the turn's; "" if there was none */
};

/* A gzipped pprof that stays where it is kept, and is read piece by piece. A copy of this is good for as long as the
 * profile is kept. */
struct contents {
    size_t size;
    bool (*read)(const struct contents *contents, size_t offset, void *into, size_t count, struct error *err);
    const void *keeper; /* these two are for `read` */
    uint64_t id;
};

struct parcel {
    struct envelope envelope;
    struct contents contents;
};
