/* routes.h: the webhook's paths, with its metrics and its log of decisions. */
#pragma once

#include "common/http/server.h"
#include "common/metrics.h"
#include "webhook/decisions/admission/review.h"
#include "webhook/server/cluster_view.h"
#include "webhook/server/configuration.h"

enum { WEBHOOK_LOG_LINES_PER_SECOND = 20, WEBHOOK_MAX_SERVICE_METRICS = 5000 };

struct webhook {
    struct configuration configuration;
    struct cluster_view view;
    struct http_server *server;
    uint64_t reviews[REVIEW_PHASE_COUNT][OUTCOME_COUNT], findings[FINDING_COUNT], bad_requests;
    struct latency latency;
    unsigned log_lines; /* wanted in this second */
};

/* An http_handler; its context is the webhook. */
void webhook_route(struct http_exchange *exchange, void *context);
/* Call once a second. */
void webhook_tick(struct webhook *webhook);
