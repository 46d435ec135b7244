/* confined.h: runs code that cannot be trusted with a file in a short-lived child, where a crash, an endless loop or
 * a greed for memory costs nothing but the answer. The caller waits for it, as long as its patience lasts. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>

#include "common/error.h"

/* What the child may exit with. */
enum { CONFINED_OUT_OF_MEMORY = 3 };

struct confined_job {
    /* Runs in the child, which sees a copy of the caller's memory and can open no file. */
    void (*work)(void *context, FILE *out);
    /* Runs in the caller, on what the child writes. If it returns early, the child is ended. */
    void (*receive)(void *context, FILE *in);
    void *context;
    size_t memory;        /* bytes that the child may allocate */
    unsigned cpu_seconds; /* that it may use; 0 is one */
    int64_t patience; /* for a child that is not running: on a slow disk, or short of CPU. It shrinks by that time */
    int64_t cpu_used; /* grows by the child's nanoseconds */
};

int64_t confined_cpu_time(const struct rusage *usage);
/* Fails with ENOMEM, with ETIMEDOUT if the child used up its CPU time, or EBADMSG if it crashed or failed. Two failures
 * are no fault of the work: EAGAIN if it could not be started, and EBUSY if the patience ran out. */
MUST_USE bool confined_run(struct confined_job *job, struct error *err);
