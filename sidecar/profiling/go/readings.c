#include "sidecar/profiling/go/readings.h"

#include <errno.h>
#include <string.h>

#include "common/gzip.h"

/* Decoding one of Go's profiles takes about five times its size, and the result about two. */
enum { BUDGET_PER_REPLY_BYTE = 8 };

static const struct shape {
    size_t served_columns;
    const char *served_amount; /* the last column's name */
    size_t zeroed_columns, kept_columns;
    bool running_totals;
} SHAPES[PROFILE_TYPE_COUNT] = {
    [PROFILE_CPU] = {2, "cpu", 0, 2, false},           [PROFILE_HEAP] = {4, "inuse_space", 2, 4, false},
    [PROFILE_ALLOC] = {4, "inuse_space", 0, 2, true},  [PROFILE_CONTENTION] = {2, "delay", 0, 2, true},
    [PROFILE_THREADS] = {1, "goroutine", 0, 1, false},
};

size_t go_reply_limit(size_t budget) {
    return budget / BUDGET_PER_REPLY_BYTE;
}

static bool merge_reply(const struct go_readings *readings, struct pprof *into, const struct buffer *reply,
                        bool subtract, struct error *err) {
    AUTO(buffer_release) struct buffer plain = {0};
    const struct shape *shape = &SHAPES[readings->type];
    if (!gzip_has_magic(reply->data, reply->length))
        return error_set(err, EINVAL, "it is not a gzipped pprof file");
    if (!gzip_expand(&plain, reply->data, reply->length, go_reply_limit(readings->budget), err))
        return false;
    if (gzip_has_magic(plain.data, plain.length))
        return error_set(err, EINVAL, "it is compressed twice");
    struct pprof_merging how = {.subtract = subtract, .max_decoded_bytes = readings->budget / 4 * 3};
    if (!pprof_merge(into, plain.data, plain.length, &how, err))
        return false;
    const char *amount = pprof_text(into, into->columns[into->column_count - 1].type);
    if (into->column_count != shape->served_columns || strcmp(amount, shape->served_amount) != 0)
        return error_set(err, EINVAL, "it measures \"%.40s\", not \"%s\"", amount, shape->served_amount);
    return true;
}

static void replace(struct buffer *old, struct buffer *new) {
    buffer_release(old);
    *old = *new;
    *new = (struct buffer){0};
}

/* The slices of a CPU window are kept as one compressed sum. */
static bool add_slice(struct go_readings *readings, const struct buffer *reply, struct error *err) {
    AUTO(pprof_release) struct pprof sum = {0};
    AUTO(buffer_release) struct buffer written = {0};
    if (!merge_reply(readings, &sum, reply, false, err) ||
        (readings->last.length && !merge_reply(readings, &sum, &readings->last, false, err)) ||
        !pprof_write(&sum, &written, err))
        return false;
    replace(&readings->last, &written);
    return true;
}

bool go_readings_add(struct go_readings *readings, struct buffer *reply, struct error *err) {
    if (readings->type == PROFILE_CPU)
        return add_slice(readings, reply, err);
    /* Most readings are replaced unread, so the full check waits for the end. */
    if (!gzip_has_magic(reply->data, reply->length))
        return error_set(err, EINVAL, "it is not a gzipped pprof file");
    bool baseline = SHAPES[readings->type].running_totals && !readings->from_start && !readings->first.length;
    replace(baseline ? &readings->first : &readings->last, reply);
    return true;
}

bool go_readings_suffice(const struct go_readings *readings) {
    return readings->last.length;
}

static bool reshape(struct pprof *profile, const struct shape *shape, struct error *err) {
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        int64_t *values = pprof_sample(profile, i).values;
        for (size_t column = 0; column < shape->served_columns; column++) {
            if (column < shape->zeroed_columns || column >= shape->kept_columns)
                values[column] = 0;
            if (values[column] < 0)
                return shape->running_totals ? error_set(err, ESTALE, "its running totals fell")
                                             : error_set(err, EINVAL, "it has a negative amount");
        }
    }
    profile->column_count = shape->kept_columns;
    return true;
}

bool go_readings_write(const struct go_readings *readings, struct buffer *out, int64_t *start, int64_t *duration,
                       struct error *err) {
    const struct shape *shape = &SHAPES[readings->type];
    AUTO(pprof_release) struct pprof profile = {0};
    AUTO(buffer_release) struct buffer draft = {0};
    if (!merge_reply(readings, &profile, &readings->last, false, err))
        return false;
    int64_t end = profile.time_nanos;
    if (readings->first.length && !merge_reply(readings, &profile, &readings->first, true, err))
        return false;
    if (readings->from_start && shape->running_totals)
        profile.time_nanos = *start;
    if (shape->running_totals && __builtin_sub_overflow(end, profile.time_nanos, &profile.duration_nanos))
        return error_set(err, EINVAL, "its time is out of range");
    *start = profile.time_nanos, *duration = profile.duration_nanos;
    if (!reshape(&profile, shape, err))
        return false;
    if (readings->type == PROFILE_CPU || readings->type == PROFILE_THREADS)
        return pprof_write(&profile, out, err);

    /* Most stacks have come to zero. Reading the draft back leaves their functions and locations behind. */
    if (!pprof_write(&profile, &draft, err))
        return false;
    pprof_release(&profile);
    return pprof_merge(&profile, draft.data, draft.length, NULL, err) && pprof_write(&profile, out, err);
}

void go_readings_release(struct go_readings *readings) {
    buffer_release(&readings->first);
    buffer_release(&readings->last);
}
