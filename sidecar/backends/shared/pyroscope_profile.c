#include "sidecar/backends/shared/pyroscope_profile.h"

#include <endian.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "common/pprof/file.h"

enum { GZIP_MIN_BYTES = 18 };

/* ---- Types ---- */

/* As Go's runtime writes them, and Pyroscope's own agents for `wall`. Grafana knows a type by all of these words. */
static const struct naming {
    const char *name;
    const char *count; /* the column before the amount, or NULL */
    const char *amount, *period;
} namings[PROFILE_TYPE_COUNT] = {
    [PROFILE_CPU] = {"process_cpu", "samples", "cpu", "cpu"},
    [PROFILE_WALL] = {"wall", "samples", "wall", "wall"},
    [PROFILE_HEAP] = {"memory", "inuse_objects", "inuse_space", "space"},
    [PROFILE_ALLOC] = {"memory", "alloc_objects", "alloc_space", "space"},
    [PROFILE_CONTENTION] = {"mutex", "contentions", "delay", "contentions"},
    [PROFILE_THREADS] = {"goroutine", NULL, "goroutine", "goroutine"},
};

const char *pyroscope_type_name(enum profile_type type) {
    return namings[type].name;
}

static void name_columns(struct pprof *profile, const struct naming *naming) {
    profile->columns[profile->column_count - 1].type = pprof_string(profile, naming->amount);
    if (profile->column_count > 1)
        profile->columns[0].type = pprof_string(profile, naming->count);
    profile->period_type.type = pprof_string(profile, naming->period);
}

/* ---- Series ---- */

bool pyroscope_omits_label(const struct backend_config *settings, const char *name, size_t length) {
    const cJSON *omitted;
    cJSON_ArrayForEach (omitted, settings->omitted_labels)
        if (strlen(omitted->valuestring) == length && memcmp(omitted->valuestring, name, length) == 0)
            return true;
    return false;
}

struct pruning {
    const struct backend_config *settings;
    size_t kept_columns;
};

/* Each column and each set of labels is a series. A heap profile may begin with columns that are all zero. */
static bool prune(void *context, struct pprof_file *file, struct error *err UNUSED) {
    const struct pruning *pruning = context;
    Wire__Profile *wire = file->wire;
    size_t surplus = wire->n_sample_types - MIN(wire->n_sample_types, pruning->kept_columns);
    wire->sample_types += surplus;
    wire->n_sample_types -= surplus;
    for (size_t i = 0; i < wire->n_samples; i++) {
        Wire__Sample *sample = wire->samples[i];
        sample->values += surplus;
        sample->n_values -= surplus;
        size_t kept = 0;
        for (size_t label = 0; label < sample->n_labels; label++) {
            const ProtobufCBinaryData *key = &wire->strings[sample->labels[label]->key];
            if (!pyroscope_omits_label(pruning->settings, (const char *)key->data ?: "", key->len))
                sample->labels[kept++] = sample->labels[label];
        }
        sample->n_labels = kept;
    }
    return true;
}

/* ---- Totals ---- */

static int64_t scaled(int64_t value, double scale) {
    return llround(fmax(-0x1p62, fmin((double)value * scale, 0x1p62)));
}

/* The duration grows too, so that an amount for each second stays what it was. */
static void scale_up(struct pprof *profile, double scale) {
    profile->duration_nanos = scaled(profile->duration_nanos, scale);
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        int64_t *values = pprof_sample(profile, i).values;
        for (size_t column = 0; column < profile->column_count; column++)
            values[column] = scaled(values[column], scale);
    }
}

/* ---- Limits ---- */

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

static bool write_folded(struct pprof *profile, uint32_t most, struct buffer *out, struct error *err) {
    buffer_release(out);
    return (profile->samples.count <= most || fold_lightest(profile, most - 1, err)) && pprof_write(profile, out, err);
}

/* Merging takes only the functions that a sample uses, so this also sheds the names that the last fold left behind.
 * `*count` is how many samples there were before. */
static bool refold(struct buffer *file, uint32_t most, uint32_t *count, struct error *err) {
    AUTO(pprof_release) struct pprof profile = {0};
    if (!pprof_merge(&profile, file->data, file->length, NULL, err))
        return false;
    *count = profile.samples.count;
    return write_folded(&profile, most, file, err);
}

/* ---- The whole ---- */

static bool translate(const struct backend_config *settings, const struct draft *draft, uint32_t *count,
                      struct buffer *out, struct error *err) {
    const struct naming *naming = &namings[draft->type];
    struct pruning pruning = {settings, naming->count ? 2 : 1};
    AUTO(pprof_release) struct pprof profile = {0};
    if (!pprof_merge(&profile, draft->bytes, draft->size, &(struct pprof_merging){.editor = {prune, &pruning}}, err))
        return false;
    name_columns(&profile, naming);
    scale_up(&profile, draft->scale);
    *count = profile.samples.count;
    return write_folded(&profile, PYROSCOPE_MAX_SAMPLES, out, err);
}

bool pyroscope_rewrite(const struct backend_config *settings, const struct draft *draft, struct buffer *out,
                       struct error *err) {
    uint32_t count = 0;
    if (!translate(settings, draft, &count, out, err))
        return false;
    while (pyroscope_expanded_size(out->data, out->length) > PYROSCOPE_MAX_PUSH_BYTES) {
        uint32_t half = MIN(count, PYROSCOPE_MAX_SAMPLES) / 2;
        if (half == 0)
            return error_set(err, EFBIG, "one stack is larger than Pyroscope's limit");
        if (!refold(out, half, &count, err) || !refold(out, UINT32_MAX, &count, err))
            return false;
    }
    return true;
}
