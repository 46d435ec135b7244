/* recorder.h: asks the profiler for windows and snapshots on the schedules' behalf, and queues what comes back. */
#pragma once

#include "sidecar/profiling/profiler.h"
#include "sidecar/upload/uploader.h"

struct recorder;

/* If an expected profile does not come, the log and the status say why, and its window counts as empty. */
enum expectation { PROFILE_IS_OPTIONAL, PROFILE_IS_EXPECTED };

struct recorder_options {
    const struct sidecar_config *config;
    struct profiler *profiler;
    struct uploader *uploader;
    struct queue *queue;
    void (*closed)(void *context); /* a window has ended, or a profile has been queued */
    void *context;
};

MUST_USE struct recorder *recorder_new(const struct recorder_options *options, struct error *err);
/* After the profiler, which may still hold its windows. */
void recorder_free(struct recorder *recorder);

/* Does nothing if the container has a window of that type open. */
void recorder_open(struct recorder *recorder, size_t container, const struct turn *turn, enum expectation expectation);
/* One nameless turn for each of `types`. Each window stands for `scale` times its own length. */
void recorder_open_all(struct recorder *recorder, size_t container, unsigned types, int64_t duration, double scale,
                       enum expectation expectation);
/* Tells `watcher` what came, once that is queued, and keeps the promises of profiler_collect. */
MUST_USE bool recorder_open_capture(struct recorder *recorder, size_t container, const struct turn *turn,
                                    profiler_done *watcher, void *context, struct error *err);
void recorder_take_unasked(struct recorder *recorder, const struct profile *profile);

/* The types of which the container has a window open. */
unsigned recorder_open_types(const struct recorder *recorder, size_t container);
/* Why the last expected profile of that type did not come, or NULL. */
const char *recorder_problem(const struct recorder *recorder, size_t container, enum profile_type type);
