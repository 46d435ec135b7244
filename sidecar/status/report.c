#include "sidecar/status/report.h"

#include <inttypes.h>
#include <string.h>

#include "common/log.h"
#include "common/metrics.h"

#define METRIC(name) "podprof_sidecar_" name

/* cJSON's calls take NULL, so running out of memory only leaves things out. */
static void add_text(cJSON *list, const char *text) {
    cJSON *item = cJSON_CreateString(text);
    if (!cJSON_AddItemToArray(list, item))
        cJSON_Delete(item);
}

static cJSON *describe_containers(const struct delivery *delivery) {
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; list && i < delivery->config->container_count; i++) {
        const struct container_config *container = &delivery->config->containers[i];
        cJSON *status = cJSON_CreateObject();
        if (!cJSON_AddItemToArray(list, status))
            break;
        cJSON_AddStringToObject(status, "name", container->name);
        cJSON_AddStringToObject(status, "service", container->service);
        cJSON_AddStringToObject(status, "version", container->version);
        if (delivery->profiler)
            profiler_describe(delivery->profiler, i, status);
    }
    return list;
}

static void add_missing_profiles(const struct delivery *delivery, cJSON *containers) {
    size_t index = 0;
    for (cJSON *status = containers ? containers->child : NULL; status; status = status->next, index++) {
        cJSON *problems = json_get(status, "problems") ?: cJSON_AddArrayToObject(status, "problems");
        for (enum profile_type type = 0; delivery->recorder && type < PROFILE_TYPE_COUNT; type++) {
            const char *problem = recorder_problem(delivery->recorder, index, type);
            AUTO(buffer_release) struct buffer text = {0};
            if (problem && buffer_printf(&text, "No %s profile: %s", profile_type_name(type), problem))
                add_text(problems, text.data);
        }
    }
}

static void add_backend(const struct delivery *delivery, cJSON *status) {
    const struct backend_config *settings = &delivery->config->backend;
    const struct origin *origin = &delivery->backend.origin;
    const char *const members[][2] = {
        {"kind", backend_kind_name(settings->kind)},
        {"endpoint", settings->kind == BACKEND_FILES ? settings->folder : settings->endpoint},
        {"project", origin->project},
        {"zone", origin->zone},
        {"credentials", origin->credentials ?: ""},
        {"account", origin->account},
    };
    cJSON *backend = cJSON_AddObjectToObject(status, "backend");
    for (size_t i = 0; i < COUNT_OF(members); i++)
        cJSON_AddStringToObject(backend, members[i][0], members[i][1]);
}

static void add_counts(const struct queue *queue, cJSON *status) {
    const struct queue_counts *counts = queue ? queue_counts(queue) : &(struct queue_counts){0};
    cJSON *uploads = cJSON_AddObjectToObject(status, "uploads");
    cJSON_AddNumberToObject(uploads, "made", (double)counts->made);
    cJSON_AddNumberToObject(uploads, "ok", (double)counts->outcomes[OUTCOME_OK]);
    cJSON_AddNumberToObject(uploads, "failed", (double)counts->failed_attempts);
    cJSON_AddNumberToObject(uploads, "dropped", (double)queue_counts_dropped(counts));
    cJSON_AddNumberToObject(uploads, "queued", queue ? (double)queue_length(queue) : 0);
    cJSON_AddNumberToObject(uploads, "queuedBytes", queue ? (double)queue_bytes(queue) : 0);
    cJSON *reasons = cJSON_AddObjectToObject(uploads, "droppedBecause");
    for (enum outcome outcome = DROPPED_FULL; outcome < OUTCOME_COUNT; outcome++)
        cJSON_AddNumberToObject(reasons, outcome_name(outcome), (double)counts->outcomes[outcome]);
    cJSON *windows = cJSON_AddObjectToObject(status, "windows");
    cJSON_AddNumberToObject(windows, "open", (double)counts->open_windows);
    cJSON_AddNumberToObject(windows, "empty", (double)counts->empty_windows);
    cJSON_AddNumberToObject(windows, "interrupted", (double)counts->interrupted_windows);
}

void report_status(const struct delivery *delivery, unsigned worker_restarts, struct buffer *out) {
    AUTO(release_json) cJSON *status = cJSON_CreateObject();
    cJSON_AddStringToObject(status, "version", PODPROF_VERSION);
    add_backend(delivery, status);
    cJSON_AddStringToObject(status, "schedule", schedule_kind_name(delivery->config->schedule.kind));
    cJSON_AddBoolToObject(status, "paused", delivery->paused);
    cJSON_AddNumberToObject(status, "workerRestarts", worker_restarts);
    cJSON *problems = cJSON_AddArrayToObject(status, "problems"), *causes = cJSON_AddArrayToObject(status, "causes");
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (delivery->health.holders[cause]) {
            add_text(problems, delivery->health.texts[cause] ?: cause_name(cause));
            add_text(causes, cause_name(cause));
        }
    }
    cJSON *containers = describe_containers(delivery);
    add_missing_profiles(delivery, containers);
    if (!cJSON_AddItemToObject(status, "containers", containers))
        cJSON_Delete(containers);
    add_counts(delivery->queue, status);
    AUTO(release_memory) char *text = cJSON_Print(status);
    out->failed |= !text;
    buffer_printf(out, "%s\n", text ?: "");
}

/* ---- Metrics ---- */

static void write_counts(const struct queue *queue, struct buffer *out) {
    const struct queue_counts *counts = queue_counts(queue);
    metrics_single(out, METRIC("profiles_total"), "counter", "Profiles made.", (double)counts->made);
    metrics_single(out, METRIC("profiles_delivered_total"), "counter", "Profiles that the back end accepted.",
                   (double)counts->outcomes[OUTCOME_OK]);
    metrics_describe(out, METRIC("profiles_dropped_total"), "counter", "Profiles given up.");
    for (enum outcome outcome = DROPPED_FULL; outcome < OUTCOME_COUNT; outcome++)
        metrics_value(out, METRIC("profiles_dropped_total"), METRIC_LABELS("reason", outcome_name(outcome)),
                      (double)counts->outcomes[outcome]);
    metrics_single(out, METRIC("upload_failures_total"), "counter", "Attempts to upload that failed.",
                   (double)counts->failed_attempts);
    metrics_single(out, METRIC("queue_profiles"), "gauge", "Profiles that wait to be sent.",
                   (double)queue_length(queue));
    metrics_single(out, METRIC("queue_bytes"), "gauge", "Memory that the queue takes.", (double)queue_bytes(queue));
    metrics_single(out, METRIC("queue_limit_bytes"), "gauge", "Memory that the queue may take.",
                   (double)queue_byte_limit(queue));
    metrics_single(out, METRIC("windows_empty_total"), "counter", "Windows that gave no profile.",
                   (double)counts->empty_windows);
    metrics_single(out, METRIC("windows_interrupted_total"), "counter", "Windows that a worker's death cut off.",
                   (double)counts->interrupted_windows);
}

static void write_container_sizes(const cJSON *containers, const char *key, const char *name, const char *help,
                                  struct buffer *out) {
    metrics_describe(out, name, "gauge", help);
    const cJSON *status = NULL;
    cJSON_ArrayForEach (status, containers) {
        /* `container` and `service` would clash with the labels that Prometheus gives a target. */
        metrics_value(out, name, METRIC_LABELS("app_container", json_text(status, "name", "")),
                      json_number(status, key, cJSON_GetArraySize(json_get(status, key))));
    }
}

void report_metrics(const struct delivery *delivery, unsigned worker_restarts, struct buffer *out) {
    if (delivery->queue)
        write_counts(delivery->queue, out);
    metrics_single(out, METRIC("worker_restarts_total"), "counter", "Restarts of the worker.", worker_restarts);
    metrics_single(out, METRIC("paused"), "gauge", "1 while sampling is paused.", delivery->paused);
    metrics_describe(out, METRIC("problem"), "gauge", "1 while this cause stands in the way of delivery.");
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        metrics_value(out, METRIC("problem"), METRIC_LABELS("cause", cause_name(cause)),
                      delivery->health.holders[cause] > 0);
    AUTO(release_json) cJSON *containers = describe_containers(delivery);
    add_missing_profiles(delivery, containers);
    write_container_sizes(containers, "processes", METRIC("processes"), "Processes being profiled.", out);
    write_container_sizes(containers, "problems", METRIC("container_problems"), "Problems that status lists.", out);
}

/* ---- The log ---- */

/* Sentences that differ only in their numbers tell of the same state. */
static bool says_the_same(const char *left, const char *right) {
    static const char digits[] = "0123456789";
    for (;; left++, right++) {
        left += strspn(left, digits);
        right += strspn(right, digits);
        if (!*left || *left != *right)
            return *left == *right;
    }
}

static bool is_listed(const cJSON *list, const char *text) {
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list) {
        if (says_the_same(cJSON_GetStringValue(item) ?: "", text))
            return true;
    }
    return false;
}

static void log_container(const cJSON *now, const cJSON *before) {
    const char *const *fields = LOG_FIELDS("container", json_text(now, "name", ""));
    const cJSON *types = json_get(now, "types"), *problems = json_get(now, "problems"), *item = NULL;
    if (cJSON_GetArraySize(types) && !cJSON_Compare(types, json_get(before, "types"), true)) {
        AUTO(buffer_release) struct buffer list = {0};
        cJSON_ArrayForEach (item, types) {
            buffer_printf(&list, "%s%s", list.length ? ", " : "", cJSON_GetStringValue(item) ?: "");
        }
        log_line(LOG_LEVEL_INFO, fields, "Profiling %s %s (%s): %s.", json_text(now, "service", ""),
                 json_text(now, "version", ""), json_text(now, "runtime", ""), buffer_text(&list));
    }
    cJSON_ArrayForEach (item, problems) {
        if (cJSON_IsString(item) && !is_listed(json_get(before, "problems"), item->valuestring))
            log_line(LOG_LEVEL_WARNING, fields, "%s", item->valuestring);
    }
    if (!cJSON_GetArraySize(problems) && cJSON_GetArraySize(json_get(before, "problems")))
        log_line(LOG_LEVEL_INFO, fields, "The container's problems are gone.");
}

void report_changes(const struct delivery *delivery, cJSON **known) {
    cJSON *containers = describe_containers(delivery);
    const cJSON *now = NULL, *before = *known ? (*known)->child : NULL;
    cJSON_ArrayForEach (now, containers) {
        log_container(now, before);
        before = before ? before->next : NULL;
    }
    cJSON_Delete(*known);
    *known = containers;
}

void report_totals(const struct delivery *delivery) {
    const struct queue_counts *counts = queue_counts(delivery->queue);
    char ok[24], dropped[24];
    snprintf(ok, sizeof ok, "%" PRIu64, counts->outcomes[OUTCOME_OK]);
    snprintf(dropped, sizeof dropped, "%" PRIu64, queue_counts_dropped(counts));
    AUTO(buffer_release) struct buffer reasons = {0};
    for (enum outcome outcome = DROPPED_FULL; outcome < OUTCOME_COUNT; outcome++)
        if (counts->outcomes[outcome])
            buffer_printf(&reasons, "%s%s: %" PRIu64, reasons.length ? ", " : " (", outcome_name(outcome),
                          counts->outcomes[outcome]);
    log_line(reasons.length ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, LOG_FIELDS("ok", ok, "dropped", dropped),
             "Stopping. Profiles delivered: %s; dropped: %s%s%s.", ok, dropped, buffer_text(&reasons),
             reasons.length ? ")" : "");
}
