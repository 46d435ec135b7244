/* calltree.h: stacks as a tree of numbers, to add up and to fold. What a node's key stands for is its owner's business.
 *
 *   root ─ main ─┬─ parse ─ read      A node has the values of the stacks that end there. It comes after its parent.
 *                └─ (folded)          Folding moves a caller's small callees into one such child, so totals stay exact.
 *
 * Start with calltree_new. When memory runs out, `failed` is set and calls do nothing; so add freely and check once. */
#pragma once

#include <stdint.h>

#include "common/cleanup.h"
#include "common/error.h"

#define CALLTREE_FOLDED UINT32_MAX
/* Past this, new stacks are folded as they come. */
enum { CALLTREE_MAX_NODES = 1000 * 1000 };

struct calltree_node {
    uint32_t parent, key;
};

struct calltree {
    size_t columns; /* the last is the amount */
    uint32_t count; /* node 0 is the root */
    struct calltree_node *nodes;
    int64_t *values;
    uint16_t *peaks; /* the most that a node and its callees had in one profile, for calltree_peak */
    bool failed;
    /* private */
    uint32_t capacity, *slots, slot_count;
};

struct calltree calltree_new(size_t columns);
void calltree_release(struct calltree *tree);

static inline int64_t *calltree_values(const struct calltree *tree, uint32_t node) {
    return tree->values + node * tree->columns;
}

static inline int64_t calltree_amount(const struct calltree *tree, uint32_t node) {
    return calltree_values(tree, node)[tree->columns - 1];
}

/* Rounded down, by up to a sixteenth. */
int64_t calltree_peak(const struct calltree *tree, uint32_t node);
int64_t calltree_total(const struct calltree *tree);
/* Each node's amount with that of its callees. The caller frees it. NULL if memory runs out. */
int64_t *calltree_totals(const struct calltree *tree);
/* The nodes, each followed at once by its callees. The caller frees it. NULL if memory runs out. */
uint32_t *calltree_order(const struct calltree *tree);

/* Finds or adds it. A folded node has no children, and stands for any that is asked of it. */
uint32_t calltree_child(struct calltree *tree, uint32_t parent, uint32_t key);
/* Quicker, for a tree that is read in whole: it does not look whether the node is there. */
uint32_t calltree_append(struct calltree *tree, uint32_t parent, uint32_t key);
/* For a tree of one column and one level, which serves as a list of amounts by key. It may start from {0}. */
void calltree_add_amount(struct calltree *list, uint32_t key, int64_t amount);
/* For a tree that holds one profile. */
void calltree_set_peaks(struct calltree *tree);

/* What one tree's keys are in another. Key K becomes the chain of calls from keys[starts[K]] up to keys[starts[K + 1]],
 * which may be empty. */
struct calltree_keys {
    const uint32_t *starts, *keys;
};
/* `into` has the same columns, or the amount alone. */
void calltree_add(struct calltree *into, const struct calltree *from, struct calltree_keys keys);

/* Removes the nodes that are not wanted, with their callees. The rest keep their order. */
void calltree_filter(struct calltree *tree, const bool *is_wanted);
/* Removes the other columns, and the stacks that have no amount. */
void calltree_keep_amount(struct calltree *tree);
/* If there are more than `most` nodes, the root's children that do not rank in the first half of so many become one,
 * with that key and all of their callees. Returns whether there were any. */
bool calltree_pool(struct calltree *tree, uint32_t most, int64_t profiles, uint32_t key);
/* Keeps the `most` nodes that matter most in a sum of that many profiles, and a folded child for each at most.
 * Unless `selves` is NULL, it gets the own amounts of the others by key, leaving out the root's children. */
void calltree_fold(struct calltree *tree, uint32_t most, int64_t profiles, struct calltree *selves);
/* Nodes other than the root and the folded ones. */
uint32_t calltree_count_unfolded(const struct calltree *tree);
