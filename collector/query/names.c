#include "collector/query/names.h"

#include <errno.h>

#include "collector/store/terms.h"
#include "common/identity/identity.h"

/* A sum has more addresses than a pprof file may, so they go to the editor in batches. */
enum { BATCH_ADDRESSES = 5000, BATCH_BYTES = 4 * 1024 * 1024 };

/* What a term is in the pool. */
struct meaning {
    uint32_t function, mapping, labels;
    bool is_known, has_address;
};

struct names names_new(sqlite3 *db, struct pprof_editor editor, struct error *err) {
    return (struct names){
        .editor = editor, .load = terms_select(db, err), .meanings.value_size = sizeof(struct meaning)};
}

void names_clear(struct names *names) {
    pprof_release(&names->pool);
    table_release(&names->meanings);
    free(TAKE(names->renamed));
    names->renamed_capacity = 0;
    free(TAKE(names->identities));
    names->identities_capacity = 0;
}

void names_release(struct names *names) {
    names_clear(names);
    sql_release(&names->load);
}

bool names_are_full(const struct names *names) {
    return pprof_bytes(&names->pool) >= QUERY_MAX_MERGED_BYTES;
}

/* ---- Terms ---- */

static uint32_t add_mapping(struct pprof *profile, const char *file, const char *build_id, bool has_functions) {
    struct pprof_mapping mapping = {.limit = INT64_MAX, .has = has_functions ? PPROF_HAS_FUNCTIONS : 0};
    mapping.file = pprof_string(profile, file);
    mapping.build_id = pprof_string(profile, build_id);
    return pprof_add_mapping(profile, mapping);
}

static uint32_t add_labels(struct pprof *pool, const Kept__Term *term) {
    struct pprof_label labels[PPROF_MAX_LABELS] = {0};
    size_t count = 0;
    for (; count < term->n_labels / 2 && count < PPROF_MAX_LABELS; count++) {
        labels[count].key = pprof_string(pool, term->labels[2 * count]);
        labels[count].text = pprof_string(pool, term->labels[2 * count + 1]);
    }
    return pprof_add_labels(pool, labels, count);
}

/* A term that is damaged stays unknown, like one with no room. */
static struct meaning read_term(struct names *names, const void *bytes, size_t length) {
    struct pprof *pool = &names->pool;
    Kept__Term *term = names_are_full(names) ? NULL : kept__term__unpack(NULL, length, bytes);
    if (!term)
        return (struct meaning){0};
    struct meaning meaning = {.is_known = true, .has_address = term->has_address};
    if (term->is_labels)
        meaning.labels = add_labels(pool, term);
    else if (!term->is_bare)
        meaning.function = pprof_add_function(
            pool, (struct pprof_function){pprof_string(pool, term->name), pprof_string(pool, term->system_name),
                                          pprof_string(pool, term->file), term->start_line});
    if (*term->binary || *term->build_id)
        meaning.mapping = add_mapping(pool, term->binary, term->build_id, !term->is_bare);
    kept__term__free_unpacked(term, NULL);
    return meaning;
}

static struct meaning load_term(struct names *names, int64_t id) {
    struct meaning meaning = {0};
    sql_bind_number(&names->load, ":id", id);
    if (sql_step(&names->load)) {
        size_t length;
        const void *bytes = sql_bytes(&names->load, 0, &length);
        meaning = read_term(names, bytes, length);
    }
    sql_reset(&names->load);
    return meaning;
}

static struct meaning meaning_of(struct names *names, const struct term *term) {
    if (!term->id)
        return read_term(names, term->text, term->length);
    bool is_new;
    uint32_t entry = table_add(&names->meanings, &term->id, sizeof term->id, &is_new);
    if ((names->pool.failed |= entry == TABLE_NONE))
        return (struct meaning){0};
    struct meaning *meaning = table_value(&names->meanings, entry);
    if (is_new)
        *meaning = load_term(names, term->id);
    return *meaning;
}

static bool check(const struct names *names, struct error *err) {
    return !names->load.failed && (!names->pool.failed || error_no_memory(err));
}

bool names_find_labels(struct names *names, const struct stacks *stacks, uint32_t frame, uint32_t *labels,
                       struct error *err) {
    *labels = meaning_of(names, &stacks->terms[stacks->lines[stacks->frame_starts[frame]].term]).labels;
    return check(names, err);
}

/* ---- Frames ---- */

/* `meanings` is by the stacks' own numbers for terms, and fills as they are needed. */
static uint32_t locate(struct names *names, const struct stacks *stacks, uint32_t frame, struct meaning *meanings) {
    struct pprof_line lines[PPROF_MAX_INLINED];
    uint32_t count = 0, mapping = 0;
    uint64_t address = 0;
    for (uint32_t i = stacks->frame_starts[frame]; i < stacks->frame_starts[frame + 1]; i++) {
        struct frame_line line = stacks->lines[i];
        struct meaning *meaning = &meanings[line.term];
        if (!meaning->is_known)
            *meaning = meaning_of(names, &stacks->terms[line.term]);
        if (!meaning->is_known)
            return 0;
        mapping = mapping ?: meaning->mapping;
        address = meaning->has_address ? line.number : 0;
        if (meaning->function)
            lines[count++] = (struct pprof_line){meaning->function, meaning->has_address ? 0 : (uint32_t)line.number};
    }
    return pprof_add_location(&names->pool, mapping, address, lines, count);
}

static uint32_t copy_string(struct pprof *into, const struct pprof *from, uint32_t string) {
    return pprof_string(into, pprof_text(from, string));
}

uint32_t names_copy_location(struct pprof *into, const struct pprof *from, uint32_t location) {
    const struct pprof_location *source = pprof_location(from, location);
    uint32_t mapping_id = 0;
    if (source->mapping) {
        struct pprof_mapping mapping = *pprof_mapping(from, source->mapping);
        mapping.file = copy_string(into, from, mapping.file);
        mapping.build_id = copy_string(into, from, mapping.build_id);
        mapping_id = pprof_add_mapping(into, mapping);
    }
    struct pprof_line lines[PPROF_MAX_INLINED];
    for (uint32_t i = 0; i < source->line_count; i++) {
        struct pprof_function function = *pprof_function(from, source->lines[i].function);
        function.name = copy_string(into, from, function.name);
        function.system_name = copy_string(into, from, function.system_name);
        function.file = copy_string(into, from, function.file);
        lines[i] = (struct pprof_line){pprof_add_function(into, function), source->lines[i].line};
    }
    return pprof_add_location(into, mapping_id, source->address, lines, source->line_count);
}

/* ---- Debug files. The editor takes a pprof file, so the new addresses go through it as one, a sample for each. ----
 */

static void add_sample_for(struct pprof *batch, const struct pprof *pool, uint32_t location) {
    uint32_t copy = names_copy_location(batch, pool, location);
    struct pprof_label origin = {.key = pprof_string(batch, "location"), .number = location};
    pprof_add_sample(batch, &copy, 1, pprof_add_labels(batch, &origin, 1), (int64_t[]){1});
}

/* Moves *next past the locations that it has taken, and no further than `end`. */
static bool rename_batch(struct names *names, const Kept__Header *header, uint32_t *next, uint32_t end,
                         struct pprof *notes, struct error *err) {
    struct pprof *pool = &names->pool;
    AUTO(pprof_release) struct pprof batch = {0};
    pprof_add_column(&batch, "locations", "count");
    add_mapping(&batch, header->program, header->build_id, true);
    for (; *next < end && batch.samples.count < BATCH_ADDRESSES && pprof_bytes(&batch) < BATCH_BYTES; ++*next) {
        const struct pprof_location *location = pprof_location(pool, *next);
        if (location->line_count == 1 && location->mapping && pprof_mapping(pool, location->mapping)->build_id)
            add_sample_for(&batch, pool, *next);
    }
    if (!batch.samples.count || !names->editor.edit)
        return true;
    AUTO(buffer_release) struct buffer file = {0};
    AUTO(pprof_release) struct pprof edited = {0};
    if (!pprof_write(&batch, &file, err) ||
        !pprof_merge(&edited, file.data, file.length, &(struct pprof_merging){.editor = names->editor}, err))
        return false;
    if (!array_reserve(&names->renamed, &names->renamed_capacity, pool->locations.count + 1, sizeof *names->renamed))
        return error_no_memory(err);
    for (uint32_t i = 0; i < edited.samples.count; i++) {
        struct pprof_sample sample = pprof_sample(&edited, i);
        int64_t origin = pprof_labels(&edited, sample.labels, &(size_t){0})->number;
        names->renamed[origin] = names_copy_location(pool, &edited, sample.locations[0]);
    }
    for (uint32_t i = 0; i < edited.comments.count; i++)
        pprof_add_comment(notes, pprof_comment(&edited, i));
    return true;
}

bool names_locate(struct names *names, const struct stacks *stacks, const bool *is_wanted, uint32_t *locations,
                  struct pprof *notes, struct error *err) {
    AUTO(release_memory) struct meaning *meanings = calloc(stacks->term_count + 1, sizeof *meanings);
    if (!meanings)
        return error_no_memory(err);
    /* Known terms at new lines and addresses take room too. */
    bool has_room = pprof_bytes(&names->pool) < 2 * (size_t)QUERY_MAX_MERGED_BYTES;
    uint32_t first_new = names->pool.locations.count + 1;
    for (uint32_t frame = 0; frame < stacks->frame_count; frame++)
        if (is_wanted[frame])
            locations[frame] = has_room ? locate(names, stacks, frame, meanings) : 0;
    for (uint32_t next = first_new, end = names->pool.locations.count + 1; next < end;)
        if (!check(names, err) || !rename_batch(names, stacks->header, &next, end, notes, err))
            return false;
    for (uint32_t frame = 0; frame < stacks->frame_count; frame++)
        if (is_wanted[frame] && locations[frame] < names->renamed_capacity)
            locations[frame] = names->renamed[locations[frame]] ?: locations[frame];
    return check(names, err);
}

/* ---- As a call tree shows them ---- */

uint32_t names_count_lines(const struct names *names, uint32_t location) {
    return pprof_location(&names->pool, location)->line_count ?: 1;
}

uint32_t names_show_function(struct names *names, uint32_t location, uint32_t line) {
    struct pprof *pool = &names->pool;
    const struct pprof_location *place = pprof_location(pool, location);
    uint32_t binary = place->mapping ? pprof_mapping(pool, place->mapping)->file : 0;
    if (!place->line_count) {
        uint32_t frame = pprof_add_binary_frame(pool, binary);
        return frame ? pprof_location(pool, frame)->lines[0].function : 0;
    }
    const struct pprof_function *function = pprof_function(pool, place->lines[line].function);
    return pprof_add_function(pool, (struct pprof_function){.name = function->name ?: function->system_name,
                                                            .file = function->file ?: binary});
}

uint32_t names_identify(struct names *names, uint32_t function) {
    if (!array_reserve(&names->identities, &names->identities_capacity, function + 1, sizeof *names->identities))
        return 0;
    if (names->identities[function])
        return names->identities[function];
    struct pprof *pool = &names->pool;
    const struct pprof_function *shown = pprof_function(pool, function);
    AUTO(function_identity_release) struct function_identity identity = {0};
    if (!function_identity_find(&identity, pprof_text(pool, shown->name), pprof_text(pool, shown->file)))
        return 0;
    struct pprof_function stable = {.name = pprof_string(pool, identity.name.data)};
    stable.file = pprof_string(pool, identity.file.data);
    return names->identities[function] = pprof_add_function(pool, stable);
}
