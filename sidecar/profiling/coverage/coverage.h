/* coverage.h: holds each of a container's CPU windows against the CPU time that the kernel counted, and keeps what it
 * found for `status`. Between windows it does nothing unless it is asked.
 *
 *   scope.h       which processes are the container's, and its total
 *   census.h      what each of them used in one window
 *   shortfall.h   how much of that no sample covers
 *   verdict.h     the same, in words */
#pragma once

#include "sidecar/profiling/coverage/verdict.h"

/* Start from {0}. */
struct coverage {
    struct scope scope;
    /* private */
    struct census census;
    enum { COVERAGE_IDLE, COVERAGE_LOOKING, COVERAGE_LOOKED } phase;
    int64_t opened, closed, next_look; /* by CLOCK_BOOTTIME */
    struct verdict_on_coverage verdict;
    int64_t verdict_expires;
};

void coverage_release(struct coverage *coverage);

static inline bool coverage_has_way_in(const struct coverage *coverage) {
    return coverage->scope.kind != SCOPE_CLOSED;
}
/* Forgets the way into a container that has ended. */
void coverage_check_way_in(struct coverage *coverage);
/* Borrows a process's root folder, if there is no way in yet. */
void coverage_offer_way_in(struct coverage *coverage, int root_fd, uint32_t pid);

/* A window calls these in order. Samples are being taken from before the first until after the third. */
void coverage_begin(struct coverage *coverage);
void coverage_look_if_due(struct coverage *coverage);
void coverage_stop(struct coverage *coverage);
/* As census_credit. It does nothing outside a window. */
void coverage_credit(struct coverage *coverage, const struct credit *credit);
struct shortfall coverage_finish(struct coverage *coverage);

/* Looks at the container now. `credits` are its registered processes. With no recent window to go by, the verdict is
 * on the whole lives of the processes that are there. */
void coverage_examine(struct coverage *coverage, const struct credit *credits, size_t count);
/* Adds "notProfiled" to a container's status, and to `problems` if it is one. */
void coverage_describe(const struct coverage *coverage, cJSON *status, cJSON *problems);
