#include "agent/runtimes/node/await_tree.h"

#include "agent/core/thread.h"
#include "agent/core/writer.h"

enum { OVERFLOW = AWAIT_NODES - 1 };

unsigned await_tree_child(struct await_tree *tree, unsigned parent, uint64_t frame) {
    size_t at = scramble(frame + scramble(parent)) % LENGTH_OF(tree->slots);
    for (; tree->slots[at]; at = (at + 1) % LENGTH_OF(tree->slots))
        if (tree->nodes[tree->slots[at]].frame == frame && tree->nodes[tree->slots[at]].parent == parent)
            return tree->slots[at];
    if (tree->used + 1 >= OVERFLOW) {
        tree->used = OVERFLOW;
        tree->nodes[OVERFLOW].frame = frame_marker(MARKER_TRUNCATED);
        return OVERFLOW;
    }
    tree->nodes[++tree->used] = (struct await_node){.frame = frame, .parent = parent};
    return tree->slots[at] = tree->used;
}

void await_tree_begin_count(struct await_tree *tree) {
    for (unsigned id = 1; id <= tree->used; id++)
        tree->nodes[id].counting = 0;
}

bool await_tree_may_lack_calls(const struct await_tree *tree) {
    for (unsigned id = 1; id <= tree->used; id++)
        if (tree->nodes[id].counting && tree->nodes[id].calling_sites)
            return true;
    return false;
}

void await_tree_end_count(struct await_tree *tree) {
    for (unsigned id = 1; id <= tree->used; id++)
        tree->nodes[id].counted = tree->nodes[id].counting;
}

void await_tree_push(const struct await_tree *tree, struct segment *segment, uint64_t root, enum record_type type,
                     uint64_t amount_of_each) {
    struct stack stack;
    for (unsigned id = 1; id <= tree->used; id++) {
        if (tree->nodes[id].counted <= 0)
            continue;
        stack.depth = 0;
        for (unsigned at = id; at != AWAIT_ROOT && stack_add(&stack, tree->nodes[at].frame);)
            at = tree->nodes[at].parent;
        stack_add_last(&stack, root);
        uint64_t amount = amount_of_each * (uint64_t)tree->nodes[id].counted;
        segment_push(segment, (struct record){.type = type, .amount = amount, .depth = stack.depth}, stack.frames);
    }
}
