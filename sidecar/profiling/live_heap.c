#include "sidecar/profiling/live_heap.h"

#include <string.h>
#include <sys/param.h>

enum { WORD = sizeof(uint64_t), HEADER_WORDS = sizeof(struct heap_block) / WORD, CHUNK_WORDS = 4096 };

/* A block that changed while it was copied has just been freed. */
static bool is_live(const struct heap_block *block, const uint64_t *frames) {
    return block->bytes && block->depth <= block->capacity &&
           block->checksum == heap_checksum(frames, block->depth, block->objects);
}

/* Visits the blocks that lie whole in the chunk, and returns the words that they take. */
static size_t visit_chunk(const uint64_t *chunk, size_t words, heap_visitor *visit, void *context) {
    size_t at = 0;
    while (at + HEADER_WORDS <= words) {
        struct heap_block block;
        memcpy(&block, &chunk[at], sizeof block);
        size_t end = at + HEADER_WORDS + block.capacity;
        if (!block.capacity || block.capacity > STACK_MAX_DEPTH || end > words)
            break;
        const uint64_t *frames = &chunk[at + HEADER_WORDS];
        if (is_live(&block, frames))
            visit(context, block.bytes, block.objects, frames, block.depth);
        at = end;
    }
    return at;
}

size_t live_heap_read(const struct process *process, heap_visitor *visit, void *context) {
    uint64_t chunk[CHUNK_WORDS];
    size_t used = process->header->heap_used % (HEAP_WORDS + 1), place = 0;
    while (place < used) {
        size_t words = MIN(used - place, CHUNK_WORDS);
        off_t offset = (off_t)(offsetof(struct segment, heap) + place * WORD);
        if (pread(process->fds[HELLO_SEGMENT], chunk, words * WORD, offset) != (ssize_t)(words * WORD))
            break;
        size_t visited = visit_chunk(chunk, words, visit, context);
        if (visited == 0)
            break;
        place += visited;
    }
    return place * WORD;
}
