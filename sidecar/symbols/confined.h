/* confined.h: runs code that cannot be trusted with a file in a short-lived child, where a crash, an endless loop or
 * a greed for memory costs nothing but the answer. The caller waits for it. */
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
    size_t memory;    /* bytes that the child may allocate */
    int64_t cpu_used; /* grows by the child's nanoseconds */
};

int64_t confined_cpu_time(const struct rusage *usage);
/* Fails with ENOMEM, ETIMEDOUT, EBADMSG if the child crashed or failed, or EAGAIN if it could not be started. */
MUST_USE bool confined_run(struct confined_job *job, struct error *err);
