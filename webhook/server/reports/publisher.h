/* publisher.h: keeps each namespace's PolicyReport equal to its cases. A round lists the reports that there are, and
 * writes or deletes those that differ. It remembers nothing between rounds, so it mends what any other process left. */
#pragma once

#include "common/kube_api.h"
#include "common/table.h"
#include "webhook/decisions/reports/casebook.h"

enum {
    PUBLISHER_WRITES_PER_SECOND = 5,
    PUBLISHER_REST_SECONDS = 2,   /* at least, between rounds */
    PUBLISHER_RENEW_SECONDS = 60, /* at most, which is how it finds that the resource has been installed */
    PUBLISHER_LIST_MAX_BYTES = 16 << 20,
};

/* Start from {0}, and do not move it. */
struct publisher {
    bool is_failing; /* in its last round */
    uint64_t written, failed;
    /* private */
    struct kube_api *api;
    const struct casebook *book;
    struct event *timer;
    struct http_call *call;
    struct table digests; /* for each namespace of this round, that of its stored report */
    uint32_t next;
    char owner_uid[64];
    uint64_t changes_seen, failed_before;
    int64_t rested_since;
    bool is_in_round;
};

MUST_USE bool publisher_start(struct publisher *publisher, struct event_base *loop, struct kube_api *api,
                              const struct casebook *book, struct error *err);
/* Begins a round if one is due. Call it only while the casebook is whole, or true reports would be deleted. */
void publisher_tick(struct publisher *publisher);
void publisher_release(struct publisher *publisher);
