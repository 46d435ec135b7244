/* schedule.h: what a schedule is: a way of deciding when to take a profile. Each is a row in contract/schedules.h and a
 * file in this folder. It decides in `review`, from the present state, so it needs to know nothing of what changed.
 * Only a turn from the server opens a window at once. */
#pragma once

#include "common/timer.h"
#include "sidecar/schedule/recorder.h"

/* What the schedules see and act on. The scheduler owns it. */
struct schedule_context {
    struct event_base *loop;
    const struct sidecar_config *config;
    struct health *health;
    struct profiler *profiler;
    struct recorder *recorder;
    struct uploader *uploader;
    struct backend *backend;
    struct event *review;
    bool paused;
    unsigned reserved_types; /* a capture has them for now */
    bool holds_uploads;      /* a schedule sets it while profiles are to wait for others of their round */
};

struct schedule {
    /* Returns its state, or NULL when out of memory. A review follows. */
    void *(*start)(struct schedule_context *context);
    /* Starts what is due, and gives up what no longer is. */
    void (*review)(void *state);
    void (*stop)(void *state);
};

/* Each container waits in a poll until the server gives it a turn. */
extern const struct schedule schedule_server;
/* One window for the whole pod, at a random point of each interval. */
extern const struct schedule schedule_local;
/* One window for each type, until shutdown. */
extern const struct schedule schedule_whole_run;
/* One window at the start, for a pod that may end before any turn comes. It runs beside the configured schedule. */
extern const struct schedule schedule_job;

static inline void schedule_review_soon(const struct schedule_context *context) {
    timer_set(context->review, 0);
}

/* The types that the container can give now, and that the user allows and no capture has. */
static inline unsigned schedule_available_types(const struct schedule_context *context, size_t container) {
    return profiler_types(context->profiler, container) & context->config->containers[container].types &
           ~context->reserved_types;
}

/* Whether a schedule's window is open in the container. */
static inline bool schedule_is_busy(const struct schedule_context *context, size_t container) {
    return recorder_open_types(context->recorder, container) & ~context->reserved_types;
}
