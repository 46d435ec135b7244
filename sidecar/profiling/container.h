/* container.h: one app container's processes, and the windows that are open on them. */
#pragma once

#include "sidecar/profiling/profiler.h"
#include "sidecar/profiling/thread_states.h"

#define CONTAINER_NO_AGENT                                                                                             \
    "no agent has been seen in the container. Most likely its program is static, which LD_PRELOAD cannot reach: for "  \
    "Go, annotate the pod with podprof.dev/runtime: go or podprof.dev/pprof-port"

struct member {
    struct container *container;
    struct process *process;
    struct event *exit_event;
    struct thread_states wall, threads;
};

enum window_phase { WINDOW_SHUT, WINDOW_OPEN, WINDOW_CLOSING /* waiting for the agents' last records */ };

struct window {
    enum window_phase phase;
    struct tally tally;
    bool served;               /* a process that has this type was there */
    int64_t start;             /* calendar time */
    int64_t opened, closes_at; /* steady time */
    profiler_done *done;
    void *context;
};

enum { MAX_MEMBERS = MAX_PROCESSES + 16 }; /* with those that were calling when the limit was reached */

struct container {
    size_t index;
    const struct profiler_options *options;
    struct event_base *loop;
    struct symbols *symbols;
    struct control *control;
    struct event *timer;

    struct member *members[MAX_MEMBERS];
    size_t member_count, next_to_drain;
    struct window windows[PROFILE_TYPE_COUNT];
    size_t room;
    int64_t started, drain_at, drain_period, last_unasked;

    struct problems problems;
    enum runtime_id runtime;
    unsigned types;     /* those that the agents can give */
    bool settled;       /* its runtime has shown itself, or has had time to */
    int64_t first_seen; /* when its first process came, or 0 */
};

/* The caller fills in the fields up to `control`, and `room`. */
MUST_USE bool container_start(struct container *container, unsigned wanted, struct error *err);
void container_release(struct container *container);
/* Takes the descriptors. */
void container_admit(struct container *container, const struct intake_message *message,
                     struct descriptors *descriptors);

const char *container_runtime(const struct container *container);
const char *container_language(const struct container *container);

MUST_USE bool container_collect(struct container *container, enum profile_type type, int64_t duration,
                                profiler_done *done, void *context, struct error *err);
/* Ending the windows takes two calls, so that all containers' agents can answer at once. */
void container_begin_flush(struct container *container);
void container_end_flush(struct container *container);
void container_pause(struct container *container, bool paused);
/* Forgets processes that have gone unnoticed, and takes in what the others report. */
void container_review(struct container *container);
