/* rota.h: decides which of one deployment's waiting agents profiles what, and when. No I/O, and no clock.
 *
 * Each type has one turn in each interval, and it goes to the agent that has waited longest. A turn falls at a random
 * point in the first half of its interval. That shuffles the types among the agents, and keeps the windows out of step
 * with an app's own periodic work. */
#pragma once

#include <sys/queue.h>

#include "collector/model.h"

struct rota_waiter {
    TAILQ_ENTRY(rota_waiter) link;
    unsigned types; /* a bit for each api_type */
    int64_t since;
};

struct rota {
    TAILQ_HEAD(, rota_waiter) waiters; /* the longest wait first */
    int64_t interval;
    struct rota_turn {
        int64_t slot, due; /* the start of the interval, and the point in it */
        unsigned takers;
    } turns[API_TYPE_END];
};

/* Every type's first turn is due at once. */
void rota_init(struct rota *rota, int64_t interval, int64_t now);
void rota_join(struct rota *rota, struct rota_waiter *waiter, int64_t now);
void rota_leave(struct rota *rota, struct rota_waiter *waiter);
/* When the next turn that a waiter can take is due; INT64_MAX if nobody waits. */
int64_t rota_next_due(const struct rota *rota);
/* Spends the most overdue turn and returns its waiter, who has yet to leave. NULL if none is due. */
struct rota_waiter *rota_pick(struct rota *rota, int64_t now, enum api_type *type);
