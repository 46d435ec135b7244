/* routes.h: the webhook's paths, with its metrics and its log of decisions. */
#pragma once

#include "common/http/server.h"
#include "common/metrics.h"
#include "webhook/decisions/admission/review.h"
#include "webhook/server/catch_up.h"
#include "webhook/server/cluster_view.h"
#include "webhook/server/configuration.h"
#include "webhook/server/finding_counts.h"
#include "webhook/server/images/lookups.h"
#include "webhook/server/reports/reporter.h"
#include "webhook/server/waiting_room.h"

enum { WEBHOOK_LOG_LINES_PER_SECOND = 20, WEBHOOK_MAX_SERVICE_METRICS = 5000 };

struct webhook {
    struct configuration configuration;
    struct cluster_view view;
    struct sharing sharing;
    struct catch_up catch_up;
    struct reporter reporter;
    struct lookup_settings lookup_settings;
    struct image_lookups *lookups; /* NULL if images are not looked up */
    struct waiting_room waiting;
    struct http_server *server;
    uint64_t reviews[REVIEW_PHASE_COUNT][OUTCOME_COUNT], bad_requests, pods_without_facts;
    struct finding_counts findings;
    struct latency latency;
    unsigned log_lines; /* wanted in this second */
};

/* An http_handler; its context is the webhook. */
void webhook_route(struct http_exchange *exchange, void *context);
/* For the waiting room. */
void webhook_resume(void *webhook, const struct pending_review *review);
/* Call once a second. */
void webhook_tick(struct webhook *webhook);
