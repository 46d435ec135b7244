/* await_tree.h: counts suspended calls by their chains of awaiting functions. For the helper thread. */
#pragma once

#include "agent/core/stack.h"

#pragma GCC visibility push(hidden)

enum { AWAIT_NODE_BITS = 12, AWAIT_NODES = 1 << AWAIT_NODE_BITS, AWAIT_ROOT = 0 };

/* Start from zeroes. A node stands for the chain from the root to itself. */
struct await_tree {
    unsigned used; /* besides the root */
    uint16_t slots[2 * AWAIT_NODES];
    struct await_node {
        uint64_t frame;
        uint64_t calling_sites; /* a bit for each await of its function that has been seen to wait for a call */
        uint16_t parent;
        int32_t counting; /* the calls that end this chain, in the census under way */
        int32_t counted;  /* in the last whole one */
    } nodes[AWAIT_NODES];
};

/* When the tree is full, every new chain is one node that says so. */
unsigned await_tree_child(struct await_tree *tree, unsigned parent, uint64_t frame);

void await_tree_begin_count(struct await_tree *tree);
/* Whether a chain ends so far in a function that is known to await others. */
bool await_tree_may_lack_calls(const struct await_tree *tree);
void await_tree_end_count(struct await_tree *tree);

/* Writes a record for each chain of the last whole census, under the frame `root`. */
void await_tree_push(const struct await_tree *tree, struct segment *segment, uint64_t root, enum record_type type,
                     uint64_t amount_of_each);

#pragma GCC visibility pop
