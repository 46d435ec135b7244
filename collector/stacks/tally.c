#include "collector/stacks/tally.h"

#include <string.h>

enum { LONG_KEY_BYTES = 1024, ENTRY_BYTES = 32 /* that a table takes besides the key */ };

struct tally tally_new(void) {
    return (struct tally){.header.comment_room = TALLY_MAX_SUM_COMMENTS_BYTES};
}

void tally_release(struct tally *tally) {
    header_release(&tally->header);
    calltree_release(&tally->tree);
    calltree_release(&tally->folded_selves);
    table_release(&tally->terms);
    table_release(&tally->frames);
    table_release(&tally->lent_terms);
    buffer_release(&tally->key);
}

/* Long keys run out of room first, so that they cannot crowd the usual ones out. */
static bool has_room(const struct tally *tally, size_t length) {
    size_t most = length > LONG_KEY_BYTES ? TALLY_MAX_NAMES_BYTES / 3 * 2 : TALLY_MAX_NAMES_BYTES;
    return tally->names_bytes + length <= most;
}

/* TABLE_NONE if there is no room for it. */
static uint32_t intern(struct tally *tally, struct table *table, const void *key, size_t length) {
    if (!has_room(tally, length))
        return table_find(table, key, length);
    bool is_new;
    uint32_t id = table_add(table, key, length, &is_new);
    tally->names_bytes += is_new ? length + ENTRY_BYTES : 0;
    tally->tree.failed |= id == TABLE_NONE;
    return id;
}

/* A term's key is its id, and then its text if it has one. */
static void begin_term(struct tally *tally, int64_t id) {
    buffer_clear(&tally->key);
    buffer_append(&tally->key, &id, sizeof id);
}

static uint32_t end_term(struct tally *tally) {
    tally->tree.failed |= tally->key.failed;
    return tally->key.failed ? TABLE_NONE : intern(tally, &tally->terms, tally->key.data, tally->key.length);
}

/* A key for the tree. */
static uint32_t add_frame(struct tally *tally, const struct frame_line *lines, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (lines[i].term == TABLE_NONE)
            return CALLTREE_FOLDED;
    uint32_t frame = intern(tally, &tally->frames, lines, count * sizeof *lines);
    return frame == TABLE_NONE ? CALLTREE_FOLDED : frame;
}

/* Returns false if the tree cannot be added to. */
static bool add_header(struct tally *tally, const Kept__Header *header) {
    header_add(&tally->header, header);
    size_t columns = tally->header.profile.column_count;
    if (tally->header.profile.failed)
        tally->tree.failed = true;
    else if (!tally->tree.columns)
        tally->tree = calltree_new(columns);
    else if (tally->tree.columns != columns)
        calltree_keep_amount(&tally->tree);
    return !tally->tree.failed;
}

/* ---- One pprof file ---- */

static char *lend(const struct pprof *profile, uint32_t string) {
    return (char *)pprof_text(profile, string);
}

static uint32_t add_term(struct tally *tally, const Kept__Term *term) {
    begin_term(tally, 0);
    stacks_pack(&tally->key, &term->base);
    return end_term(tally);
}

/* A small file can use one long text a million times. Each of its texts has one address, so `identity`, which lists
 * those, tells a known term without reading them. */
static uint32_t add_lent_term(struct tally *tally, const Kept__Term *term, const void *identity, size_t length) {
    uint32_t entry = table_find(&tally->lent_terms, identity, length);
    if (entry != TABLE_NONE)
        return *(uint32_t *)table_value(&tally->lent_terms, entry);
    if (!has_room(tally, sizeof(int64_t) + protobuf_c_message_get_packed_size(&term->base)))
        return TABLE_NONE;
    entry = table_add(&tally->lent_terms, identity, length, NULL);
    if ((tally->tree.failed |= entry == TABLE_NONE))
        return TABLE_NONE;
    return *(uint32_t *)table_value(&tally->lent_terms, entry) = add_term(tally, term);
}

static uint32_t add_function(struct tally *tally, const Kept__Term *term) {
    /* An odd count, so that it is never that of some labels. */
    const uintptr_t identity[] = {(uintptr_t)term->name,
                                  (uintptr_t)term->system_name,
                                  (uintptr_t)term->file,
                                  (uintptr_t)term->binary,
                                  (uintptr_t)term->build_id,
                                  term->start_line,
                                  2U * term->has_address + term->is_bare};
    return add_lent_term(tally, term, identity, sizeof identity);
}

/* `function` is NULL for a bare address. Other addresses are kept only where a debug file may yet name them, which
 * takes a mapping that starts at 0, as a sidecar's do. */
static struct frame_line line_of(struct tally *tally, const struct pprof *profile,
                                 const struct pprof_location *location, const struct pprof_function *function,
                                 uint32_t line) {
    Kept__Term term = KEPT__TERM__INIT;
    term.is_bare = !function;
    if (function) {
        term.name = lend(profile, function->name);
        term.system_name = lend(profile, function->system_name);
        term.file = lend(profile, function->file);
        term.start_line = function->start_line;
    }
    if (*term.file || !location->mapping)
        return (struct frame_line){add_function(tally, &term), line};
    const struct pprof_mapping *mapping = pprof_mapping(profile, location->mapping);
    term.binary = lend(profile, mapping->file);
    term.has_address =
        term.is_bare || (location->line_count == 1 && mapping->build_id && !mapping->start && !mapping->file_offset);
    if (term.has_address)
        term.build_id = lend(profile, mapping->build_id);
    return (struct frame_line){add_function(tally, &term),
                               term.has_address ? location->address - mapping->start + mapping->file_offset : line};
}

static uint32_t frame_of_location(struct tally *tally, const struct pprof *profile, uint32_t id) {
    const struct pprof_location *location = pprof_location(profile, id);
    struct frame_line lines[PPROF_MAX_INLINED];
    if (!location->line_count)
        lines[0] = line_of(tally, profile, location, NULL, 0);
    for (size_t i = 0; i < location->line_count; i++)
        lines[i] = line_of(tally, profile, location, pprof_function(profile, location->lines[i].function),
                           location->lines[i].line);
    return add_frame(tally, lines, location->line_count ?: 1);
}

static int by_key(const void *left, const void *right) {
    char *const *first = left, *const *second = right;
    return strcmp(first[0], second[0]) ?: strcmp(first[1], second[1]);
}

static uint32_t frame_of_labels(struct tally *tally, const struct pprof *profile, uint32_t id) {
    size_t count;
    const struct pprof_label *labels = pprof_labels(profile, id, &count);
    char *texts[2 * PPROF_MAX_LABELS];
    Kept__Term term = KEPT__TERM__INIT;
    term.is_labels = true;
    term.labels = texts;
    uint64_t age_plus_one = 0;
    for (size_t i = 0; i < count; i++) {
        if (labels[i].text) {
            texts[term.n_labels++] = lend(profile, labels[i].key);
            texts[term.n_labels++] = lend(profile, labels[i].text);
        } else if (labels[i].number >= 0 && strcmp(pprof_text(profile, labels[i].key), PPROF_PROCESS_AGE) == 0) {
            age_plus_one = (uint64_t)labels[i].number + 1;
        }
    }
    qsort(texts, term.n_labels / 2, 2 * sizeof *texts, by_key);
    uint32_t labels_term = add_lent_term(tally, &term, texts, term.n_labels * sizeof *texts);
    return add_frame(tally, &(struct frame_line){labels_term, age_plus_one}, 1);
}

static void add_samples(struct tally *tally, const struct pprof *profile) {
    struct calltree *tree = &tally->tree;
    AUTO(release_memory) uint32_t *by_location = calloc(profile->locations.count + 1, sizeof(uint32_t));
    AUTO(release_memory) uint32_t *by_labels = calloc(profile->label_sets.count + 1, sizeof(uint32_t));
    if ((tree->failed |= !by_location || !by_labels))
        return;
    for (uint32_t id = 0; id <= profile->label_sets.count; id++)
        by_labels[id] = frame_of_labels(tally, profile, id);
    for (uint32_t id = 1; id <= profile->locations.count; id++)
        by_location[id] = frame_of_location(tally, profile, id);

    size_t last = tree->columns - 1;
    const char *unit = pprof_text(profile, profile->columns[last].unit);
    int64_t factor = pprof_unit_nanoseconds(unit, strlen(unit)) ?: 1;
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        struct pprof_sample sample = pprof_sample(profile, i);
        uint32_t node = calltree_child(tree, 0, by_labels[sample.labels]);
        for (size_t depth = sample.depth; depth-- > 0;)
            node = calltree_child(tree, node, by_location[sample.locations[depth]]);
        int64_t *sums = calltree_values(tree, node);
        for (size_t column = 0; column <= last; column++)
            sums[column] = pprof_sum(sums[column], pprof_product(sample.values[column], column == last ? factor : 1));
    }
}

static bool add_file(struct tally *tally, const void *file, size_t size, struct error *err) {
    AUTO(pprof_release) struct pprof profile = {0};
    AUTO(header_view_close) struct header_view header = {0};
    if (!pprof_merge(&profile, file, size, &(struct pprof_merging){.amount = PPROF_AMOUNT_MEASURED}, err))
        return false;
    if (!header_view_open(&header, &profile) || !add_header(tally, &header.kept))
        return error_no_memory(err);
    add_samples(tally, &profile);
    return true;
}

bool tally_profile(const void *file, size_t size, struct dictionary dictionary, struct buffer *out, struct error *err) {
    AUTO(tally_release)
    struct tally tally = {
        .header.comment_room = PPROF_MAX_BYTES, .lent_terms.value_size = sizeof(uint32_t), .profiles = 1};
    return add_file(&tally, file, size, err) && tally_write(&tally, TALLY_MAX_PROFILE_NODES, dictionary, out, err);
}

/* ---- Sums ---- */

/* Labels that seldom repeat, such as a span's id, would be folded with all of their stacks. So they go first. */
static void fold(struct tally *tally, uint32_t most_nodes) {
    Kept__Term no_labels = KEPT__TERM__INIT;
    no_labels.is_labels = true;
    uint32_t frame = add_frame(tally, &(struct frame_line){add_term(tally, &no_labels), 0}, 1);
    tally->lacks_labels |= calltree_pool(&tally->tree, most_nodes, tally->profiles, frame);
    calltree_fold(&tally->tree, most_nodes, tally->profiles, &tally->folded_selves);
    calltree_fold(&tally->folded_selves, most_nodes / 2, tally->profiles, NULL);
}

static uint32_t copy_frame(struct tally *tally, const struct stacks *stacks, const uint32_t *terms, uint32_t frame,
                           bool is_labels) {
    struct frame_line lines[PPROF_MAX_INLINED];
    size_t count = 0;
    for (uint32_t i = stacks->frame_starts[frame]; i < stacks->frame_starts[frame + 1]; i++)
        lines[count++] = (struct frame_line){terms[stacks->lines[i].term], is_labels ? 0 : stacks->lines[i].number};
    return add_frame(tally, lines, count);
}

void tally_add(struct tally *tally, const struct stacks *stacks, int64_t profiles) {
    AUTO(release_memory) uint32_t *terms = calloc(stacks->term_count + 1, sizeof *terms);
    AUTO(release_memory) uint32_t *frames = calloc(stacks->frame_count + 1, sizeof *frames);
    AUTO(release_memory) uint32_t *starts = calloc(stacks->frame_count + 1, sizeof *starts);
    if (!add_header(tally, stacks->header) || (tally->tree.failed = !terms || !frames || !starts))
        return;
    for (uint32_t i = 0; i < stacks->term_count; i++) {
        begin_term(tally, stacks->terms[i].id);
        buffer_append(&tally->key, stacks->terms[i].text, stacks->terms[i].length);
        terms[i] = end_term(tally);
    }
    for (uint32_t frame = 0; frame < stacks->frame_count; frame++) {
        frames[frame] = copy_frame(tally, stacks, terms, frame, false);
        starts[frame + 1] = frame + 1;
    }
    for (uint32_t i = 0; i < stacks->folded_count; i++)
        calltree_add_amount(&tally->folded_selves, frames[stacks->folded[i].frame], stacks->folded[i].amount);
    for (uint32_t node = 1; node < stacks->tree.count; node++) {
        struct calltree_node top = stacks->tree.nodes[node];
        if (top.parent == 0 && top.key != CALLTREE_FOLDED)
            frames[top.key] = copy_frame(tally, stacks, terms, top.key, true);
    }
    calltree_add(&tally->tree, &stacks->tree, (struct calltree_keys){starts, frames});
    tally->profiles += profiles;
    if (tally->tree.count > CALLTREE_MAX_NODES / 2) /* so that the next one fits */
        fold(tally, CALLTREE_MAX_NODES / 4);
}

void tally_add_folded(struct tally *tally, const char *unit, int64_t total, int64_t profiles) {
    Kept__Header header = KEPT__HEADER__INIT;
    header.columns = (char *[]){"amount", (char *)unit};
    header.n_columns = 2;
    if (!add_header(tally, &header))
        return;
    uint32_t folded = calltree_child(&tally->tree, 0, CALLTREE_FOLDED);
    int64_t *amount = calltree_values(&tally->tree, folded);
    *amount = pprof_sum(*amount, total);
    tally->profiles += profiles;
}

bool tally_write(struct tally *tally, uint32_t most_nodes, struct dictionary dictionary, struct buffer *out,
                 struct error *err) {
    fold(tally, most_nodes);
    const struct plain_stacks stacks = {&tally->header.profile, &tally->tree,  &tally->folded_selves,
                                        &tally->frames,         &tally->terms, .has_peaks = tally->profiles > 1};
    return encode_stacks(&stacks, dictionary, out, err);
}
