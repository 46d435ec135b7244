#include "agent/samplers/heap/blocks.h"

#include <string.h>

enum {
    NO_BLOCK = 0,
    HEADER_WORDS = sizeof(struct heap_block) / sizeof(uint64_t),
    FRAMES_PER_CLASS = 8, /* a block of size class n has room for n times this many */
    SIZE_CLASSES = STACK_MAX_DEPTH / FRAMES_PER_CLASS + 1,
};

static struct segment *filled;
static uint32_t most_words;
/* The first of each class. A free block has the next in place of its checksum. */
static uint32_t free_blocks[SIZE_CLASSES];

void blocks_start(struct segment *segment, uint32_t words) {
    filled = segment;
    most_words = words;
    memset(free_blocks, 0, sizeof free_blocks);
}

static struct heap_block *block_at(uint32_t block) {
    return (struct heap_block *)&filled->heap[block - 1];
}

static uint32_t take_block(unsigned depth) {
    unsigned size_class = depth ? (depth + FRAMES_PER_CLASS - 1) / FRAMES_PER_CLASS : 1;
    uint32_t block = free_blocks[size_class];
    if (block != NO_BLOCK) {
        free_blocks[size_class] = (uint32_t)block_at(block)->checksum;
        return block;
    }
    uint32_t capacity = size_class * FRAMES_PER_CLASS, words = HEADER_WORDS + capacity;
    uint32_t used = filled->header.heap_used;
    if (used > most_words - words)
        return NO_BLOCK;
    block = used + 1;
    block_at(block)->capacity = capacity;
    filled->header.heap_used = used + words;
    return block;
}

static void free_block(uint32_t block) {
    /* The capacity is read from shared memory, so it is kept in range. */
    uint32_t *list = &free_blocks[block_at(block)->capacity / FRAMES_PER_CLASS % SIZE_CLASSES];
    block_at(block)->checksum = *list;
    *list = block;
}

struct holding blocks_hold(const struct weighed_stack *sample) {
    struct holding holding = {take_block(sample->depth), sample->bytes};
    if (holding.block == NO_BLOCK) {
        filled->header.heap_lost += holding.bytes;
        return holding;
    }
    struct heap_block *block = block_at(holding.block);
    block->objects = sample->objects;
    block->depth = sample->depth;
    block->checksum = heap_checksum(sample->frames, sample->depth, sample->objects);
    memcpy(block->frames, sample->frames, sample->depth * sizeof *sample->frames);
    atomic_store_explicit(&block->bytes, holding.bytes, memory_order_release);
    return holding;
}

struct holding blocks_whole(uint32_t block) {
    return (struct holding){block, block == NO_BLOCK ? 0 : block_at(block)->bytes};
}

struct holding blocks_copy(const struct holding *holding) {
    if (holding->block == NO_BLOCK)
        return (struct holding){0};
    const struct heap_block *block = block_at(holding->block);
    return blocks_hold(&(struct weighed_stack){.depth = block->depth % (STACK_MAX_DEPTH + 1), .frames = block->frames});
}

void blocks_resize(struct holding *holding, uint64_t bytes) {
    if (holding->block == NO_BLOCK)
        filled->header.heap_lost += bytes - holding->bytes;
    else
        atomic_store_explicit(&block_at(holding->block)->bytes, bytes, memory_order_release);
    holding->bytes = bytes;
}

void blocks_release(struct holding *holding) {
    blocks_resize(holding, 0);
    if (holding->block != NO_BLOCK)
        free_block(holding->block);
    holding->block = NO_BLOCK;
}
