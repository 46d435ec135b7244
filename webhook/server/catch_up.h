/* catch_up.h: follows the cluster's workloads to find the unmirrored ones, and keeps the MutatingWebhookConfiguration
 * podprof-catch-up aimed at their namespaces. While there are none it is empty, and no other pod meets the webhook. */
#pragma once

#include "webhook/decisions/inject/unmirrored.h"
#include "webhook/server/resource_watch.h"

/* The entries are copies, so they are renewed: the originals' authority or scope may have changed. */
enum { CATCH_UP_RENEW_SECONDS = 10 };

struct owner_watch {
    struct resource_watch watch;
    enum owner_kind kind;
    struct catch_up *catch_up;
    struct unmirrored listed; /* of a list that has not ended yet */
};

/* Start from {0}, and do not move it. */
struct catch_up {
    bool is_enabled;
    struct unmirrored sets[OWNER_KIND_COUNT];
    /* private */
    struct kube_api *api;
    struct owner_watch watches[OWNER_KIND_COUNT];
    struct event *timer;
    struct http_call *call;
    struct buffer namespaces; /* as last sent, in JSON */
    bool is_needed, has_news, has_tried, is_failing, has_met_limit;
};

/* Does nothing unless it is enabled and `api` is not NULL. */
MUST_USE bool catch_up_start(struct catch_up *catch_up, struct event_base *loop, struct kube_api *api,
                             struct error *err);
void catch_up_release(struct catch_up *catch_up);
/* Whether it has had its first try, so that an install which has returned loses no annotation. A failed one counts. */
bool catch_up_is_ready(const struct catch_up *catch_up);
void catch_up_metrics(const struct catch_up *catch_up, struct buffer *out);
