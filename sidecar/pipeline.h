/* pipeline.h: the parts that a profile passes through in the worker, put together.
 *
 *     scheduler -> recorder -> profiler -> recorder -> uploader -> backend
 *     when?        asks        makes it    takes it    queues,     speaks to
 *                                                      retries     the server
 */
#pragma once

#include "sidecar/fuse/fuse_box.h"
#include "sidecar/schedule/capture.h"
#include "sidecar/schedule/scheduler.h"

struct pipeline {
    const struct sidecar_config *config;
    struct health health;
    struct scheduler scheduler;
    struct capture *capture;
    struct recorder *recorder;
    struct profiler *profiler;
    struct fuse_box *fuses;
    struct uploader *uploader;
    struct queue *queue;
    struct backend backend;
    /* private */
    struct profiler_container *containers;
};

/* Start from {0}, and close it whatever the outcome. */
MUST_USE bool pipeline_open(struct pipeline *pipeline, struct event_base *loop, const struct sidecar_config *config,
                            int intake_fd, struct error *err);
void pipeline_close(struct pipeline *pipeline);

/* Ends the open windows, and sends what it can within `time_limit`. Calls `done` from the loop. */
void pipeline_finish(struct pipeline *pipeline, int64_t time_limit, void (*done)(void *context), void *context);
