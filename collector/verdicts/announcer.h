/* announcer.h: posts an Event on the workload that owns a pod. It follows the pod's owners up to the Deployment,
 * CronJob or the like, one request at a time, and tries again for a while if the API server cannot answer. */
#pragma once

#include "common/kube_events.h"

enum { ANNOUNCER_MAX_WAITING = 200 };

struct announcement {
    const char *namespace;
    const struct buffer *pods; /* with a NUL after each; the first that exists is taken */
    const char *reason, *message, *identity;
    bool is_warning;
};

struct announcer;

/* Fails outside a cluster. */
MUST_USE struct announcer *announcer_new(struct event_base *loop, struct error *err);
void announcer_free(struct announcer *announcer);
/* Copies it, but for `reason`. What cannot be posted is logged and counted. */
void announcer_add(struct announcer *announcer, const struct announcement *announcement);
void announcer_metrics(const struct announcer *announcer, struct buffer *out);
