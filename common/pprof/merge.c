/* Copies a decoded file into a profile. Records are copied on first use, so unused ones cost nothing. */
#include <errno.h>
#include <string.h>

#include "common/pprof/file.h"
#include "contract/sample_labels.h"

struct merger {
    struct pprof *into;
    const Wire__Profile *wire;
    struct pprof_merging how;
    /* By position in the file: the id in `into`, or 0 until it is needed. */
    uint32_t *strings, *functions, *mappings, *locations;
    uint32_t *stack;
    size_t stack_capacity;
};

static bool text_is(const Wire__Profile *wire, int64_t index, const char *text) {
    const ProtobufCBinaryData *string = &wire->strings[index];
    return string->len == strlen(text) && (!string->len || memcmp(string->data, text, string->len) == 0);
}

static int64_t amount_nanoseconds(const Wire__Profile *wire) {
    const ProtobufCBinaryData *unit = &wire->strings[wire->sample_types[wire->n_sample_types - 1]->unit];
    return pprof_unit_nanoseconds((const char *)unit->data, unit->len);
}

/* -1 if the sample does not say. */
static int64_t process_age(const Wire__Profile *wire, const Wire__Sample *sample) {
    for (size_t i = 0; i < sample->n_labels; i++)
        if (sample->labels[i]->number >= 0 && text_is(wire, sample->labels[i]->key, PPROF_PROCESS_AGE))
            return sample->labels[i]->number;
    return -1;
}

/* The index of its text; 0 if the sample has none. */
static int64_t label_text(const Wire__Profile *wire, const Wire__Sample *sample, const char *key) {
    for (size_t i = 0; i < sample->n_labels; i++)
        if (text_is(wire, sample->labels[i]->key, key))
            return sample->labels[i]->text;
    return 0;
}

static bool has_root(const Wire__Profile *wire, const Wire__Sample *sample, const char *name) {
    if (!sample->n_location_ids)
        return false;
    const Wire__Location *root = wire->locations[sample->location_ids[sample->n_location_ids - 1] - 1];
    return root->n_lines && text_is(wire, wire->functions[root->lines[0]->function_id - 1]->name, name);
}

static bool is_chosen(const Wire__Profile *wire, const Wire__Sample *sample, const struct pprof_merging *how) {
    const struct pprof_choice *choice = &how->choice;
    int64_t age = how->by_age ? process_age(wire, sample) : 0;
    return (!how->by_age || (age >= 0 && age >= how->min_age && age < how->max_age)) &&
           (!choice->process || text_is(wire, label_text(wire, sample, SAMPLE_LABEL_PROCESS), choice->process)) &&
           (!choice->thread || text_is(wire, label_text(wire, sample, SAMPLE_LABEL_THREAD), choice->thread)) &&
           (!how->without_root || !has_root(wire, sample, how->without_root));
}

static uint32_t copy_string(struct merger *merger, int64_t index) {
    const ProtobufCBinaryData *from = &merger->wire->strings[index];
    if (!merger->strings[index])
        merger->strings[index] =
            pprof_string_bytes(merger->into, (const char *)from->data,
                               from->len < PPROF_MAX_STRING_BYTES ? from->len : PPROF_MAX_STRING_BYTES);
    return merger->strings[index];
}

static uint32_t copy_function(struct merger *merger, uint64_t id) {
    const Wire__Function *from = merger->wire->functions[id - 1];
    if (!merger->functions[id - 1])
        merger->functions[id - 1] = pprof_add_function(
            merger->into,
            (struct pprof_function){copy_string(merger, from->name), copy_string(merger, from->system_name),
                                    copy_string(merger, from->file), (uint32_t)from->start_line});
    return merger->functions[id - 1];
}

/* Each process loads a file at another address. The first one seen stands for all, so that their samples add up. */
static uint32_t copy_mapping(struct merger *merger, uint64_t id) {
    if (merger->mappings[id - 1])
        return merger->mappings[id - 1];
    struct pprof *into = merger->into;
    const Wire__Mapping *from = merger->wire->mappings[id - 1];
    struct pprof_mapping mapping = {
        .limit = from->limit - from->start,
        .file_offset = from->file_offset,
        .file = copy_string(merger, from->file),
        .build_id = copy_string(merger, from->build_id),
        .has = (from->has_functions ? PPROF_HAS_FUNCTIONS : 0) | (from->has_files ? PPROF_HAS_FILES : 0) |
               (from->has_lines ? PPROF_HAS_LINES : 0) | (from->has_inlined ? PPROF_HAS_INLINED : 0)};
    bool is_new;
    into->mapping_starts.value_size = sizeof(uint64_t);
    uint32_t known = table_add(&into->mapping_starts, &mapping, sizeof mapping, &is_new);
    if (known == TABLE_NONE) {
        into->failed = true;
        return 0;
    }
    uint64_t *start = table_value(&into->mapping_starts, known);
    if (is_new)
        *start = from->start;
    mapping.start = *start;
    mapping.limit += *start;
    return merger->mappings[id - 1] = pprof_add_mapping(into, mapping);
}

static uint32_t copy_location(struct merger *merger, uint64_t id) {
    if (merger->locations[id - 1])
        return merger->locations[id - 1];
    const Wire__Location *from = merger->wire->locations[id - 1];
    uint32_t mapping = from->mapping_id ? copy_mapping(merger, from->mapping_id) : 0;
    uint64_t address = from->address;
    if (mapping && address)
        address += pprof_mapping(merger->into, mapping)->start - merger->wire->mappings[from->mapping_id - 1]->start;
    struct pprof_line lines[PPROF_MAX_INLINED];
    for (size_t i = 0; i < from->n_lines; i++)
        lines[i] =
            (struct pprof_line){copy_function(merger, from->lines[i]->function_id), (uint32_t)from->lines[i]->line};
    return merger->locations[id - 1] = pprof_add_location(merger->into, mapping, address, lines, from->n_lines);
}

static int64_t binary_of(const Wire__Profile *wire, const Wire__Location *location) {
    return location->mapping_id ? wire->mappings[location->mapping_id - 1]->file : 0;
}

/* Under names_only, a function's slot holds the id of the location that stands for it. One with no source
 * file takes that of its binary. */
static uint32_t name_function(struct merger *merger, const Wire__Location *location, uint64_t id) {
    if (!merger->functions[id - 1]) {
        const Wire__Function *from = merger->wire->functions[id - 1];
        struct pprof_function function = {.name = copy_string(merger, from->name ? from->name : from->system_name),
                                          .file = copy_string(merger, from->file ?: binary_of(merger->wire, location))};
        struct pprof_line line = {.function = pprof_add_function(merger->into, function)};
        merger->functions[id - 1] = pprof_add_location(merger->into, 0, 0, &line, 1);
    }
    return merger->functions[id - 1];
}

static uint32_t name_bare_location(struct merger *merger, uint64_t id) {
    if (!merger->locations[id - 1]) {
        uint32_t binary = copy_string(merger, binary_of(merger->wire, merger->wire->locations[id - 1]));
        merger->locations[id - 1] = pprof_add_binary_frame(merger->into, binary);
    }
    return merger->locations[id - 1];
}

static uint32_t group_of(struct merger *merger, const Wire__Sample *sample) {
    const char *key = merger->how.choice.group_key;
    uint32_t value = copy_string(merger, label_text(merger->wire, sample, key));
    return pprof_add_group_frame(merger->into, key, pprof_text(merger->into, value));
}

/* For one more location with all that is inlined in it. */
static bool make_room_in_stack(struct merger *merger, size_t depth) {
    bool has_room = depth + PPROF_MAX_INLINED <= merger->stack_capacity ||
                    array_reserve(&merger->stack, &merger->stack_capacity, depth + PPROF_MAX_INLINED, sizeof(uint32_t));
    merger->into->failed |= !has_room;
    return has_room;
}

/* Fills merger->stack and returns its depth. */
static size_t copy_stack(struct merger *merger, const Wire__Sample *sample) {
    size_t depth = 0;
    for (size_t i = 0; i < sample->n_location_ids; i++) {
        if (!make_room_in_stack(merger, depth))
            return 0;
        uint64_t id = sample->location_ids[i];
        const Wire__Location *location = merger->wire->locations[id - 1];
        if (!merger->how.names_only)
            merger->stack[depth++] = copy_location(merger, id);
        else if (location->n_lines == 0)
            merger->stack[depth++] = name_bare_location(merger, id);
        else
            for (size_t line = 0; line < location->n_lines; line++)
                merger->stack[depth++] = name_function(merger, location, location->lines[line]->function_id);
    }
    if (merger->how.choice.group_key && make_room_in_stack(merger, depth))
        merger->stack[depth++] = group_of(merger, sample);
    return depth;
}

static uint32_t copy_labels(struct merger *merger, const Wire__Sample *sample) {
    struct pprof_label labels[PPROF_MAX_LABELS];
    for (size_t i = 0; i < sample->n_labels; i++) {
        const Wire__Label *from = sample->labels[i];
        labels[i] = (struct pprof_label){copy_string(merger, from->key), copy_string(merger, from->text), from->number,
                                         copy_string(merger, from->unit)};
    }
    return pprof_add_labels(merger->into, labels, sample->n_labels);
}

static void copy_samples(struct merger *merger) {
    const Wire__Profile *wire = merger->wire;
    const struct pprof_merging *how = &merger->how;
    size_t count = merger->into->column_count, first = wire->n_sample_types - count;
    int64_t factor = how->amount_only && amount_nanoseconds(wire) ? amount_nanoseconds(wire) : 1;
    for (size_t i = 0; i < wire->n_samples && !merger->into->failed; i++) {
        const Wire__Sample *sample = wire->samples[i];
        if (!is_chosen(wire, sample, how))
            continue;
        int64_t values[PPROF_MAX_COLUMNS], any = 0;
        for (size_t column = 0; column < count; column++)
            any |= values[column] = pprof_product(sample->values[first + column], how->subtract ? -factor : factor);
        if (!any)
            continue;
        size_t depth = copy_stack(merger, sample);
        pprof_add_sample(merger->into, merger->stack, depth, how->names_only ? 0 : copy_labels(merger, sample), values);
    }
}

static bool is_converted(const struct merger *merger) {
    return merger->how.amount_only && amount_nanoseconds(merger->wire);
}

/* Units are compared and names are not: agents spell one thing as "cpu" and "CPU", "sample" and "samples". */
static bool columns_match(const struct merger *merger, size_t first) {
    const struct pprof *into = merger->into;
    if (merger->wire->n_sample_types - first != into->column_count)
        return false;
    for (size_t i = 0; i < into->column_count; i++) {
        const char *unit = pprof_text(into, into->columns[i].unit);
        if (is_converted(merger) ? strcmp(unit, "nanoseconds") != 0
                                 : !text_is(merger->wire, merger->wire->sample_types[first + i]->unit, unit))
            return false;
    }
    return true;
}

static void adopt_columns(struct merger *merger, size_t first) {
    struct pprof *into = merger->into;
    const Wire__Profile *wire = merger->wire;
    for (size_t i = first; i < wire->n_sample_types; i++) {
        pprof_add_column(into, NULL, NULL);
        into->columns[i - first].type = copy_string(merger, wire->sample_types[i]->type);
        into->columns[i - first].unit =
            is_converted(merger) ? pprof_string(into, "nanoseconds") : copy_string(merger, wire->sample_types[i]->unit);
    }
    if (wire->period_type)
        into->period_type = (struct pprof_column){copy_string(merger, wire->period_type->type),
                                                  copy_string(merger, wire->period_type->unit)};
    into->period = wire->period;
}

static void copy_header(struct merger *merger) {
    struct pprof *into = merger->into;
    const Wire__Profile *wire = merger->wire;
    if (wire->time_nanos && (!into->time_nanos || wire->time_nanos < into->time_nanos))
        into->time_nanos = wire->time_nanos;
    into->duration_nanos =
        pprof_sum(into->duration_nanos, pprof_product(wire->duration_nanos, merger->how.subtract ? -1 : 1));
    for (size_t i = 0; i < wire->n_comments; i++) {
        uint32_t comment = copy_string(merger, wire->comments[i]);
        into->failed |= table_add(&into->comments, &comment, sizeof comment, NULL) == TABLE_NONE;
    }
    if (wire->n_mappings && !merger->how.names_only)
        copy_mapping(merger, 1); /* the main program stays first */
}

bool pprof_merge(struct pprof *profile, const void *file, size_t size, const struct pprof_merging *how,
                 struct error *err) {
    AUTO(pprof_file_close) struct pprof_file decoded = {.limit = how ? how->max_decoded_bytes : 0};
    if (!pprof_file_open(&decoded, file, size, err) || (how && !pprof_file_edit(&decoded, how->editor, err)))
        return false;
    const Wire__Profile *wire = decoded.wire;
    struct merger merger = {.into = profile,
                            .wire = wire,
                            .how = how ? *how : (struct pprof_merging){0},
                            .strings = pprof_file_scratch(&decoded, wire->n_strings),
                            .functions = pprof_file_scratch(&decoded, wire->n_functions),
                            .mappings = pprof_file_scratch(&decoded, wire->n_mappings),
                            .locations = pprof_file_scratch(&decoded, wire->n_locations)};
    if (decoded.exhausted)
        return error_no_memory(err);

    pprof_file_follow_default(&decoded, merger.how.amount_only ? PPROF_AMOUNT_DEFAULT : merger.how.amount);
    size_t first = merger.how.amount_only ? wire->n_sample_types - 1 : 0;
    if (profile->column_count == 0)
        adopt_columns(&merger, first);
    else if (!columns_match(&merger, first))
        return error_set(err, EDOM, "the profiles measure different things, so they cannot be merged");
    copy_header(&merger);
    copy_samples(&merger);
    free(merger.stack);
    return !profile->failed || error_no_memory(err);
}

bool pprof_summarize(const void *file, size_t size, struct pprof_summary *out, struct error *err) {
    AUTO(pprof_file_close) struct pprof_file decoded = {0};
    if (!pprof_file_open(&decoded, file, size, err))
        return false;
    pprof_file_follow_default(&decoded, PPROF_AMOUNT_MEASURED);
    const Wire__Profile *wire = decoded.wire;
    *out = (struct pprof_summary){
        .time_nanos = wire->time_nanos, .duration_nanos = wire->duration_nanos, .min_age = -1, .max_age = -1};
    for (size_t i = 0; i < wire->n_samples; i++) {
        out->total = pprof_sum(out->total, wire->samples[i]->values[wire->n_sample_types - 1]);
        int64_t age = process_age(wire, wire->samples[i]);
        if (age >= 0 && (out->min_age < 0 || age < out->min_age))
            out->min_age = age;
        if (age > out->max_age)
            out->max_age = age;
    }
    const ProtobufCBinaryData *unit = &wire->strings[wire->sample_types[wire->n_sample_types - 1]->unit];
    if (amount_nanoseconds(wire)) {
        out->total = pprof_product(out->total, amount_nanoseconds(wire));
        snprintf(out->unit, sizeof out->unit, "nanoseconds");
    } else if (unit->len) {
        snprintf(out->unit, sizeof out->unit, "%.*s", (int)unit->len, (const char *)unit->data);
    }
    return true;
}
