/* The back end `pyroscope`: Pyroscope's Push request, kept within its default limits. */
#include <string.h>

#include "sidecar/backends/operations.h"
#include "sidecar/backends/shared/pyroscope_profile.h"

static void begin_request(const struct origin *origin, struct upload_request *request) {
    buffer_printf(&request->url, "%s/push.v1.PusherService/Push", origin->config->backend.endpoint);
    json_begin_object(body_writer(&request->body), NULL);
    json_begin_array(body_writer(&request->body), "series");
}

static void write_label(struct json_writer *json, const char *name, const char *value) {
    json_begin_object(json, NULL);
    json_write_text(json, "name", name);
    json_write_text(json, "value", value);
    json_end_object(json);
}

static void write_labels(struct json_writer *json, const struct origin *origin, const struct envelope *envelope) {
    json_begin_array(json, "labels");
    write_label(json, "__name__", pyroscope_type_name(envelope->type));
    /* Each profile stands alone. Pyroscope would take allocations for running totals, and subtract the last. */
    write_label(json, "__delta__", "false");
    write_label(json, "service_name", origin->config->containers[envelope->container].service);
    struct labels labels = origin_labels_of_profile(origin, envelope);
    for (size_t i = 0; i < labels.count; i++)
        if (!pyroscope_omits_label(&origin->config->backend, labels.items[i].name, strlen(labels.items[i].name)))
            write_label(json, labels.items[i].name, labels.items[i].value);
    json_end_array(json);
}

static void add_series(const struct origin *origin, const struct parcel *parcel, struct upload_request *request) {
    struct json_writer *json = body_writer(&request->body);
    json_begin_object(json, NULL);
    write_labels(json, origin, &parcel->envelope);
    json_begin_array(json, "samples");
    json_begin_object(json, NULL);
    body_write_profile(&request->body, "rawProfile", &parcel->contents);
    json_end_object(json);
    json_end_array(json);
    json_end_object(json);
}

static void end_request(struct upload_request *request) {
    json_end_array(body_writer(&request->body));
    json_end_object(body_writer(&request->body));
}

static bool add_headers(const struct origin *origin, void *login UNUSED, struct headers *headers, struct error *err) {
    const struct backend_config *settings = &origin->config->backend;
    if (*settings->tenant)
        headers_add(headers, "X-Scope-OrgID: %s", settings->tenant);
    return headers_add_configured_credentials(headers, settings, err);
}

/* It is a 429, but waiting does not help, and each retry would store again the series that there is room for. */
static bool explain_refusal(const struct complaint *complaint, struct problem *problem) {
    if (!strcasestr(complaint->message, "series limit"))
        return false;
    problem_set(
        problem, CAUSE_QUOTA,
        "Pyroscope has no room for more series, so profiles are dropped: it %s. Raise its "
        "max_global_series_per_tenant, or set the chart's pyroscope.omitLabels to [pod, instance, thread_name].",
        complaint->said);
    return true;
}

const struct backend_operations pyroscope_backend = {
    .upload.begin_request = begin_request,
    .upload.add_profile = add_series,
    .upload.end_request = end_request,
    .upload.add_headers = add_headers,
    .upload.receipt_may_be_empty = true,
    .upload.one_request_at_a_time = true, /* it limits the rate, and one request can carry the whole pod */
    .upload.advice.server = "Pyroscope",
    .upload.advice.denial_cure =
        "Check the chart's pyroscope.tenant and pyroscope.username, and " BACKEND_PASSWORD_VARIABLE,
    .upload.advice.quota_cure = "Raise the tenant's ingestion limits, or the chart's schedule.intervalSeconds",
    .upload.advice.explain_refusal = explain_refusal,
    .size = {.fit = pyroscope_rewrite, .weigh = pyroscope_expanded_size, .batch_weight = PYROSCOPE_MAX_PUSH_BYTES},
};
