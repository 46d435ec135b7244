/* The back end `pyroscope`: Pyroscope's Push request, kept within its default limits. */
#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/pprof/pprof.h"
#include "sidecar/backends/operations.h"

enum {
    MAX_SAMPLES = 16000,
    /* Expanded: a tenant's burst. A larger push gets 429 however long it waits, so this bounds one profile too. */
    MAX_PUSH_BYTES = 2 * 1000 * 1000,
    SAMPLE_MIN_BYTES = 6,
    GZIP_MIN_BYTES = 18,
};

/* ---- The request ---- */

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
    static const char *const names[PROFILE_TYPE_COUNT] = {
        [PROFILE_CPU] = "process_cpu", [PROFILE_WALL] = "wall",        [PROFILE_HEAP] = "memory",
        [PROFILE_ALLOC] = "memory",    [PROFILE_CONTENTION] = "mutex", [PROFILE_THREADS] = "goroutine",
    };
    json_begin_array(json, "labels");
    write_label(json, "__name__", names[envelope->type]);
    /* Each profile stands alone. Pyroscope would take allocations for running totals, and subtract the last. */
    write_label(json, "__delta__", "false");
    write_label(json, "service_name", origin->config->containers[envelope->container].service);
    struct labels labels = origin_labels_of_profile(origin, envelope);
    for (size_t i = 0; i < labels.count; i++)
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

/* ---- The limits ---- */

/* What a gzip file says, in its last four bytes, that it expands to. */
static size_t expanded_size(const void *bytes, size_t size) {
    uint32_t trailer = 0;
    if (size >= GZIP_MIN_BYTES)
        memcpy(&trailer, (const char *)bytes + size - sizeof trailer, sizeof trailer);
    return le32toh(trailer);
}

static int heavier_first(const void *left, const void *right, void *context) {
    const struct pprof *profile = context;
    int64_t a = pprof_sample(profile, *(const uint32_t *)left).values[profile->column_count - 1];
    int64_t b = pprof_sample(profile, *(const uint32_t *)right).values[profile->column_count - 1];
    return (a < b) - (a > b);
}

static bool fold_lightest(struct pprof *profile, uint32_t keep, struct error *err) {
    uint32_t count = profile->samples.count;
    AUTO(release_memory) uint32_t *order = calloc(count + 1, sizeof *order);
    if (!order)
        return error_no_memory(err);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, heavier_first, profile);
    int64_t rest[PPROF_MAX_COLUMNS] = {0};
    for (uint32_t i = keep; i < count; i++) {
        int64_t *values = pprof_sample(profile, order[i]).values;
        for (size_t column = 0; column < profile->column_count; column++) {
            rest[column] = pprof_sum(rest[column], values[column]);
            values[column] = 0;
        }
    }
    uint32_t frame = pprof_add_frame(profile, "[truncated]", NULL, 0);
    pprof_add_sample(profile, &frame, 1, 0, rest);
    return true;
}

/* Replaces `out`, which `bytes` may point into, with a profile of at most `most` samples. `*count` is how many there
 * were before. */
static bool rewrite(const void *bytes, size_t size, uint32_t most, uint32_t *count, struct buffer *out,
                    struct error *err) {
    AUTO(pprof_release) struct pprof profile = {0};
    if (!pprof_merge(&profile, bytes, size, NULL, err))
        return false;
    *count = profile.samples.count;
    buffer_release(out);
    if (*count > most && !fold_lightest(&profile, most - 1, err))
        return false;
    return pprof_write(&profile, out, err);
}

/* Merging takes only the functions that a sample uses, so this sheds the names that a fold left behind. */
static bool shed_unused_names(struct buffer *profile, uint32_t *count, struct error *err) {
    return rewrite(profile->data, profile->length, UINT32_MAX, count, profile, err);
}

/* Keeps as many of the heaviest stacks as fit, and sums the others under `[truncated]`. */
static bool fit(const void *bytes, size_t size, struct buffer *out, struct error *err) {
    bool plainly_fits = expanded_size(bytes, size) <= (size_t)MAX_SAMPLES * SAMPLE_MIN_BYTES;
    if (plainly_fits)
        return true;
    uint32_t count = 0;
    if (!rewrite(bytes, size, MAX_SAMPLES, &count, out, err))
        return false;
    while (expanded_size(out->data, out->length) > MAX_PUSH_BYTES) {
        uint32_t half = MIN(count, MAX_SAMPLES) / 2;
        if (half == 0)
            return error_set(err, EFBIG, "one stack is larger than Pyroscope's limit");
        if (!rewrite(out->data, out->length, half, &count, out, err) || !shed_unused_names(out, &count, err))
            return false;
    }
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
    .size = {.fit = fit, .weigh = expanded_size, .batch_weight = MAX_PUSH_BYTES},
};
