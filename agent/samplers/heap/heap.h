/* heap.h: samples allocations, one for every 512 KiB on average, and keeps the sampled ones until they are freed.
 * A hook is: if (heap_is_due(size)) take the slow path; and before a free, if (heap_may_hold(address)) forget it. */
#pragma once

#include "agent/core/thread.h"
#include "agent/samplers/heap/filter.h"

#pragma GCC visibility push(hidden)

extern __thread uint64_t heap_countdown; /* bytes to the next sample */

static inline bool heap_counts_down(uint64_t *countdown, size_t size) {
#if defined(__x86_64__)
    bool is_due; /* GCC would make three instructions of this */
    __asm__("sub %2, %1" : "=@ccc"(is_due), "+m"(*countdown) : "r"(size));
    return UNLIKELY(is_due);
#else
    return UNLIKELY(__builtin_sub_overflow(*countdown, size, countdown));
#endif
}

static inline bool heap_is_due(size_t size) {
    return heap_counts_down(&heap_countdown, size);
}

/* Around a call to an allocator that may call another of our hooks, so that the bytes count once. */
static inline uint64_t heap_mute(void) {
    uint64_t countdown = heap_countdown;
    heap_countdown = UINT64_MAX;
    return countdown;
}

static inline void heap_unmute(uint64_t countdown) {
    heap_countdown = countdown;
}

/* Call after heap_is_due, with what the allocator returned, even NULL. It starts the next countdown. */
void heap_sample(const void *address, size_t size, struct registers caller);
/* The same, with the stack from the calling function up. */
void heap_sample_here(const void *address, size_t size);
void heap_forget(const void *address);

/* Counts an allocating call. Whatever it takes from malloc or mmap is not counted a second time. */
#define HEAP_COUNTED(size, call)                                                                                       \
    ({                                                                                                                 \
        bool due_ = heap_is_due(size);                                                                                 \
        uint64_t countdown_ = heap_mute();                                                                             \
        void *address_ = (call);                                                                                       \
        heap_unmute(countdown_);                                                                                       \
        if (due_)                                                                                                      \
            heap_sample_here(address_, size);                                                                          \
        address_;                                                                                                      \
    })

/* For a runtime that samples by itself. `key` is any address that is unique until heap_forget; NULL counts the
 * sample in `alloc` alone. */
void heap_record(const void *key, uint64_t bytes, uint32_t objects, const uint64_t *frames, unsigned depth);
/* The same for `heap` alone. */
void heap_keep(const void *key, uint64_t bytes, uint32_t objects, const uint64_t *frames, unsigned depth);
/* What one sampled allocation stands for, on average. */
uint64_t heap_estimate(uint64_t size);

/* The same for anonymous mappings, which can be unmapped in part. */
void heap_sample_mapping(const void *address, size_t size, struct registers caller);
/* True if part of the range was in the profile. */
bool heap_forget_mappings(const void *address, size_t size);
/* Leaves out what the object that holds `code` maps, because its allocations are counted another way. */
void heap_ignore_mappings_from(const void *code);
bool heap_ignores_mappings_from(const void *code);

/* The program is ending: what it frees from now on stays in its last profile. */
void heap_freeze(void);
uint64_t heap_next_distance(struct thread *thread);
void heap_draw_countdown(struct thread *thread);
void heap_forked(void);

#pragma GCC visibility pop
