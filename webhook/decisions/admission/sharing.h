/* sharing.h: notices when unlike workloads of a namespace get one service, as programs that ship in one image do.
 * Start from {0}. */
#pragma once

#include "webhook/decisions/inject/plan.h"

enum { SHARING_MAX_SERVICES = 20000 }; /* past it, all are forgotten */

struct sharing {
    struct table first_users; /* namespace NUL service -> the first workload that had it */
    int64_t began;
};

/* Adds a notice to each container whose service another program has. */
void sharing_add_notices(const struct sharing *sharing, const struct subject *subject, struct plan *plan);
/* It forgets all once a day, so that a workload that is gone is not named for long. `now` is in seconds. */
void sharing_record(struct sharing *sharing, const struct subject *subject, const struct plan *plan, int64_t now);
void sharing_release(struct sharing *sharing);
