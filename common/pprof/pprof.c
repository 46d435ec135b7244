#include "common/pprof/pprof.h"

#include <string.h>

#include "common/clock.h"
#include "common/utf8.h"

enum { MAX_MADE_UP_NAME = 256 };

/* Applies `action` to each of a profile's tables. */
#define EACH_TABLE(profile, action)                                                                                    \
    (action(&(profile)->strings), action(&(profile)->functions), action(&(profile)->mappings),                         \
     action(&(profile)->locations), action(&(profile)->label_sets), action(&(profile)->samples),                       \
     action(&(profile)->comments), action(&(profile)->mapping_starts))

void pprof_release(struct pprof *profile) {
    EACH_TABLE(profile, table_release);
    buffer_release(&profile->key);
    *profile = (struct pprof){0};
}

size_t pprof_bytes(const struct pprof *profile) {
    size_t bytes = profile->key.capacity;
#define COUNT_TABLE(table) bytes += table_bytes(table)
    EACH_TABLE(profile, COUNT_TABLE);
    return bytes;
}

static uint32_t intern(struct pprof *profile, struct table *table, const void *key, size_t length) {
    uint32_t id = profile->failed ? TABLE_NONE : table_add(table, key, length, NULL);
    profile->failed = id == TABLE_NONE;
    return profile->failed ? 0 : id + 1;
}

/* Joins two pieces in the profile's scratch space. */
static bool make_key(struct pprof *profile, const void *head, size_t head_size, const void *tail, size_t tail_size) {
    buffer_clear(&profile->key);
    buffer_append(&profile->key, head, head_size);
    profile->failed |= !buffer_append(&profile->key, tail, tail_size);
    return !profile->failed;
}

static uint32_t intern_key(struct pprof *profile, struct table *table) {
    return intern(profile, table, profile->key.data, profile->key.length);
}

uint32_t pprof_string_bytes(struct pprof *profile, const char *text, size_t length) {
    if (length == 0)
        return 0;
    uint32_t known = table_find(&profile->strings, text, length);
    if (known != TABLE_NONE)
        return known + 1;
    if (!make_key(profile, text, length, NULL, 0))
        return 0;
    utf8_mend(profile->key.data, length);
    for (char *nul = profile->key.data; (nul += strlen(nul)) < profile->key.data + length;)
        *nul = '?';
    return intern_key(profile, &profile->strings);
}

uint32_t pprof_string(struct pprof *profile, const char *text) {
    return text ? pprof_string_bytes(profile, text, strlen(text)) : 0;
}

void pprof_add_column(struct pprof *profile, const char *type, const char *unit) {
    profile->failed |= profile->column_count == PPROF_MAX_COLUMNS || profile->samples.count;
    if (profile->failed)
        return;
    profile->columns[profile->column_count].type = pprof_string(profile, type);
    profile->columns[profile->column_count++].unit = pprof_string(profile, unit);
    profile->samples.value_size = profile->column_count * sizeof(int64_t);
}

void pprof_set_period(struct pprof *profile, const char *type, const char *unit, int64_t period) {
    profile->period_type.type = pprof_string(profile, type);
    profile->period_type.unit = pprof_string(profile, unit);
    profile->period = period;
}

void pprof_add_comment(struct pprof *profile, const char *text) {
    uint32_t string = pprof_string(profile, text);
    intern(profile, &profile->comments, &string, sizeof string);
}

uint32_t pprof_add_function(struct pprof *profile, struct pprof_function function) {
    return intern(profile, &profile->functions, &function, sizeof function);
}

uint32_t pprof_add_mapping(struct pprof *profile, struct pprof_mapping mapping) {
    return intern(profile, &profile->mappings, &mapping, sizeof mapping);
}

uint32_t pprof_add_location(struct pprof *profile, uint32_t mapping, uint64_t address, const struct pprof_line *lines,
                            size_t line_count) {
    line_count = line_count < PPROF_MAX_INLINED ? line_count : PPROF_MAX_INLINED;
    struct pprof_location head = {.address = address, .mapping = mapping, .line_count = (uint32_t)line_count};
    make_key(profile, &head, sizeof head, lines, line_count * sizeof *lines);
    return intern_key(profile, &profile->locations);
}

uint32_t pprof_add_frame(struct pprof *profile, const char *name, const char *file, uint32_t line) {
    struct pprof_function function = {.name = pprof_string(profile, name)};
    function.file = pprof_string(profile, file);
    return pprof_add_location(profile, 0, 0, &(struct pprof_line){pprof_add_function(profile, function), line}, 1);
}

uint32_t pprof_add_binary_frame(struct pprof *profile, uint32_t binary) {
    const char *base = basename(pprof_text(profile, binary));
    char name[MAX_MADE_UP_NAME];
    snprintf(name, sizeof name, "[%.*s]", MAX_MADE_UP_NAME - 3, *base ? base : "unknown");
    struct pprof_function function = {.name = pprof_string(profile, name), .file = binary};
    return pprof_add_location(profile, 0, 0, &(struct pprof_line){pprof_add_function(profile, function), 0}, 1);
}

uint32_t pprof_add_group_frame(struct pprof *profile, const char *key, const char *value) {
    char name[MAX_MADE_UP_NAME];
    snprintf(name, sizeof name, "[%.64s: %.160s]", key, *value ? value : "(none)");
    return pprof_add_frame(profile, name, NULL, 0);
}

static int compare_labels(const void *left, const void *right) {
    return memcmp(left, right, sizeof(struct pprof_label));
}

uint32_t pprof_add_labels(struct pprof *profile, const struct pprof_label *labels, size_t count) {
    count = count < PPROF_MAX_LABELS ? count : PPROF_MAX_LABELS;
    if (count == 0 || !make_key(profile, labels, count * sizeof *labels, NULL, 0))
        return 0;
    qsort(profile->key.data, count, sizeof *labels, compare_labels);
    return intern_key(profile, &profile->label_sets);
}

void pprof_add_sample(struct pprof *profile, const uint32_t *locations, size_t depth, uint32_t labels,
                      const int64_t *values) {
    make_key(profile, &labels, sizeof labels, locations, depth * sizeof *locations);
    uint32_t id = intern_key(profile, &profile->samples);
    if (!id)
        return;
    int64_t *sums = table_value(&profile->samples, id - 1);
    for (size_t i = 0; i < profile->column_count; i++)
        sums[i] = pprof_sum(sums[i], values[i]);
}

const char *pprof_text(const struct pprof *profile, uint32_t string) {
    return string ? table_key(&profile->strings, string - 1, NULL) : "";
}

const char *pprof_comment(const struct pprof *profile, uint32_t index) {
    return pprof_text(profile, *(const uint32_t *)table_key(&profile->comments, index, NULL));
}

const struct pprof_function *pprof_function(const struct pprof *profile, uint32_t id) {
    return table_key(&profile->functions, id - 1, NULL);
}

const struct pprof_mapping *pprof_mapping(const struct pprof *profile, uint32_t id) {
    return table_key(&profile->mappings, id - 1, NULL);
}

const struct pprof_location *pprof_location(const struct pprof *profile, uint32_t id) {
    return table_key(&profile->locations, id - 1, NULL);
}

const struct pprof_label *pprof_labels(const struct pprof *profile, uint32_t id, size_t *count) {
    size_t size = 0;
    const struct pprof_label *labels = id ? table_key(&profile->label_sets, id - 1, &size) : NULL;
    *count = size / sizeof *labels;
    return labels;
}

struct pprof_sample pprof_sample(const struct pprof *profile, uint32_t index) {
    size_t size;
    const uint32_t *key = table_key(&profile->samples, index, &size);
    return (struct pprof_sample){key + 1, size / sizeof *key - 1, key[0], table_value(&profile->samples, index)};
}

int64_t pprof_unit_nanoseconds(const char *unit, size_t length) {
    static const struct {
        const char *unit;
        int64_t nanoseconds;
    } times[] = {{"nanoseconds", 1}, {"microseconds", 1000}, {"milliseconds", MILLISECOND}, {"seconds", SECOND}};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (length == strlen(times[i].unit) && memcmp(unit, times[i].unit, length) == 0)
            return times[i].nanoseconds;
    return 0;
}

int64_t pprof_total(const struct pprof *profile) {
    int64_t total = 0;
    for (uint32_t i = 0; profile->column_count && i < profile->samples.count; i++)
        total = pprof_sum(total, pprof_sample(profile, i).values[profile->column_count - 1]);
    return total;
}
