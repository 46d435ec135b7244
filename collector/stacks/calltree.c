#include "collector/stacks/calltree.h"

#include <string.h>
#include <sys/param.h>

#include "common/pprof/pprof.h"

enum {
    FIRST_CAPACITY = 256,
    /* A level is a number's highest bits, as in a float: sixteen levels for each doubling. */
    LEVEL_BITS = 4,
    LEVELS = 64 << LEVEL_BITS,
    /* A stack of one profile alone is kept as long as one that has a twentieth of its size in every profile. */
    SPIKE_DISCOUNT = 20,
};
#define NO_NODE UINT32_MAX

static uint16_t level_of(int64_t size) {
    int shift = MAX(63 - __builtin_clzll((uint64_t)size | 1) - LEVEL_BITS, 0);
    return (uint16_t)((shift << LEVEL_BITS) + (size >> shift));
}

int64_t calltree_peak(const struct calltree *tree, uint32_t node) {
    int level = MIN(tree->peaks[node], level_of(INT64_MAX)), shift = MAX((level >> LEVEL_BITS) - 1, 0);
    return (int64_t)(level - (shift << LEVEL_BITS)) << shift;
}

/* ---- Nodes ---- */

static bool resize(void *array_address, size_t bytes) {
    void *moved = realloc(*(void **)array_address, bytes);
    if (moved)
        *(void **)array_address = moved;
    return moved;
}

static bool grow(struct calltree *tree) {
    size_t capacity = tree->capacity ? tree->capacity + tree->capacity / 2 : FIRST_CAPACITY;
    tree->failed = !resize(&tree->nodes, capacity * sizeof *tree->nodes) ||
                   !resize(&tree->values, capacity * tree->columns * sizeof *tree->values) ||
                   !resize(&tree->peaks, capacity * sizeof *tree->peaks);
    if (!tree->failed)
        tree->capacity = (uint32_t)capacity;
    return !tree->failed;
}

uint32_t calltree_append(struct calltree *tree, uint32_t parent, uint32_t key) {
    if (tree->failed || (tree->count == tree->capacity && !grow(tree)))
        return 0;
    tree->nodes[tree->count] = (struct calltree_node){parent, key};
    tree->peaks[tree->count] = 0;
    memset(calltree_values(tree, tree->count), 0, tree->columns * sizeof *tree->values);
    return tree->count++;
}

struct calltree calltree_new(size_t columns) {
    struct calltree tree = {.columns = columns};
    calltree_append(&tree, 0, 0);
    return tree;
}

void calltree_release(struct calltree *tree) {
    free(tree->nodes);
    free(tree->values);
    free(tree->peaks);
    free(tree->slots);
    *tree = (struct calltree){0};
}

/* ---- Finding a child. A query does this millions of times, and struct table takes twice the time and memory. ---- */

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void) {
    arc4random_buf(&seed, sizeof seed);
}

/* The slot that holds the node, or the empty one where it belongs. */
static uint32_t *find_slot(const struct calltree *tree, uint32_t parent, uint32_t key) {
    __uint128_t product = (__uint128_t)(((uint64_t)parent << 32 | key) ^ seed) * 0x9e3779b97f4a7c15U;
    uint32_t mask = tree->slot_count - 1, at = (uint32_t)(product >> 64) ^ (uint32_t)(product >> 32);
    for (;; at++) {
        uint32_t *slot = &tree->slots[at & mask];
        if (!*slot || (tree->nodes[*slot].parent == parent && tree->nodes[*slot].key == key))
            return slot;
    }
}

static void drop_slots(struct calltree *tree) {
    free(TAKE(tree->slots));
    tree->slot_count = 0;
}

static bool make_slots(struct calltree *tree) {
    drop_slots(tree);
    for (tree->slot_count = FIRST_CAPACITY; tree->count >= tree->slot_count / 2;)
        tree->slot_count *= 2;
    tree->failed = !(tree->slots = calloc(tree->slot_count, sizeof *tree->slots));
    for (uint32_t node = 1; node < tree->count && !tree->failed; node++)
        *find_slot(tree, tree->nodes[node].parent, tree->nodes[node].key) = node;
    return !tree->failed;
}

uint32_t calltree_child(struct calltree *tree, uint32_t parent, uint32_t key) {
    if (tree->failed || (tree->count >= tree->slot_count / 2 && !make_slots(tree)))
        return 0;
    /* Most calls are links of a chain that was added in one go. */
    if (parent + 1 < tree->count && tree->nodes[parent + 1].parent == parent && tree->nodes[parent + 1].key == key)
        return parent + 1;
    if (tree->nodes[parent].key == CALLTREE_FOLDED)
        return parent;
    uint32_t *slot = find_slot(tree, parent, key);
    if (!*slot && tree->count >= CALLTREE_MAX_NODES)
        slot = find_slot(tree, parent, key = CALLTREE_FOLDED);
    if (!*slot)
        *slot = calltree_append(tree, parent, key);
    return *slot;
}

void calltree_add_amount(struct calltree *list, uint32_t key, int64_t amount) {
    if (!amount || key == CALLTREE_FOLDED)
        return;
    if (!list->columns)
        *list = calltree_new(1);
    uint32_t node = calltree_child(list, 0, key);
    if (node)
        list->values[node] = pprof_sum(list->values[node], amount);
}

/* ---- Sums over callees ---- */

int64_t calltree_total(const struct calltree *tree) {
    int64_t total = 0;
    for (uint32_t node = 0; node < tree->count; node++)
        total = pprof_sum(total, calltree_amount(tree, node));
    return total;
}

static int64_t *sum_upwards(const struct calltree *tree, bool ignores_signs) {
    int64_t *totals = tree->failed ? NULL : calloc(tree->count, sizeof *totals);
    for (uint32_t node = tree->count; totals && node-- > 0;) {
        int64_t amount = calltree_amount(tree, node);
        totals[node] = pprof_sum(totals[node], ignores_signs && amount < 0 ? pprof_product(amount, -1) : amount);
        if (node)
            totals[tree->nodes[node].parent] = pprof_sum(totals[tree->nodes[node].parent], totals[node]);
    }
    return totals;
}

int64_t *calltree_totals(const struct calltree *tree) {
    return sum_upwards(tree, false);
}

/* How much lies at or below each node. Amounts may be negative, and must not cancel out. */
static int64_t *sizes_of(struct calltree *tree) {
    int64_t *sizes = sum_upwards(tree, true);
    tree->failed = !sizes;
    return sizes;
}

void calltree_set_peaks(struct calltree *tree) {
    AUTO(release_memory) int64_t *sizes = sizes_of(tree);
    for (uint32_t node = 0; sizes && node < tree->count; node++)
        tree->peaks[node] = level_of(sizes[node]);
}

uint32_t *calltree_order(const struct calltree *tree) {
    /* First the count of a node's descendants; then, once the node has its place, the place of its next child. */
    AUTO(release_memory) uint32_t *below = tree->failed ? NULL : calloc(tree->count, sizeof *below);
    uint32_t *order = below ? calloc(tree->count, sizeof *order) : NULL;
    if (!order)
        return NULL;
    for (uint32_t node = tree->count - 1; node > 0; node--)
        below[tree->nodes[node].parent] += below[node] + 1;
    below[0] = 1;
    for (uint32_t node = 1; node < tree->count; node++) {
        uint32_t *next_place = &below[tree->nodes[node].parent], place = *next_place;
        order[place] = node;
        *next_place += below[node] + 1;
        below[node] = place + 1;
    }
    return order;
}

/* ---- Adding ---- */

static void add_values(struct calltree *into, uint32_t target, const struct calltree *from, uint32_t node) {
    int64_t *sums = calltree_values(into, target);
    const int64_t *values = calltree_values(from, node) + (from->columns - into->columns);
    for (size_t column = 0; column < into->columns; column++)
        sums[column] = pprof_sum(sums[column], values[column]);
}

static uint32_t child_with_peak(struct calltree *tree, uint32_t parent, uint32_t key, uint16_t peak) {
    uint32_t child = calltree_child(tree, parent, key);
    tree->peaks[child] = MAX(tree->peaks[child], peak);
    return child;
}

void calltree_add(struct calltree *into, const struct calltree *from, struct calltree_keys keys) {
    AUTO(release_memory) uint32_t *targets = from->failed ? NULL : calloc(from->count, sizeof *targets);
    into->failed |= !targets;
    for (uint32_t node = 1; node < from->count && !into->failed; node++) {
        uint32_t key = from->nodes[node].key, target = targets[from->nodes[node].parent];
        if (key == CALLTREE_FOLDED)
            target = child_with_peak(into, target, key, from->peaks[node]);
        else
            for (uint32_t link = keys.starts[key]; link < keys.starts[key + 1]; link++)
                target = child_with_peak(into, target, keys.keys[link], from->peaks[node]);
        add_values(into, target, from, node);
        targets[node] = target;
    }
}

/* ---- Making it smaller ---- */

void calltree_filter(struct calltree *tree, const bool *is_wanted) {
    AUTO(release_memory) uint32_t *moved = tree->failed ? NULL : calloc(tree->count, sizeof *moved);
    if ((tree->failed = !moved))
        return;
    uint32_t kept = 1;
    for (uint32_t node = 1; node < tree->count; node++) {
        uint32_t parent = moved[tree->nodes[node].parent];
        moved[node] = is_wanted[node] && parent != NO_NODE ? kept : NO_NODE;
        if (moved[node] == NO_NODE)
            continue;
        tree->nodes[kept] = (struct calltree_node){parent, tree->nodes[node].key};
        tree->peaks[kept] = tree->peaks[node];
        for (size_t column = 0; column < tree->columns; column++)
            calltree_values(tree, kept)[column] = calltree_values(tree, node)[column];
        kept++;
    }
    tree->count = kept;
    drop_slots(tree);
}

void calltree_keep_amount(struct calltree *tree) {
    AUTO(release_memory) bool *has_amount = tree->failed ? NULL : calloc(tree->count, sizeof *has_amount);
    if ((tree->failed = !has_amount))
        return;
    for (uint32_t node = 0; node < tree->count; node++)
        tree->values[node] = calltree_amount(tree, node);
    tree->columns = 1;
    bool has_all = true;
    for (uint32_t node = tree->count - 1; node > 0; node--) {
        has_amount[node] |= tree->values[node] != 0;
        has_amount[tree->nodes[node].parent] |= has_amount[node];
        has_all &= has_amount[node];
    }
    if (!has_all)
        calltree_filter(tree, has_amount);
}

uint32_t calltree_count_unfolded(const struct calltree *tree) {
    uint32_t count = 0;
    for (uint32_t node = 1; node < tree->count; node++)
        count += tree->nodes[node].key != CALLTREE_FOLDED;
    return count;
}

static uint16_t rank_of(const struct calltree *tree, uint32_t node, int64_t size, int64_t profiles) {
    return level_of(pprof_sum(size, pprof_product(calltree_peak(tree, node), profiles) / SPIKE_DISCOUNT));
}

/* Returns the lowest rank among the nodes that stay. Of that rank, only the first *room do. */
static int find_lowest_rank(const struct calltree *tree, const int64_t *sizes, int64_t profiles, uint32_t *room) {
    uint32_t by_rank[LEVELS] = {0};
    for (uint32_t node = 1; node < tree->count; node++)
        by_rank[rank_of(tree, node, sizes[node], profiles)] += tree->nodes[node].key != CALLTREE_FOLDED;
    int lowest_rank = LEVELS - 1;
    while (by_rank[lowest_rank] <= *room)
        *room -= by_rank[lowest_rank--];
    return lowest_rank;
}

bool calltree_pool(struct calltree *tree, uint32_t most, int64_t profiles, uint32_t key) {
    if (tree->count <= most || calltree_count_unfolded(tree) <= most)
        return false;
    AUTO(release_memory) int64_t *sizes = sizes_of(tree);
    if (!sizes)
        return false;
    int lowest_rank = find_lowest_rank(tree, sizes, profiles, &(uint32_t){most / 2});
    bool has_small = false;
    for (uint32_t node = 1; node < tree->count; node++) {
        struct calltree_node *top = &tree->nodes[node];
        if (top->parent || top->key == CALLTREE_FOLDED || top->key == key ||
            rank_of(tree, node, sizes[node], profiles) > lowest_rank)
            continue;
        top->key = key;
        has_small = true;
    }
    if (!has_small)
        return false;
    AUTO(release_memory) uint32_t *targets = calloc(tree->count, sizeof *targets);
    struct calltree pooled = calltree_new(tree->columns);
    pooled.failed |= !targets;
    for (uint32_t node = 0; targets && node < tree->count && !pooled.failed; node++) {
        struct calltree_node link = tree->nodes[node];
        targets[node] = node ? child_with_peak(&pooled, targets[link.parent], link.key, tree->peaks[node]) : 0;
        add_values(&pooled, targets[node], tree, node);
    }
    calltree_release(tree);
    *tree = pooled;
    return true;
}

void calltree_fold(struct calltree *tree, uint32_t most, int64_t profiles, struct calltree *selves) {
    if (tree->count <= most || calltree_count_unfolded(tree) <= most)
        return;
    AUTO(release_memory) int64_t *sizes = sizes_of(tree);
    AUTO(release_memory) uint32_t *targets = calloc(tree->count, sizeof *targets);
    if ((tree->failed |= !targets))
        return;
    uint32_t room = most;
    int lowest_rank = find_lowest_rank(tree, sizes, profiles, &room);

    struct calltree folded = calltree_new(tree->columns);
    for (uint32_t node = 1; node < tree->count && !folded.failed; node++) {
        uint32_t key = tree->nodes[node].key, parent = targets[tree->nodes[node].parent];
        int rank = rank_of(tree, node, sizes[node], profiles);
        if (rank < lowest_rank || (rank == lowest_rank && !room))
            key = CALLTREE_FOLDED;
        targets[node] = child_with_peak(&folded, parent, key, tree->peaks[node]);
        room -= rank == lowest_rank && room && folded.nodes[targets[node]].key != CALLTREE_FOLDED;
        add_values(&folded, targets[node], tree, node);
        if (selves && tree->nodes[node].parent && !folded.failed && folded.nodes[targets[node]].key == CALLTREE_FOLDED)
            calltree_add_amount(selves, tree->nodes[node].key, calltree_amount(tree, node));
    }
    if (!folded.failed)
        add_values(&folded, 0, tree, 0);
    calltree_release(tree);
    *tree = folded;
}
