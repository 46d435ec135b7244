#include "collector/api/rota.h"

void rota_init(struct rota *rota, int64_t interval, int64_t now) {
    *rota = (struct rota){.interval = interval};
    TAILQ_INIT(&rota->waiters);
    for (enum api_type type = API_TYPE_FIRST; type < API_TYPE_END; type++)
        rota->turns[type] = (struct rota_turn){.slot = now, .due = now};
}

void rota_join(struct rota *rota, struct rota_waiter *waiter, int64_t now) {
    waiter->since = now;
    TAILQ_INSERT_TAIL(&rota->waiters, waiter, link);
    for (enum api_type type = API_TYPE_FIRST; type < API_TYPE_END; type++)
        rota->turns[type].takers += waiter->types >> type & 1;
}

void rota_leave(struct rota *rota, struct rota_waiter *waiter) {
    TAILQ_REMOVE(&rota->waiters, waiter, link);
    for (enum api_type type = API_TYPE_FIRST; type < API_TYPE_END; type++)
        rota->turns[type].takers -= waiter->types >> type & 1;
}

static enum api_type next_type(const struct rota *rota) {
    enum api_type next = API_TYPE_NONE;
    for (enum api_type type = API_TYPE_FIRST; type < API_TYPE_END; type++)
        if (rota->turns[type].takers && (!next || rota->turns[type].due < rota->turns[next].due))
            next = type;
    return next;
}

int64_t rota_next_due(const struct rota *rota) {
    enum api_type type = next_type(rota);
    return type ? rota->turns[type].due : INT64_MAX;
}

struct rota_waiter *rota_pick(struct rota *rota, int64_t now, enum api_type *type) {
    if (rota_next_due(rota) > now)
        return NULL;
    *type = next_type(rota);
    struct rota_turn *turn = &rota->turns[*type];
    /* A late turn counts as that of the present interval: those that were missed are not made up for. */
    turn->slot += ((now - turn->slot) / rota->interval + 1) * rota->interval;
    turn->due = turn->slot + rota->interval / 2000 * arc4random_uniform(1000);

    struct rota_waiter *waiter = TAILQ_FIRST(&rota->waiters);
    while (!(waiter->types >> *type & 1))
        waiter = TAILQ_NEXT(waiter, link);
    return waiter;
}
