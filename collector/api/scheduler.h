/* scheduler.h: holds CreateProfile calls open until their deployment's rota picks them. */
#pragma once

#include "collector/model.h"
#include "common/http/server.h"

struct schedule {
    int64_t interval, window;
    int64_t longest_wait; /* after it, a call is told to ask again */
};

struct scheduler;

MUST_USE struct scheduler *scheduler_new(struct event_base *loop, struct schedule schedule);
/* Tells each waiting agent, and each later one, to come back in a few seconds. */
void scheduler_close(struct scheduler *scheduler);
/* Takes NULL. */
void scheduler_free(struct scheduler *scheduler);

/* Takes over the exchange, unless it returns false for lack of memory. Copies the deployment, which has its key. */
MUST_USE bool scheduler_wait(struct scheduler *scheduler, struct http_exchange *exchange,
                             const struct deployment *deployment, unsigned types);
void scheduler_metrics(const struct scheduler *scheduler, struct buffer *out);
/* How many agents take turns for the deployment, of which only the key is read; 0 if that is not known. */
unsigned scheduler_count_agents(const struct scheduler *scheduler, const struct deployment *deployment);
