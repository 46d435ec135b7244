#include "collector/stacks/stacks.h"

#include <errno.h>

#include "common/gzip.h"
#include "common/pprof/pprof.h"

void stacks_release(struct stacks *stacks) {
    calltree_release(&stacks->tree);
    free(stacks->terms);
    free(stacks->lines);
    free(stacks->frame_starts);
    free(stacks->folded);
    if (stacks->kept)
        kept__stacks__free_unpacked(stacks->kept, NULL);
    *stacks = (struct stacks){0};
}

bool stacks_pack(struct buffer *out, const ProtobufCMessage *message) {
    if (!buffer_reserve(out, protobuf_c_message_get_packed_size(message)))
        return false;
    buffer_commit(out, protobuf_c_message_pack(message, (uint8_t *)out->data + out->length));
    return true;
}

static bool have_sound_lengths(const Kept__Stacks *kept) {
    size_t texts = kept->header ? kept->header->n_columns : 0, nodes = kept->n_node_climbs;
    return texts && texts % 2 == 0 && texts / 2 <= PPROF_MAX_COLUMNS && kept->n_line_numbers == kept->n_line_terms &&
           nodes <= 2 * CALLTREE_MAX_NODES && kept->n_node_frames == nodes &&
           kept->n_node_values == nodes * texts / 2 && (!kept->n_node_peaks || kept->n_node_peaks == nodes) &&
           kept->n_folded_frames == kept->n_folded_amounts;
}

static bool read_terms(struct stacks *stacks) {
    const Kept__Stacks *kept = stacks->kept;
    size_t texts = 0;
    for (int64_t id = 0; stacks->term_count < kept->n_term_ids; stacks->term_count++) {
        struct term *term = &stacks->terms[stacks->term_count];
        term->id = id = pprof_sum(id, kept->term_ids[stacks->term_count]);
        if (id)
            continue;
        if (texts == kept->n_term_texts)
            return false;
        term->text = kept->term_texts[texts].data;
        term->length = kept->term_texts[texts++].len;
    }
    return true;
}

static bool read_frames(struct stacks *stacks) {
    const Kept__Stacks *kept = stacks->kept;
    int64_t term = 0;
    for (size_t i = 0; i < kept->n_line_terms; i++) {
        term = pprof_sum(term, kept->line_terms[i]);
        if (term < 0 || term >= stacks->term_count)
            return false;
        stacks->lines[i] = (struct frame_line){(uint64_t)term, kept->line_numbers[i]};
    }
    for (uint32_t *starts = stacks->frame_starts; stacks->frame_count < kept->n_frame_lengths; starts++) {
        uint32_t length = kept->frame_lengths[stacks->frame_count++];
        if (length == 0 || length > PPROF_MAX_INLINED || length > kept->n_line_terms - starts[0])
            return false;
        starts[1] = starts[0] + length;
    }
    return true;
}

static bool read_nodes(struct stacks *stacks) {
    const Kept__Stacks *kept = stacks->kept;
    struct calltree *tree = &stacks->tree;
    size_t count = kept->n_node_climbs;
    int64_t frame = 0;
    for (uint32_t i = 0; i < count && !tree->failed; i++) {
        uint32_t parent = i;
        for (uint32_t climb = kept->node_climbs[i]; climb; climb--, parent = tree->nodes[parent].parent)
            if (parent == 0)
                return false;
        frame = pprof_sum(frame, kept->node_frames[i]);
        if (frame < -1 || frame >= stacks->frame_count)
            return false;
        uint32_t node = calltree_append(tree, parent, frame < 0 ? CALLTREE_FOLDED : (uint32_t)frame);
        for (size_t column = 0; column < tree->columns; column++)
            calltree_values(tree, node)[column] = kept->node_values[column * count + i];
        if (kept->n_node_peaks)
            tree->peaks[node] = (uint16_t)(tree->peaks[parent] + (int64_t)kept->node_peaks[i]);
    }
    if (!kept->n_node_peaks)
        calltree_set_peaks(tree);
    return true;
}

static bool read_folded(struct stacks *stacks) {
    const Kept__Stacks *kept = stacks->kept;
    int64_t frame = 0;
    for (size_t i = 0; i < kept->n_folded_frames; i++) {
        frame = pprof_sum(frame, kept->folded_frames[i]);
        if (frame < 0 || frame >= stacks->frame_count)
            return false;
        stacks->folded[stacks->folded_count++] = (struct folded_self){(uint32_t)frame, kept->folded_amounts[i]};
    }
    return true;
}

static bool refuse_damaged(struct error *err) {
    return error_set(err, EINVAL, "its stacks are damaged");
}

bool stacks_read(struct stacks *stacks, const void *bytes, size_t size, struct error *err) {
    AUTO(buffer_release) struct buffer plain = {0};
    if (!gzip_expand(&plain, bytes, size, STACKS_MAX_BYTES, err))
        return err->code != ENOMEM && refuse_damaged(err);
    const Kept__Stacks *kept = stacks->kept = kept__stacks__unpack(NULL, plain.length, (const uint8_t *)plain.data);
    if (!kept || !have_sound_lengths(kept))
        return refuse_damaged(err);
    stacks->header = kept->header;
    stacks->tree = calltree_new(kept->header->n_columns / 2);
    stacks->terms = calloc(kept->n_term_ids + 1, sizeof *stacks->terms);
    stacks->lines = calloc(kept->n_line_terms + 1, sizeof *stacks->lines);
    stacks->frame_starts = calloc(kept->n_frame_lengths + 1, sizeof *stacks->frame_starts);
    stacks->folded = calloc(kept->n_folded_frames + 1, sizeof *stacks->folded);
    if (!stacks->terms || !stacks->lines || !stacks->frame_starts || !stacks->folded)
        return error_no_memory(err);
    if (!read_terms(stacks) || !read_frames(stacks) || !read_nodes(stacks) || !read_folded(stacks))
        return refuse_damaged(err);
    return !stacks->tree.failed || error_no_memory(err);
}
