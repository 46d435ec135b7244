#include "sidecar/status/metrics.h"

#include "common/metrics.h"
#include "sidecar/status/report.h"

#define METRIC(name) "podprof_sidecar_" name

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

/* The member `key` is a number, or a list whose length counts. */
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

static void write_not_profiled(const cJSON *containers, struct buffer *out) {
    metrics_describe(out, METRIC("not_profiled_ratio"), "gauge", "The share of the CPU time that no sample covers.");
    const cJSON *status = NULL;
    cJSON_ArrayForEach (status, containers) {
        const cJSON *report = json_get(status, "notProfiled");
        if (report)
            metrics_value(out, METRIC("not_profiled_ratio"),
                          METRIC_LABELS("app_container", json_text(status, "name", "")),
                          json_number(report, "share", 0));
    }
}

static void write_fuse_info(const cJSON *status, struct buffer *out) {
    const cJSON *fuse = json_get(status, "fuse"), *deaths = json_get(fuse, "deaths");
    const cJSON *last = cJSON_GetArrayItem(deaths, cJSON_GetArraySize(deaths) - 1);
    char call[16] = "";
    if (json_get(last, "systemCall"))
        snprintf(call, sizeof call, "%d", (int)json_number(last, "systemCall", 0));
    metrics_value(
        out, METRIC("fuse_info"),
        METRIC_LABELS("app_container", json_text(status, "name", ""), "podprof_version", json_text(fuse, "version", ""),
                      "agent_build_id", json_text(fuse, "agentBuildId", ""), "kernel", json_text(fuse, "kernel", ""),
                      "architecture", json_text(fuse, "architecture", ""), "program", json_text(last, "program", ""),
                      "runtime", json_text(last, "runtime", ""), "place", json_text(last, "place", ""), "signal",
                      json_text(last, "signal", ""), "offset", json_text(last, "offset", ""), "system_call", call),
        1);
}

static bool has_blown_fuse(const cJSON *status) {
    return json_flag(json_get(status, "fuse"), "blown", false);
}

static void write_fuses(const cJSON *containers, struct buffer *out) {
    const cJSON *status = NULL;
    metrics_describe(out, METRIC("fuse_blown"), "gauge",
                     "1 once the container runs with no agent, for its own safety.");
    cJSON_ArrayForEach (status, containers) {
        metrics_value(out, METRIC("fuse_blown"), METRIC_LABELS("app_container", json_text(status, "name", "")),
                      has_blown_fuse(status));
    }
    metrics_describe(out, METRIC("fuse_deaths_total"), "counter", "Deaths of processes that pointed at podprof.");
    cJSON_ArrayForEach (status, containers) {
        metrics_value(out, METRIC("fuse_deaths_total"), METRIC_LABELS("app_container", json_text(status, "name", "")),
                      json_number(json_get(status, "fuse"), "deathsSeen", 0));
    }
    metrics_describe(out, METRIC("fuse_info"), "gauge", "The death that blew a fuse, for a bug report.");
    cJSON_ArrayForEach (status, containers) {
        if (has_blown_fuse(status))
            write_fuse_info(status, out);
    }
}

void status_write_metrics(const struct pipeline *pipeline, unsigned worker_restarts, struct buffer *out) {
    if (pipeline->queue)
        write_counts(pipeline->queue, out);
    metrics_single(out, METRIC("worker_restarts_total"), "counter", "Restarts of the worker.", worker_restarts);
    metrics_single(out, METRIC("paused"), "gauge", "1 while sampling is paused.", pipeline->scheduler.context.paused);
    metrics_describe(out, METRIC("problem"), "gauge", "1 while this cause stands in the way of delivery.");
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        metrics_value(out, METRIC("problem"), METRIC_LABELS("cause", cause_name(cause)),
                      pipeline->health.holders[cause] > 0);
    AUTO(release_json) cJSON *containers = report_containers(pipeline);
    report_logged_problems(pipeline, containers);
    write_container_sizes(containers, "processes", METRIC("processes"), "Processes being profiled.", out);
    write_container_sizes(containers, "problems", METRIC("container_problems"), "Problems that status lists.", out);
    write_not_profiled(containers, out);
    write_fuses(containers, out);
}
