/* standing.h: the line in which a sidecar's log says whether it delivers. `podprof audit` reads it there, since the log
 * is the one thing of a sidecar's that can be had with no exec and no open port, whatever the back end. */
#pragma once

#define STANDING_FIELD "standing"

/* It is logged when it changes, and this often otherwise: so it stays near the log's end, and its age shows a hang. */
enum { STANDING_REPEAT_SECONDS = 3600 };

enum standing {
    STANDING_STARTING,   /* a container has nothing to sample yet */
    STANDING_WAITING,    /* nothing is in the way, and it has had no profile to deliver */
    STANDING_DELIVERING, /* nothing is in the way, and the back end has accepted a profile */
    STANDING_STOPPED,    /* the line's message says why */
    STANDING_COUNT
};

static inline const char *standing_name(enum standing standing) {
    return (const char *const[]){"starting", "waiting", "delivering", "stopped"}[standing];
}
