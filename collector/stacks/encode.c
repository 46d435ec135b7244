#include "collector/stacks/encode.h"

#include <string.h>

#include "common/gzip.h"

/* The term for no labels gets no id, so that a tally can make the same one with no dictionary at hand. */
enum { NO_LABELS_BYTES = 2 };

/* Gives a table's entries new numbers in the order of their first use, so that most steps between them are 1. */
struct numbering {
    uint32_t *numbers_plus_one; /* by entry */
    uint32_t *entries;          /* by number */
    uint32_t count;
};

struct encoder {
    const struct plain_stacks *stacks;
    struct numbering frames, terms;
    Kept__Stacks kept;
    void *owned[16];
    size_t owned_count;
    bool failed;
};

static void release_encoder(struct encoder *encoder) {
    for (size_t i = 0; i < encoder->owned_count; i++)
        free(encoder->owned[i]);
}

static void *allocate(struct encoder *encoder, size_t count, size_t size) {
    void *array = encoder->owned[encoder->owned_count++] = calloc(count + 1, size);
    encoder->failed |= !array;
    return array;
}

static struct numbering numbering_for(struct encoder *encoder, const struct table *table) {
    uint32_t *both = allocate(encoder, 2 * (size_t)table->count, sizeof *both);
    return (struct numbering){both, both ? both + table->count : NULL, 0};
}

static int64_t number_of(struct numbering *numbering, uint64_t entry) {
    if (!numbering->numbers_plus_one[entry]) {
        numbering->entries[numbering->count++] = (uint32_t)entry;
        numbering->numbers_plus_one[entry] = numbering->count;
    }
    return numbering->numbers_plus_one[entry] - 1;
}

static int64_t step_to(int64_t *previous, int64_t number) {
    int64_t step = number - *previous;
    *previous = number;
    return step;
}

static bool encode_nodes(struct encoder *encoder) {
    const struct calltree *tree = encoder->stacks->tree;
    Kept__Stacks *kept = &encoder->kept;
    size_t count = tree->count - 1;
    AUTO(release_memory) uint32_t *order = calltree_order(tree);
    kept->node_climbs = allocate(encoder, kept->n_node_climbs = count, sizeof *kept->node_climbs);
    kept->node_frames = allocate(encoder, kept->n_node_frames = count, sizeof *kept->node_frames);
    kept->node_values = allocate(encoder, kept->n_node_values = count * tree->columns, sizeof *kept->node_values);
    kept->n_node_peaks = encoder->stacks->has_peaks ? count : 0;
    kept->node_peaks = allocate(encoder, kept->n_node_peaks, sizeof *kept->node_peaks);
    encoder->frames = numbering_for(encoder, encoder->stacks->frames);
    if (!order || encoder->failed)
        return false;
    int64_t frame = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t node = order[i + 1], parent = tree->nodes[node].parent, key = tree->nodes[node].key;
        for (uint32_t above = order[i]; above != parent; above = tree->nodes[above].parent)
            kept->node_climbs[i]++;
        kept->node_frames[i] = step_to(&frame, key == CALLTREE_FOLDED ? -1 : number_of(&encoder->frames, key));
        for (size_t column = 0; column < tree->columns; column++)
            kept->node_values[column * count + i] = calltree_values(tree, node)[column];
        if (kept->n_node_peaks)
            kept->node_peaks[i] = tree->peaks[node] - (parent ? tree->peaks[parent] : 0);
    }
    return true;
}

/* In the order of the frames' numbers, as small steps pack well. */
static bool encode_folded(struct encoder *encoder) {
    const struct calltree *selves = encoder->stacks->folded_selves;
    Kept__Stacks *kept = &encoder->kept;
    kept->folded_frames = allocate(encoder, selves->count, sizeof *kept->folded_frames);
    kept->folded_amounts = allocate(encoder, selves->count, sizeof *kept->folded_amounts);
    int64_t *amounts = allocate(encoder, encoder->stacks->frames->count, sizeof *amounts), previous = 0;
    if (encoder->failed || selves->failed)
        return false;
    for (uint32_t node = 1; node < selves->count; node++)
        if (selves->nodes[node].key != CALLTREE_FOLDED)
            amounts[number_of(&encoder->frames, selves->nodes[node].key)] = calltree_amount(selves, node);
    for (uint32_t frame = 0; frame < encoder->frames.count; frame++) {
        if (!amounts[frame])
            continue;
        kept->folded_frames[kept->n_folded_frames++] = step_to(&previous, frame);
        kept->folded_amounts[kept->n_folded_amounts++] = amounts[frame];
    }
    return true;
}

static const struct frame_line *lines_of(const struct encoder *encoder, uint32_t number, size_t *count) {
    const struct frame_line *lines = table_key(encoder->stacks->frames, encoder->frames.entries[number], count);
    *count /= sizeof *lines;
    return lines;
}

static bool encode_frames(struct encoder *encoder) {
    Kept__Stacks *kept = &encoder->kept;
    size_t line_count = 0, count;
    for (uint32_t frame = 0; frame < encoder->frames.count; frame++) {
        lines_of(encoder, frame, &count);
        line_count += count;
    }
    kept->frame_lengths = allocate(encoder, encoder->frames.count, sizeof *kept->frame_lengths);
    kept->line_terms = allocate(encoder, line_count, sizeof *kept->line_terms);
    kept->line_numbers = allocate(encoder, line_count, sizeof *kept->line_numbers);
    encoder->terms = numbering_for(encoder, encoder->stacks->terms);
    int64_t term = 0;
    for (uint32_t frame = 0; frame < encoder->frames.count && !encoder->failed; frame++) {
        const struct frame_line *lines = lines_of(encoder, frame, &count);
        kept->frame_lengths[kept->n_frame_lengths++] = (uint32_t)count;
        for (size_t i = 0; i < count; i++) {
            kept->line_terms[kept->n_line_terms++] = step_to(&term, number_of(&encoder->terms, lines[i].term));
            kept->line_numbers[kept->n_line_numbers++] = lines[i].number;
        }
    }
    return !encoder->failed;
}

static bool encode_terms(struct encoder *encoder, struct dictionary dictionary, struct error *err) {
    Kept__Stacks *kept = &encoder->kept;
    kept->term_ids = allocate(encoder, encoder->terms.count, sizeof *kept->term_ids);
    kept->term_texts = allocate(encoder, encoder->terms.count, sizeof *kept->term_texts);
    if (encoder->failed)
        return error_no_memory(err);
    int64_t previous = 0;
    for (uint32_t term = 0; term < encoder->terms.count; term++) {
        size_t length;
        const int64_t *key = table_key(encoder->stacks->terms, encoder->terms.entries[term], &length);
        ProtobufCBinaryData text = {length - sizeof *key, (uint8_t *)(key + 1)};
        int64_t id = *key;
        if (!id && text.len > NO_LABELS_BYTES && dictionary.find &&
            !dictionary.find(dictionary.context, text.data, text.len, &id, err))
            return false;
        if (!id)
            kept->term_texts[kept->n_term_texts++] = text;
        kept->term_ids[kept->n_term_ids++] = step_to(&previous, id);
    }
    return true;
}

bool encode_stacks(const struct plain_stacks *stacks, struct dictionary dictionary, struct buffer *out,
                   struct error *err) {
    AUTO(release_encoder) struct encoder encoder = {.stacks = stacks, .kept = KEPT__STACKS__INIT};
    AUTO(header_view_close) struct header_view header = {0};
    AUTO(buffer_release) struct buffer plain = {0};
    if (stacks->tree->failed || !header_view_open(&header, stacks->header) || !encode_nodes(&encoder) ||
        !encode_folded(&encoder) || !encode_frames(&encoder))
        return error_no_memory(err);
    encoder.kept.header = &header.kept;
    return encode_terms(&encoder, dictionary, err) &&
           (stacks_pack(&plain, &encoder.kept.base) || error_no_memory(err)) &&
           gzip_compress(out, plain.data, plain.length, err);
}
