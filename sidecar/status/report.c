#include "sidecar/status/report.h"

/* cJSON's calls take NULL, so running out of memory only leaves things out. */
static void add_text(cJSON *list, const char *text) {
    cJSON *item = cJSON_CreateString(text);
    if (!cJSON_AddItemToArray(list, item))
        cJSON_Delete(item);
}

cJSON *report_containers(const struct pipeline *pipeline) {
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; list && i < pipeline->config->container_count; i++) {
        const struct container_config *container = &pipeline->config->containers[i];
        cJSON *status = cJSON_CreateObject();
        if (!cJSON_AddItemToArray(list, status))
            break;
        cJSON_AddStringToObject(status, "name", container->name);
        cJSON_AddStringToObject(status, "service", container->service);
        cJSON_AddStringToObject(status, "version", container->version);
        if (pipeline->profiler)
            profiler_describe(pipeline->profiler, i, status);
    }
    return list;
}

static void add_fuse(const struct pipeline *pipeline, size_t container, cJSON *status, cJSON *problems) {
    if (pipeline->fuses)
        fuse_box_describe(pipeline->fuses, container, status);
    const char *message = json_text(json_get(status, "fuse"), "message", NULL);
    if (message)
        add_text(problems, message);
}

void report_logged_problems(const struct pipeline *pipeline, cJSON *containers) {
    size_t index = 0;
    for (cJSON *status = containers ? containers->child : NULL; status; status = status->next, index++) {
        cJSON *problems = json_get(status, "problems") ?: cJSON_AddArrayToObject(status, "problems");
        add_fuse(pipeline, index, status, problems);
        for (enum profile_type type = 0; pipeline->recorder && type < PROFILE_TYPE_COUNT; type++) {
            const char *problem = recorder_problem(pipeline->recorder, index, type);
            AUTO(buffer_release) struct buffer text = {0};
            if (problem && buffer_printf(&text, "No %s profile: %s", profile_type_name(type), problem))
                add_text(problems, text.data);
        }
    }
}

static void add_backend(const struct pipeline *pipeline, cJSON *status) {
    const struct backend_config *settings = &pipeline->config->backend;
    const struct origin *origin = &pipeline->backend.origin;
    const char *const members[][2] = {
        {"kind", settings->kind->name},
        {"endpoint", backend_config_destination(settings)},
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

void report_status(const struct pipeline *pipeline, unsigned worker_restarts, struct buffer *out) {
    AUTO(release_json) cJSON *status = cJSON_CreateObject();
    cJSON_AddStringToObject(status, "version", PODPROF_VERSION);
    add_backend(pipeline, status);
    cJSON_AddStringToObject(status, "schedule", schedule_kinds[pipeline->config->schedule.kind].name);
    cJSON_AddBoolToObject(status, "paused", pipeline->scheduler.context.paused);
    capture_describe(pipeline->capture, status);
    cJSON_AddNumberToObject(status, "workerRestarts", worker_restarts);
    cJSON *problems = cJSON_AddArrayToObject(status, "problems"), *causes = cJSON_AddArrayToObject(status, "causes");
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (pipeline->health.holders[cause]) {
            add_text(problems, pipeline->health.texts[cause] ?: cause_name(cause));
            add_text(causes, cause_name(cause));
        }
    }
    if (pipeline->profiler)
        profiler_examine(pipeline->profiler);
    cJSON *containers = report_containers(pipeline);
    report_logged_problems(pipeline, containers);
    if (!cJSON_AddItemToObject(status, "containers", containers))
        cJSON_Delete(containers);
    add_counts(pipeline->queue, status);
    AUTO(release_memory) char *text = cJSON_Print(status);
    out->failed |= !text;
    buffer_printf(out, "%s\n", text ?: "");
}
