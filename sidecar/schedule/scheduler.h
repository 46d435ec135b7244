/* scheduler.h: runs the pod's schedules. Whatever changes (a container's types, a token, a window's end, a pause) leads
 * to one review on the loop's next pass, in which each schedule starts what is due. Start from {0}. */
#pragma once

#include "sidecar/schedule/schedule.h"

enum { SCHEDULER_MAX_SCHEDULES = 2 }; /* a Job's first window, and the configured one */

struct scheduler {
    struct schedule_context context;
    /* private */
    struct running_schedule {
        const struct schedule *kind;
        void *state;
    } running[SCHEDULER_MAX_SCHEDULES];
    size_t running_count;
};

/* `parts` has everything above `review`. Close it whatever the outcome. */
MUST_USE bool scheduler_open(struct scheduler *scheduler, const struct schedule_context *parts, struct error *err);
void scheduler_close(struct scheduler *scheduler);

/* Does nothing unless it is open. */
void scheduler_review_soon(struct scheduler *scheduler);
/* Pausing ends the open windows. */
void scheduler_pause(struct scheduler *scheduler, bool paused);
/* For shutdown: no more windows are opened. */
void scheduler_stop(struct scheduler *scheduler);
