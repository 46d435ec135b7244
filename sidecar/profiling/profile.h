/* profile.h: a finished profile, and the callbacks by which it leaves this folder. */
#pragma once

#include <stdint.h>

#include "contract/labels.h"
#include "contract/profile_types.h"
#include "sidecar/profiling/ending.h"

/* A duration: the window stays open until the profiler is flushed. */
#define PROFILER_UNTIL_FLUSH INT64_MAX

/* Borrowed for the length of a callback. */
struct profile {
    size_t container;
    enum profile_type type;
    const char *language; /* Cloud Profiler's label; it decides the sample types' names */
    const void *bytes;    /* a gzipped pprof */
    size_t size;
    int64_t start, duration; /* calendar time; a snapshot lasts 0 */
    enum process_end ended;
};

/* `profile` is NULL when there was none to be had, and `problem` then says why. */
typedef void profiler_done(void *context, const struct profile *profile, const char *problem);

struct profiler_listener {
    /* A container's types or language changed. */
    void (*changed)(void *context, size_t container);
    /* A profile that nobody asked for: the last heap of a process that was killed. */
    void (*unasked)(void *context, const struct profile *profile);
    /* A program has ended. The callee may switch its container off, through the control file. */
    void (*ended)(void *context, size_t container, const struct ending *ending);
    void *context;
};
