/* profiler.h: turns what the pod's agents send into pprof files, on request. It knows nothing of schedules or back
 * ends. Everything runs on the worker's event loop. Containers are numbered as in the configuration. */
#pragma once

#include <event2/event.h>
#include <stdint.h>

#include "common/json.h"
#include "sidecar/profiling/profile.h"

struct profiler;

/* What the profiler needs to know of a container. The strings must outlive it. */
struct profiler_container {
    const char *name;
    unsigned types;      /* those that the user allows */
    bool launched;       /* started through the Go launcher */
    unsigned pprof_port; /* or 0 */
};

struct profiler_options {
    const struct profiler_container *containers;
    size_t container_count;
    size_t memory_limit; /* the sidecar container's, which the budgets are shares of; 0 is none */
    int intake_fd;       /* from the supervisor; registrations arrive on it */
    /* For `podprof run --out`: a snapshot waits for profiler_flush, and shows each process just before its end. */
    bool last_snapshots;
    uint32_t run_pid; /* of `podprof run`, whose descendants stand for the container; else 0 */
    struct profiler_listener listener;
};

MUST_USE struct profiler *profiler_new(struct event_base *loop, const struct profiler_options *options,
                                       struct error *err);
void profiler_free(struct profiler *profiler);

/* The types that the container can give now; none until a process of it has been seen. */
unsigned profiler_types(const struct profiler *profiler, size_t container);
/* Cloud Profiler's label, from contract/runtimes.h. */
const char *profiler_language(const struct profiler *profiler, size_t container);

/* False for a container's first seconds, in which a launcher or a script may yet start a runtime. */
bool profiler_is_settled(const struct profiler *profiler, size_t container);

/* Opens a window of `duration` nanoseconds, or takes a snapshot. Processes that start meanwhile join in, so it may
 * be called before any is seen. Unless it fails (EBUSY: that type is under way; EAGAIN: paused), `done` is called
 * exactly once, and never from within this call. */
MUST_USE bool profiler_collect(struct profiler *profiler, size_t container, enum profile_type type, int64_t duration,
                               profiler_done *done, void *context, struct error *err);
/* Ends every open window now. Their callbacks have run when it returns. */
void profiler_flush(struct profiler *profiler);
/* Pausing ends the open windows, and stops all sampling. */
void profiler_pause(struct profiler *profiler, bool paused);

/* Looks into each container for processes that no agent samples, so that profiler_describe need not wait for a window.
 */
void profiler_examine(struct profiler *profiler);
/* Adds "runtime", "types", "processes", "notProfiled" and "problems" (sentences with cause and cure) to a status
 * object. */
void profiler_describe(const struct profiler *profiler, size_t container, cJSON *status);
