#include "agent/samplers/wall/sites.h"

#include "agent/core/room.h"
#include "agent/core/runtime.h"

enum { SET_BITS = 4, WAYS = 8, MOST_RETURNS = 57, RETURNS_BELOW_RUNTIME = 8, WORDS_SEARCHED = 512 };
enum { WORD = sizeof(uintptr_t) };

struct site {
    uint64_t returns_hash;
    uint32_t state;
    uint16_t return_count, returns[MOST_RETURNS]; /* in words above the stack pointer */
};

/* The keys stand apart, as each wait reads all of a set's, and finds them cold. */
struct set {
    uint64_t keys[WAYS];
    struct site sites[WAYS];
};
LARGE_TABLE(struct set, sets, 1 << SET_BITS);

static struct set *set_of(uint64_t key) {
    return &sets[key >> (64 - SET_BITS)];
}

uint64_t site_key(const struct thread *thread, struct registers caller) {
    bool has_unseen_frames = runtime_now->compose && !runtime_now->whole_fingerprint;
    if (has_unseen_frames || caller.sp < thread->bounds.proven || caller.sp >= thread->bounds.top)
        return 0;
    uint64_t key = scramble((uint64_t)agent_process.generation << 8 | thread->name);
    key = scramble(scramble(key + caller.pc) + caller.sp);
    return scramble(key + (runtime_now->whole_fingerprint ? runtime_now->whole_fingerprint() : 0)) | 1;
}

__attribute__((no_sanitize("address"))) static uint64_t hash_returns(const struct site *site, uintptr_t sp) {
    uint64_t hash = 0;
    for (unsigned i = 0; i < site->return_count; i++)
        hash = (hash << 7 | hash >> 57) + scramble(((const any_word *)sp)[site->returns[i]]);
    return hash;
}

uint32_t site_recall(struct segment *segment, uint64_t key, uintptr_t sp) {
    const struct set *set = set_of(key);
    for (unsigned way = 0; way < WAYS; way++) {
        const struct site *site = &set->sites[way];
        if (set->keys[way] == key && hash_returns(site, sp) == site->returns_hash &&
            wait_stack_is_kept(&segment->header, site->state))
            return site->state;
    }
    return WAIT_NONE;
}

/* The word in the callee's frame that holds the return to `frame`; or 0. */
static uintptr_t find_return(const struct native_frame *frame) {
    uintptr_t lowest = frame[-1].sp;
    for (uintptr_t at = frame->sp - WORD, left = WORDS_SEARCHED; at >= lowest && left; at -= WORD, left--)
        if (*(const any_word *)at == frame->pc + 1)
            return at;
    return 0;
}

static bool find_returns(struct site *site, uintptr_t sp, const struct native_stack *native) {
    unsigned count = native->depth ? native->depth - 1 : 0;
    if (runtime_now->whole_fingerprint && count > RETURNS_BELOW_RUNTIME)
        count = RETURNS_BELOW_RUNTIME;
    if (count > MOST_RETURNS)
        return false;
    for (site->return_count = 0; site->return_count < count; site->return_count++) {
        const struct native_frame *frame = &native->frames[site->return_count + 1];
        bool is_on_stack = frame[-1].sp >= sp && frame->sp > frame[-1].sp && frame->sp <= thread_self->bounds.top;
        uintptr_t place = is_on_stack ? find_return(frame) : 0;
        if (!place || (place - sp) % WORD || (place - sp) / WORD > UINT16_MAX)
            return false;
        site->returns[site->return_count] = (place - sp) / WORD;
    }
    return true;
}

static unsigned way_to_take(const struct segment *segment, const struct set *set) {
    for (unsigned way = 0; way < WAYS; way++)
        if (!set->keys[way] || !wait_stack_is_kept(&segment->header, set->sites[way].state))
            return way;
    return thread_random(thread_self) % WAYS;
}

static uint32_t write_stack(struct segment_header *header, const struct stack *stack) {
    uint32_t position = header->wait.ahead_written;
    header->wait.ahead_written = position + 1 + stack->depth; /* first, so that a reader sees what is lost */
    header->wait.ahead[position % WAIT_AHEAD_WORDS] = stack->depth;
    for (unsigned i = 0; i < stack->depth; i++)
        header->wait.ahead[(position + 1 + i) % WAIT_AHEAD_WORDS] = stack->frames[i];
    return WAIT_HAS_STACK | position;
}

uint32_t site_add(struct segment *segment, uint64_t key, uintptr_t sp, const struct stack *stack) {
    struct site found = {.state = write_stack(&segment->header, stack)};
    if (!key || !find_returns(&found, sp, &stack->native))
        return found.state;
    found.returns_hash = hash_returns(&found, sp);
    struct set *set = set_of(key);
    unsigned way = way_to_take(segment, set);
    set->keys[way] = 0; /* a signal handler may wait meanwhile */
    atomic_signal_fence(memory_order_seq_cst);
    set->sites[way] = found;
    atomic_signal_fence(memory_order_seq_cst);
    set->keys[way] = key;
    return found.state;
}
