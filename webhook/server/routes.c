#include "webhook/server/routes.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/log.h"
#include "webhook/server/json_arena.h"
#include "webhook/server/probe.h"

#define REPLY_MARGIN_SECONDS 0.5

static const char *const phase_names[] = {"mutate", "validate"};

static bool may_log(struct webhook *webhook) {
    return ++webhook->log_lines <= WEBHOOK_LOG_LINES_PER_SECOND;
}

static void record(struct webhook *webhook, enum review_phase phase, const struct review_result *result) {
    webhook->reviews[phase][result->outcome]++;
    finding_counts_add(&webhook->findings, result->namespace, result->findings);
    bool is_uneventful = result->is_dry_run || result->outcome == OUTCOME_IGNORED || result->outcome == OUTCOME_ALLOWED;
    if (is_uneventful || !may_log(webhook))
        return;
    const char *outcome = review_outcome_names[result->outcome];
    const char *detail = result->denial.length ? result->denial.data : remarks_next(&result->warnings, NULL);
    bool is_trouble = result->outcome == OUTCOME_FAILED || result->outcome == OUTCOME_MISSED;
    log_line(is_trouble ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
             LOG_FIELDS("object", result->object, "outcome", outcome, "detail", detail), "%s %s", outcome,
             result->object);
}

static bool decide(struct webhook *webhook, enum review_phase phase, const struct pending_review *review,
                   struct image_inquiry *inquiry, struct review_result *result, struct error *err) {
    const struct image_source images = {.find = image_lookups_find, .context = inquiry};
    const struct reviewer reviewer = {.policy = webhook->configuration.policy,
                                      .settings = webhook->configuration.settings,
                                      .now = clock_calendar() / SECOND,
                                      .ledger = &webhook->view.ledger,
                                      .admitted_until = cluster_view_advance(&webhook->view),
                                      .sharing = &webhook->sharing,
                                      .rules = &webhook->view.rules,
                                      .unmirrored = webhook->catch_up.sets,
                                      .images = webhook->lookups ? &images : NULL};
    json_arena_begin();
    bool is_decided = review_answer(&reviewer, phase, review->is_namespace_enabled, review->exchange->body,
                                    review->exchange->body_length, result, err);
    json_arena_end();
    return is_decided;
}

/* False if the review wants to wait and cannot. */
static bool answer_or_defer(struct webhook *webhook, enum review_phase phase, const struct pending_review *review,
                            bool may_wait) {
    struct image_inquiry inquiry = {.lookups = webhook->lookups, .began = review->began, .may_wait = may_wait};
    AUTO(review_result_release) struct review_result result = {0};
    struct error err;
    if (!decide(webhook, phase, review, &inquiry, &result, &err)) {
        webhook->bad_requests++;
        if (may_log(webhook))
            log_warning("refused a request to %s: %s", phase_names[phase], err.text);
        http_reply_text(review->exchange, 400, "%s", err.text);
        return true;
    }
    if (result.is_waiting)
        return !result.has_waited && waiting_room_enter(&webhook->waiting, review, inquiry.namespace, inquiry.awaited);
    record(webhook, phase, &result);
    webhook->pods_without_facts += inquiry.lacks_facts && result.outcome == OUTCOME_INJECTED && !result.is_dry_run;
    latency_observe(&webhook->latency, clock_steady() - review->began);
    http_reply_buffer(review->exchange, 200, "application/json", &result.reply);
    return true;
}

static void pursue(struct webhook *webhook, enum review_phase phase, const struct pending_review *review) {
    if (!answer_or_defer(webhook, phase, review, clock_steady() < review->deadline))
        answer_or_defer(webhook, phase, review, false);
}

void webhook_resume(void *webhook, const struct pending_review *review) {
    pursue(webhook, REVIEW_MUTATE, review);
}

/* The API server says, as in ?timeout=5s, when it will admit the pod with no sidecar at all. */
static int64_t longest_wait(const struct webhook *webhook, struct http_exchange *exchange) {
    if (!webhook->lookups)
        return 0;
    char *unit;
    double seconds = webhook->lookup_settings.timeout_seconds;
    double offered = strtod(http_exchange_parameter(exchange, "timeout") ?: "", &unit);
    if (text_is(unit, "s") && offered >= 1)
        seconds = MIN(seconds, offered - REPLY_MARGIN_SECONDS);
    return (int64_t)(seconds * SECOND);
}

static void serve_review(struct webhook *webhook, struct http_exchange *exchange, enum review_phase phase,
                         bool is_namespace_enabled) {
    if (!text_is(exchange->method, "POST")) {
        http_exchange_add_header(exchange, "Allow", "POST");
        http_reply_text(exchange, 405, "POST an AdmissionReview here");
        return;
    }
    int64_t now = clock_steady();
    pursue(webhook, phase,
           &(struct pending_review){exchange, is_namespace_enabled, now, now + longest_wait(webhook, exchange)});
}

static void append_budget_metrics(struct cluster_view *view, struct buffer *out) {
    cluster_view_advance(view);
    metrics_single(out, "podprof_cluster_versions", "gauge", "Versions seen in the last day, of all services.",
                   view->ledger.versions.count);
    metrics_describe(out, "podprof_versions", "gauge", "Versions seen in the last day.");
    for (uint32_t id = 0; id < view->ledger.services.count && id < WEBHOOK_MAX_SERVICE_METRICS; id++) {
        struct deployment deployment;
        unsigned count = ledger_service(&view->ledger, id, &deployment);
        metrics_value(out, "podprof_versions",
                      METRIC_LABELS("namespace", deployment.namespace, "service", deployment.service), count);
    }
    metrics_describe(out, "podprof_watch_current", "gauge", "Whether the webhook is following this resource.");
    metrics_value(out, "podprof_watch_current", METRIC_LABELS("resource", "pods"), view->pods.is_current);
    for (enum rule_kind kind = 0; kind < RULE_KIND_COUNT; kind++)
        metrics_value(out, "podprof_watch_current", METRIC_LABELS("resource", cluster_view_resource(kind)),
                      view->rule_watches[kind].watch.is_current);
}

static void serve_metrics(struct webhook *webhook, struct http_exchange *exchange) {
    AUTO(buffer_release) struct buffer out = {0};
    configuration_refresh(&webhook->configuration); /* so that the answer is about the files as they are now */
    metrics_describe(&out, "podprof_reviews_total", "counter", "Admission reviews answered.");
    for (int phase = 0; phase < REVIEW_PHASE_COUNT; phase++)
        for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
            metrics_value(&out, "podprof_reviews_total",
                          METRIC_LABELS("phase", phase_names[phase], "outcome", review_outcome_names[outcome]),
                          (double)webhook->reviews[phase][outcome]);
    finding_counts_metrics(&webhook->findings, &out);
    metrics_single(&out, "podprof_bad_requests_total", "counter", "Bodies that were no AdmissionReview.",
                   (double)webhook->bad_requests);
    metrics_latency(&out, "podprof_review_seconds", "Time to answer a review.", &webhook->latency);
    const struct configuration *configuration = &webhook->configuration;
    metrics_describe(&out, "podprof_configuration_stale", "gauge",
                     "Whether a file is bad, so that an older one is in use.");
    metrics_value(&out, "podprof_configuration_stale", METRIC_LABELS("file", "policy"), configuration->is_policy_stale);
    metrics_value(&out, "podprof_configuration_stale", METRIC_LABELS("file", "settings"),
                  configuration->is_settings_stale);
    metrics_single(&out, "podprof_injection_enabled", "gauge", "Whether new pods are injected.",
                   configuration->settings->enabled);
    append_budget_metrics(&webhook->view, &out);
    catch_up_metrics(&webhook->catch_up, &out);
    reporter_metrics(&webhook->reporter, &out);
    if (webhook->lookups) {
        image_lookups_metrics(webhook->lookups, &out);
        metrics_single(&out, "podprof_image_waits_total", "counter", "Times that a review waited for a lookup.",
                       (double)webhook->waiting.waits);
        metrics_single(&out, "podprof_pods_without_image_facts_total", "counter",
                       "Pods injected although a lookup failed or came too late.", (double)webhook->pods_without_facts);
    }
    http_server_metrics(webhook->server, "podprof", &out);
    http_reply_buffer(exchange, 200, METRICS_CONTENT_TYPE, &out);
}

void webhook_route(struct http_exchange *exchange, void *context) {
    struct webhook *webhook = context;
    const char *path = exchange->path;
    /* A review does not hold its namespace's labels, so the path says whether the namespace is opted in. */
    if (text_is(path, "/mutate") || text_is(path, "/mutate/namespace"))
        serve_review(webhook, exchange, REVIEW_MUTATE, !text_is(path, "/mutate"));
    else if (text_is(path, "/validate") || text_is(path, "/validate/namespace"))
        serve_review(webhook, exchange, REVIEW_VALIDATE, !text_is(path, "/validate"));
    else if (text_is(path, "/metrics"))
        serve_metrics(webhook, exchange);
    else if (text_is(path, "/readyz") && http_server_is_draining(webhook->server))
        http_reply_text(exchange, 503, "shutting down");
    else if (text_is(path, "/readyz") && !cluster_view_is_ready(&webhook->view))
        http_reply_text(exchange, 503, "learning which versions are running");
    else if (text_is(path, "/readyz") && !catch_up_is_ready(&webhook->catch_up))
        http_reply_text(exchange, 503, "looking for workloads that were annotated meanwhile");
    else if (text_is(path, "/readyz") || text_is(path, "/healthz"))
        http_reply_text(exchange, 200, "ok");
    else if (!probe_serve(exchange))
        http_reply_text(exchange, 404, "the paths are /mutate, /validate, /healthz, /readyz and /metrics");
}

void webhook_tick(struct webhook *webhook) {
    if (webhook->log_lines > WEBHOOK_LOG_LINES_PER_SECOND)
        log_info("%u more reviews in the last second were not logged",
                 webhook->log_lines - WEBHOOK_LOG_LINES_PER_SECOND);
    webhook->log_lines = 0;
    configuration_refresh(&webhook->configuration);
    reporter_tick(&webhook->reporter);
}
