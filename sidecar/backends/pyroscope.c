#include "sidecar/backends/pyroscope.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/pprof/pprof.h"

enum { SAMPLE_MIN_BYTES = 6, GZIP_MIN_BYTES = 18 };

static void append_label(struct buffer *out, const char *name, const char *value) {
    buffer_printf(out, ",{\"name\":\"%s\",\"value\":", name);
    json_append_string(out, value, strlen(value));
    buffer_append_text(out, "}");
}

void pyroscope_add_series(const struct origin *origin, const struct queued *entry, const struct envelope *envelope,
                          struct body *body) {
    static const char *const names[PROFILE_TYPE_COUNT] = {
        [PROFILE_CPU] = "process_cpu", [PROFILE_WALL] = "wall",        [PROFILE_HEAP] = "memory",
        [PROFILE_ALLOC] = "memory",    [PROFILE_CONTENTION] = "mutex", [PROFILE_THREADS] = "goroutine",
    };
    struct buffer *text = &body->text;
    buffer_printf(text, "%s{\"labels\":[{\"name\":\"__name__\",\"value\":\"%s\"}", text->length ? "," : "{\"series\":[",
                  names[envelope->type]);
    /* Each profile stands alone. Pyroscope would take allocations for running totals, and subtract the last. */
    append_label(text, "__delta__", "false");
    append_label(text, "service_name", origin->config->containers[entry->container].service);
    struct labels labels = origin_labels(origin, entry->container, envelope->language);
    for (size_t i = 0; i < labels.count; i++)
        append_label(text, labels.items[i].name, labels.items[i].value);
    buffer_append_text(text, "],\"samples\":[{\"rawProfile\":");
    body_add_profile(body, entry);
    buffer_append_text(text, "}]}");
}

void pyroscope_finish(struct body *body) {
    buffer_append_text(&body->text, "]}");
}

size_t pyroscope_expanded_size(const void *bytes, size_t size) {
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

/* Replaces `out`, which `bytes` may point into. Merging takes only the functions that a sample uses, so with `keep`
 * at UINT32_MAX this sheds what an earlier fold left behind. */
static bool rewrite(const void *bytes, size_t size, uint32_t keep, uint32_t *count, struct buffer *out,
                    struct error *err) {
    AUTO(pprof_release) struct pprof profile = {0};
    if (!pprof_merge(&profile, bytes, size, NULL, err))
        return false;
    *count = profile.samples.count;
    buffer_release(out);
    return (*count <= keep || fold_lightest(&profile, keep - 1, err)) && pprof_write(&profile, out, err);
}

bool pyroscope_fit(const void *bytes, size_t size, struct buffer *out, struct error *err) {
    if (pyroscope_expanded_size(bytes, size) <= (size_t)PYROSCOPE_MAX_SAMPLES * SAMPLE_MIN_BYTES)
        return true;
    uint32_t count = 0;
    if (!rewrite(bytes, size, PYROSCOPE_MAX_SAMPLES, &count, out, err))
        return false;
    while (pyroscope_expanded_size(out->data, out->length) > PYROSCOPE_MAX_PUSH_BYTES) {
        uint32_t keep = MIN(count, PYROSCOPE_MAX_SAMPLES) / 2;
        if (keep == 0)
            return error_set(err, EFBIG, "one stack is larger than Pyroscope's limit");
        if (!rewrite(out->data, out->length, keep, &count, out, err) ||
            !rewrite(out->data, out->length, UINT32_MAX, &count, out, err))
            return false;
    }
    return true;
}
