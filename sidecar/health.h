/* health.h: what stands in the way of delivery. Each cause is logged once when it arises, however many containers
 * meet it, and once when it is gone. */
#pragma once

#include "common/cleanup.h"

enum cause {
    CAUSE_NONE,
    CAUSE_BAD_SETTINGS,
    CAUSE_NO_METADATA,
    CAUSE_BAD_CREDENTIALS,
    CAUSE_NOT_LINKED,
    CAUSE_NO_PROJECT,
    CAUSE_NO_ROUTE,
    CAUSE_UNTRUSTED,
    CAUSE_WRONG_ENDPOINT,
    CAUSE_UNAUTHENTICATED,
    CAUSE_API_DISABLED,
    CAUSE_ROLE_MISSING,
    CAUSE_QUOTA,
    CAUSE_SERVER_ERROR,
    CAUSE_REFUSED,
    CAUSE_STORAGE,
    CAUSE_QUEUE_FULL,
    CAUSE_LOW_MEMORY,
    CAUSE_COUNT
};

struct problem {
    enum cause cause;
    char text[1024]; /* what happened, and the cure */
};

/* Start from {0}. */
struct health {
    unsigned holders[CAUSE_COUNT];
    char *texts[CAUSE_COUNT]; /* the latest, for each cause that has holders */
};

/* As status and the metrics spell it: "no-route". */
const char *cause_name(enum cause cause);
PRINTF_LIKE(3) void problem_set(struct problem *problem, enum cause cause, const char *format, ...);

/* Each reporter keeps a `held` cause, at first CAUSE_NONE, which this replaces. NULL says that all is well. */
void health_report(struct health *health, enum cause *held, const struct problem *problem);
void health_release(struct health *health);
