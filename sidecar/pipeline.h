/* delivery.h: the upload cycle, put together.
 *
 *     schedule -> recorder -> profiler -> recorder -> uploader (queue) -> backend
 *
 * Whatever changes (a container's types, a token, a window's end, a pause) leads to one review on the loop's next
 * turn, in which each schedule looks at the present state and starts what is due. */
#pragma once

#include "sidecar/schedule/recorder.h"

enum { DELIVERY_MAX_SCHEDULES = 2 }; /* a Job's first window, and the configured one */

struct delivery {
    struct event_base *loop;
    const struct sidecar_config *config;
    struct health health;
    struct backend backend;
    struct queue *queue;
    struct uploader *uploader;
    struct profiler *profiler;
    struct recorder *recorder;
    bool paused;
    bool round_open; /* the local schedule's: uploads wait for its last window */
    /* private */
    struct profiler_container *containers;
    struct event *review;
    struct {
        const struct schedule *kind;
        void *state;
    } schedules[DELIVERY_MAX_SCHEDULES];
    size_t schedule_count;
};

/* Start from {0}, and close it whatever the outcome. */
MUST_USE bool delivery_open(struct delivery *delivery, struct event_base *loop, const struct sidecar_config *config,
                            int intake_fd, struct error *err);
void delivery_close(struct delivery *delivery);

void delivery_review_soon(struct delivery *delivery);
void delivery_pause(struct delivery *delivery, bool paused);
/* Ends the open windows, and sends what it can within `time_limit`. Calls `done` from the loop. */
void delivery_finish(struct delivery *delivery, int64_t time_limit, void (*done)(void *context), void *context);

/* The types that the container can give now, and that the user allows. */
unsigned delivery_types(const struct delivery *delivery, size_t container);
