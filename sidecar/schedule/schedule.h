/* schedule.h: the ways of deciding when to take a profile. */
#pragma once

#include "sidecar/schedule/delivery.h"

struct schedule {
    /* Returns its state, or NULL when out of memory. A review follows. */
    void *(*start)(struct delivery *delivery);
    /* Starts what is due, and gives up what no longer is. */
    void (*review)(void *state);
    void (*stop)(void *state);
};

/* Each container waits in CreateProfile until the server gives it a turn. */
extern const struct schedule schedule_server;
/* One window for the whole pod, at a random point of each interval. */
extern const struct schedule schedule_local;
/* One window for each type, until shutdown. */
extern const struct schedule schedule_whole_run;
/* One window at the start, for a pod that may end before any turn comes. */
extern const struct schedule schedule_job;
