#include "common/pprof/file.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/gzip.h"

/* protobuf-c allocates for every record, so it gets an arena: quick, bounded, and freed in one go. */
enum { ARENA_BLOCK_BYTES = 120 * 1024 };

struct arena_block {
    struct arena_block *previous;
    char bytes[];
};

static void *arena_allocate(void *context, size_t size) {
    struct pprof_file *file = context;
    size = (size + 8) & ~(size_t)7;
    if (!file->next || size > (size_t)(file->end - file->next)) {
        size_t room = size > ARENA_BLOCK_BYTES ? size : ARENA_BLOCK_BYTES;
        struct arena_block *block = room <= file->limit - file->allocated ? malloc(sizeof *block + room) : NULL;
        if (!block) {
            file->exhausted = true;
            return NULL;
        }
        block->previous = file->blocks;
        file->blocks = block;
        file->allocated += room;
        file->next = block->bytes;
        file->end = block->bytes + room;
    }
    file->next += size;
    return file->next - size;
}

static void arena_keep(void *context UNUSED, void *memory UNUSED) {}

void *pprof_file_allocate(struct pprof_file *file, size_t size) {
    return arena_allocate(file, size);
}

uint32_t *pprof_file_scratch(struct pprof_file *file, size_t count) {
    uint32_t *ids = arena_allocate(file, count * sizeof *ids);
    return ids ? memset(ids, 0, count * sizeof *ids) : NULL;
}

void pprof_file_close(struct pprof_file *file) {
    while (file->blocks) {
        struct arena_block *block = file->blocks;
        file->blocks = block->previous;
        free(block);
    }
    *file = (struct pprof_file){0};
}

/* Finds records by id. Writers nearly always number them 1, 2, 3..., which needs no table. */
struct id_index {
    const char *kind;
    size_t in_order;
    struct table rest;
};

static void release_index(struct id_index *index) {
    table_release(&index->rest);
}

/* The record's position plus one, or 0. */
static uint64_t index_find(const struct id_index *index, uint64_t id) {
    if (id <= index->in_order)
        return id;
    uint32_t found = table_find(&index->rest, &id, sizeof id);
    return found == TABLE_NONE ? 0 : index->in_order + found + 1;
}

static bool index_add(struct id_index *index, uint64_t id, struct error *err) {
    if (id == 0 || index_find(index, id))
        return error_set(err, EINVAL, "%s id %" PRIu64 " is %s", index->kind, id, id ? "used twice" : "reserved");
    if (index->rest.count == 0 && id == index->in_order + 1)
        index->in_order++;
    else if (table_add(&index->rest, &id, sizeof id, NULL) == TABLE_NONE)
        return error_no_memory(err);
    return true;
}

static bool index_resolve(const struct id_index *index, uint64_t *id, struct error *err) {
    uint64_t found = index_find(index, *id);
    if (!found)
        return error_set(err, EINVAL, "%s %" PRIu64 " is used but not defined", index->kind, *id);
    *id = found;
    return true;
}

static bool resolve_ids(Wire__Profile *wire, struct error *err) {
    AUTO(release_index) struct id_index mappings = {.kind = "mapping"};
    AUTO(release_index) struct id_index functions = {.kind = "function"};
    AUTO(release_index) struct id_index locations = {.kind = "location"};
    for (size_t i = 0; i < wire->n_mappings; i++)
        if (!index_add(&mappings, wire->mappings[i]->id, err))
            return false;
    for (size_t i = 0; i < wire->n_functions; i++)
        if (!index_add(&functions, wire->functions[i]->id, err))
            return false;
    for (size_t i = 0; i < wire->n_locations; i++) {
        Wire__Location *location = wire->locations[i];
        if (!index_add(&locations, location->id, err))
            return false;
        location->mapping_id = index_find(&mappings, location->mapping_id); /* pprof forgives an unknown one */
        for (size_t line = 0; line < location->n_lines; line++)
            if (!index_resolve(&functions, &location->lines[line]->function_id, err))
                return false;
    }
    for (size_t i = 0; i < wire->n_samples; i++)
        for (size_t frame = 0; frame < wire->samples[i]->n_location_ids; frame++)
            if (!index_resolve(&locations, &wire->samples[i]->location_ids[frame], err))
                return false;
    return true;
}

/* A negative index counts as a huge one. */
static uint64_t highest(uint64_t so_far, int64_t first, int64_t second) {
    so_far = (uint64_t)first > so_far ? (uint64_t)first : so_far;
    return (uint64_t)second > so_far ? (uint64_t)second : so_far;
}

static bool check_texts(const Wire__Profile *wire, struct error *err) {
    if (wire->n_strings == 0 || wire->strings[0].len)
        return error_set(err, EINVAL, "its first string is not the empty one");
    uint64_t top = wire->period_type ? highest(0, wire->period_type->type, wire->period_type->unit) : 0;
    for (size_t i = 0; i < wire->n_sample_types; i++)
        top = highest(top, wire->sample_types[i]->type, wire->sample_types[i]->unit);
    for (size_t i = 0; i < wire->n_comments; i++)
        top = highest(top, wire->comments[i], 0);
    for (size_t i = 0; i < wire->n_mappings; i++)
        top = highest(top, wire->mappings[i]->file, wire->mappings[i]->build_id);
    for (size_t i = 0; i < wire->n_functions; i++) {
        const Wire__Function *function = wire->functions[i];
        top = highest(highest(top, function->name, function->system_name), function->file, 0);
    }
    for (size_t i = 0; i < wire->n_samples; i++) {
        for (size_t each = 0; each < wire->samples[i]->n_labels; each++) {
            const Wire__Label *label = wire->samples[i]->labels[each];
            top = highest(highest(top, label->key, label->text), label->unit, 0);
        }
    }
    return top < wire->n_strings ||
           error_set(err, EINVAL, "it uses string %" PRId64 " of only %zu", (int64_t)top, wire->n_strings);
}

static bool check_sizes(const Wire__Profile *wire, struct error *err) {
    if (wire->n_sample_types == 0)
        return error_set(err, EINVAL, "it has no sample type");
    if (wire->n_sample_types > PPROF_MAX_COLUMNS)
        return error_set(err, EFBIG, "it has more than the limit of %d sample types", PPROF_MAX_COLUMNS);
    for (size_t i = 0; i < wire->n_locations; i++)
        if (wire->locations[i]->n_lines > PPROF_MAX_INLINED)
            return error_set(err, EFBIG, "a location has more than the limit of %d lines", PPROF_MAX_INLINED);
    for (size_t i = 0; i < wire->n_samples; i++) {
        const Wire__Sample *sample = wire->samples[i];
        if (sample->n_values != wire->n_sample_types)
            return error_set(err, EINVAL, "a sample has %zu values for %zu sample types", sample->n_values,
                             wire->n_sample_types);
        if (sample->n_labels > PPROF_MAX_LABELS)
            return error_set(err, EFBIG, "a sample has more than the limit of %d labels", PPROF_MAX_LABELS);
    }
    return true;
}

/* The limits on a whole file follow the caller's limit on decoding it. */
static size_t in_proportion(const struct pprof_file *file, size_t usual_limit) {
    return file->limit / (PPROF_MAX_DECODED_BYTES / usual_limit);
}

/* One byte on the wire can name a location with hundreds of lines. */
static bool check_frames(const struct pprof_file *file, struct error *err) {
    const Wire__Profile *wire = file->wire;
    size_t frames = 0, most = in_proportion(file, PPROF_MAX_FRAMES);
    for (size_t i = 0; i < wire->n_samples; i++) {
        const Wire__Sample *sample = wire->samples[i];
        size_t depth = 0;
        for (size_t each = 0; each < sample->n_location_ids; each++)
            depth += wire->locations[sample->location_ids[each] - 1]->n_lines ?: 1;
        if (depth > PPROF_MAX_DEPTH)
            return error_set(err, EFBIG, "a stack has more than the limit of %d frames", PPROF_MAX_DEPTH);
        frames += depth;
    }
    return frames <= most || error_set(err, EFBIG, "its stacks have more than the limit of %zu frames", most);
}

static bool decode(struct pprof_file *file, const void *bytes, size_t size, struct error *err) {
    AUTO(buffer_release) struct buffer plain = {0};
    file->limit = file->limit ?: PPROF_MAX_DECODED_BYTES;
    size_t most = in_proportion(file, PPROF_MAX_BYTES);
    if (gzip_has_magic(bytes, size)) {
        if (!gzip_expand(&plain, bytes, size, most, err))
            return false;
        bytes = plain.data;
        size = plain.length;
    }
    if (size == 0)
        return error_set(err, EINVAL, "it is empty");
    if (size > most)
        return error_set(err, EFBIG, "it is larger than the limit of %zu bytes", most);
    file->wire = wire__profile__unpack(&(ProtobufCAllocator){arena_allocate, arena_keep, file}, size, bytes);
    if (file->exhausted)
        return error_set(err, EFBIG, "decoding it takes more than the limit of %zu bytes", file->limit);
    return file->wire || error_set(err, EINVAL, "its protobuf encoding is broken");
}

bool pprof_file_open(struct pprof_file *file, const void *bytes, size_t size, struct error *err) {
    return (decode(file, bytes, size, err) && check_texts(file->wire, err) && check_sizes(file->wire, err) &&
            resolve_ids(file->wire, err) && check_frames(file, err)) ||
           error_wrap(err, "not a usable pprof profile");
}

bool pprof_file_edit(struct pprof_file *file, struct pprof_editor editor, struct error *err) {
    return !editor.edit || (editor.edit(editor.context, file, err) && check_frames(file, err));
}

static bool are_same_text(const Wire__Profile *wire, int64_t first, int64_t second) {
    const ProtobufCBinaryData *one = &wire->strings[first], *other = &wire->strings[second];
    return one->len == other->len && (!one->len || memcmp(one->data, other->data, one->len) == 0);
}

static bool is_count(const Wire__Profile *wire, size_t column) {
    const ProtobufCBinaryData *unit = &wire->strings[wire->sample_types[column]->unit];
    return unit->len == strlen("count") && memcmp(unit->data, "count", unit->len) == 0;
}

/* As in `go tool pprof`, a default that names no column leaves the last. */
static size_t amount_column(const Wire__Profile *wire, enum pprof_amount amount) {
    size_t last = wire->n_sample_types - 1;
    int64_t wanted = wire->default_sample_type;
    if (amount == PPROF_AMOUNT_LAST || wanted <= 0 || (uint64_t)wanted >= wire->n_strings)
        return last;
    for (size_t column = 0; column < last; column++)
        if (are_same_text(wire, wire->sample_types[column]->type, wanted))
            return amount == PPROF_AMOUNT_MEASURED && is_count(wire, column) && !is_count(wire, last) ? last : column;
    return last;
}

void pprof_file_follow_default(struct pprof_file *file, enum pprof_amount amount) {
    Wire__Profile *wire = file->wire;
    for (size_t column = amount_column(wire, amount); column + 1 < wire->n_sample_types; column++) {
        Wire__ValueType *type = wire->sample_types[column];
        wire->sample_types[column] = wire->sample_types[column + 1];
        wire->sample_types[column + 1] = type;
        for (size_t i = 0; i < wire->n_samples; i++) {
            int64_t *values = wire->samples[i]->values, value = values[column];
            values[column] = values[column + 1];
            values[column + 1] = value;
        }
    }
}
