/* heap.h: `heap` and `alloc`. Samples allocations, one for every 512 KiB or more (period.h), and keeps the sampled ones
 * until they are freed. Each thread counts the bytes that it allocates down from a random distance (poisson.h).
 *
 *   malloc:  heap_is_due? --yes--> heap_sample --> thinning.h --> the ring, in an `alloc` window
 *                                                            '--> heap_keep (live.h)
 *   free:    heap_may_hold? (filter.h) --yes-----> heap_forget (live.h)
 *
 * Nearly every call ends at the question, which is inline. */
#pragma once

#include "agent/arch/shortcuts.h"
#include "agent/core/capture.h"
#include "agent/core/thread.h"
#include "agent/samplers/heap/filter.h"
#include "agent/samplers/heap/live.h"

#pragma GCC visibility push(hidden)

extern __thread uint64_t heap_countdown; /* bytes to the next sample */

/* True if the allocation is to be sampled. */
static inline bool heap_is_due(size_t size) {
    return UNLIKELY(subtract_wraps(&heap_countdown, size));
}

/* Starts the calling thread's countdown again. */
void heap_draw_countdown(struct thread *thread);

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
/* The same, where heap_is_due was given `size << doublings`. */
void heap_sample_scaled(const void *address, size_t size, unsigned doublings, struct registers caller);
/* The same, with the stack from the calling function up. */
void heap_sample_here(const void *address, size_t size);

#define HEAP_MUTED(call)                                                                                               \
    ({                                                                                                                 \
        uint64_t countdown_ = heap_mute();                                                                             \
        void *result_ = (call);                                                                                        \
        heap_unmute(countdown_);                                                                                       \
        result_;                                                                                                       \
    })

/* The whole of a function that a hook jumps to after heap_is_due. The stack starts at that function's caller. */
#define HEAP_SAMPLED(size, call)                                                                                       \
    ({                                                                                                                 \
        heap_mute(); /* until heap_sample starts the next countdown */                                                 \
        void *sampled_ = (call);                                                                                       \
        heap_sample(sampled_, size, REGISTERS_OF_CALLER());                                                            \
        sampled_;                                                                                                      \
    })

/* Counts an allocating call. Whatever it takes from malloc or mmap is not counted a second time. */
#define HEAP_COUNTED(size, call)                                                                                       \
    ({                                                                                                                 \
        bool due_ = heap_is_due(size);                                                                                 \
        void *address_ = HEAP_MUTED(call);                                                                             \
        if (due_)                                                                                                      \
            heap_sample_here(address_, size);                                                                          \
        address_;                                                                                                      \
    })

/* The same for a call that moves a block. Meanwhile its sample has a key on our stack: another thread may be given the
 * old address at once, and yet the block stays if the call fails. */
#define HEAP_MOVED(old, size, call)                                                                                    \
    ({                                                                                                                 \
        char key_ = 0;                                                                                                 \
        bool was_sampled_ = heap_may_hold(old) && heap_change_key(old, &key_);                                         \
        void *moved_ = HEAP_COUNTED(size, call);                                                                       \
        if (was_sampled_ && (moved_ || !(size)))                                                                       \
            heap_forget(&key_);                                                                                        \
        else if (was_sampled_)                                                                                         \
            heap_change_key(&key_, old);                                                                               \
        moved_;                                                                                                        \
    })

/* For a runtime that samples by itself. The first step fills in all but the stack, or says to leave the sample out
 * (thinning.h). `key` is any address that is unique until heap_forget; NULL counts the sample in `alloc` alone. */
bool heap_weigh(struct weighed_stack *sample, struct registers caller, size_t size, uint64_t bytes);
void heap_record(const void *key, const struct weighed_stack *sample);

/* heap_sample for an anonymous mapping. A reservation is not in `alloc`. heap_forget_mappings ends it. */
void heap_sample_mapping(const void *address, size_t size, enum mapping_kind kind, struct registers caller);
/* Leaves out what the object that holds `code` maps, because its allocations are counted another way. */
void heap_ignore_mappings_from(const void *code);
/* The same, but for its buffers. */
void heap_ignore_reservations_from(const void *code);
bool heap_ignores_mapping(const void *code, enum mapping_kind kind);

#pragma GCC visibility pop
