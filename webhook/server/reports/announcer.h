/* announcer.h: posts an Event for each open finding, one at a time, and again when the cluster has let it expire. */
#pragma once

#include "common/kube_api.h"
#include "webhook/decisions/reports/casebook.h"

enum {
    ANNOUNCER_POSTS_PER_SECOND = 10,
    /* The cluster keeps an Event for an hour, and takes no second one meanwhile. So every other post renews it. */
    ANNOUNCER_REPEAT_SECONDS = 31 * 60,
    ANNOUNCER_RETRY_SECONDS = 60,
};

/* Start from {0}, and do not move it. */
struct announcer {
    uint64_t posted, failed;
    /* private */
    struct kube_api *api;
    struct casebook *book;
    struct event *timer;
    struct http_call *call;
    char key[CASE_KEY_MAX_BYTES]; /* of the case that is being posted */
    int64_t last_complaint;
};

MUST_USE bool announcer_start(struct announcer *announcer, struct event_base *loop, struct kube_api *api,
                              struct casebook *book, struct error *err);
void announcer_release(struct announcer *announcer);
