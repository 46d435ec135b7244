#include "sidecar/profiling/ring.h"

#include <fcntl.h>
#include <string.h>

#include "common/clock.h"

#define STALL_LIMIT (2 * SECOND)
enum { PAGE = 64 * 1024 }; /* the largest that a kernel uses */

static uint64_t ring_word(const struct process *process, uint64_t position) {
    const struct segment *segment = (const struct segment *)process->header;
    return atomic_load_explicit(&segment->ring[position % RING_WORDS], memory_order_acquire);
}

static bool is_record_at(const struct process *process, uint64_t position) {
    return ring_word(process, position) == ring_stamp(position);
}

/* A writer that died or jumped away leaves a record with no stamp, which would hold up those behind it. */
static bool skip_if_abandoned(struct process *process) {
    uint64_t head = process->header->head;
    if (head == process->tail)
        return false;
    if (process->stalled_at != process->tail || !process->stalled_since) {
        process->stalled_at = process->tail;
        process->stalled_since = clock_steady();
    }
    if (clock_steady() - process->stalled_since < STALL_LIMIT && !process_is_gone(process))
        return false;
    if (head - process->tail > RING_WORDS)
        process->tail = head;
    /* A record and its neighbour's stamp lie within this many words. */
    for (unsigned words = 0; words <= RECORD_WORDS + STACK_MAX_DEPTH && process->tail != head; words++)
        if (is_record_at(process, ++process->tail))
            return true;
    process->header->tail = process->tail;
    return false;
}

bool ring_next(struct process *process, struct record *record, struct process_stack *stack) {
    if (process->header->head == process->tail)
        return false;
    if (!is_record_at(process, process->tail) && !skip_if_abandoned(process))
        return false;
    uint64_t fields[RECORD_WORDS - 1], position = process->tail + 1;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = ring_word(process, position++);
    memcpy(record, fields, sizeof *record);
    stack->depth = record->depth <= STACK_MAX_DEPTH ? record->depth : 0;
    for (unsigned i = 0; i < stack->depth; i++)
        stack->frames[i] = ring_word(process, position++);
    process->tail = position;
    atomic_store_explicit(&process->header->tail, position, memory_order_release);
    return true;
}

uint64_t ring_take_lost(struct process *process, enum record_type type) {
    return process->header->lost[type] ? atomic_exchange(&process->header->lost[type], 0) : 0;
}

void ring_skip_all(struct process *process) {
    process->header->tail = process->tail = process->header->head;
    for (enum record_type type = 0; type < RECORD_TYPE_COUNT; type++)
        ring_take_lost(process, type);
}

static void free_pages(const struct process *process, size_t first, size_t end) {
    if (first < end)
        fallocate(process->fds[HELLO_SEGMENT], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)(first * PAGE),
                  (off_t)((end - first) * PAGE));
}

/* Its first page holds the header's end too, and a late writer can only be just past the tail. */
void ring_trim(struct process *process) {
    if (process->tail <= PAGE / 8)
        return;
    size_t tail = (offsetof(struct segment, ring) + process->tail % RING_WORDS * 8) / PAGE;
    free_pages(process, offsetof(struct segment, ring) / PAGE + 1, tail);
    free_pages(process, tail + 2, PROCESS_MAPPED_BYTES / PAGE);
}
