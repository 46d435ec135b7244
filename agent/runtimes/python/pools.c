#include "agent/runtimes/python/pools.h"

#include <link.h>

#include "agent/core/link.h"
#include "agent/hooks/hook.h"
#include "agent/runtimes/python/interpreter.h"
#include "agent/runtimes/python/slices.h"
#include "agent/samplers/heap/heap.h"

enum { PYMALLOC_LARGEST = 512 }; /* it passes anything larger to malloc, whose hook counts it */
enum { DOMAINS = 2, MOST_WRAPPERS = 4 };

static struct allocator pymalloc;
static struct slices slices;
static atomic_flag is_cutting;
/* Interpreters with GILs of their own run side by side, and cannot share slices. */
static _Atomic bool has_several_gils;
/* Where the interpreter keeps the allocators of the two domains. While unknown, the hooks stay in place. */
static struct allocator *in_use[DOMAINS];

static void cut(enum cut why);

/* ---- The hooks ---- */

static inline bool is_due_whole(size_t size) {
    return size - 1 < PYMALLOC_LARGEST && heap_is_due(size);
}

/* Another tool may keep our hooks in between slices, where the weight is 0. */
static inline bool is_due_sliced(size_t size) {
    if (size - 1 >= PYMALLOC_LARGEST)
        return false;
    slices.bytes += size;
    return heap_is_due(size * slices.weight);
}

/* Its call to malloc is not the app's, and must not bring the end of the slice nearer. */
static void begin_sample(void) {
    heap_mute();
    slices.mallocs_left++;
}

static inline void *sampled(void *address, size_t size, struct registers caller) {
    heap_sample_scaled(address, size, slices.halvings, caller);
    slices.samples++;
    if (slices_are_overweight(&slices, heap_live_count()))
        cut(CUT_BY_SURVIVORS);
    return address;
}

__attribute__((noinline, cold)) static void *sampled_malloc(void *context, size_t size) {
    begin_sample();
    return sampled(pymalloc.malloc(context, PYMALLOC_LARGEST + 1), size, REGISTERS_OF_CALLER());
}

__attribute__((noinline, cold)) static void *sampled_calloc(void *context, size_t size) {
    heap_mute();
    return sampled(pymalloc.calloc(context, 1, PYMALLOC_LARGEST + 1), size, REGISTERS_OF_CALLER());
}

__attribute__((noinline, cold)) static void *sampled_realloc(void *context, void *address, size_t size) {
    begin_sample();
    return sampled(pymalloc.realloc(context, address, PYMALLOC_LARGEST + 1), size, REGISTERS_OF_CALLER()) ?: address;
}

/* calloc's caller has checked for overflow. A block of malloc's stays one however small realloc makes it, and is
 * counted there. */
#define DEFINE_HOOKS(manner)                                                                                           \
    static void *manner##_malloc(void *context, size_t size) {                                                         \
        return is_due_##manner(size) ? sampled_malloc(context, size) : pymalloc.malloc(context, size);                 \
    }                                                                                                                  \
    static void *manner##_calloc(void *context, size_t count, size_t size) {                                           \
        return is_due_##manner(count * size) ? sampled_calloc(context, count * size)                                   \
                                             : pymalloc.calloc(context, count, size);                                  \
    }                                                                                                                  \
    static void *manner##_realloc(void *context, void *address, size_t size) {                                         \
        uint64_t countdown = heap_countdown;                                                                           \
        void *moved = pymalloc.realloc(context, address, size);                                                        \
        bool is_in_pool = moved && heap_countdown == countdown;                                                        \
        return is_in_pool && is_due_##manner(size) ? sampled_realloc(context, moved, size) : moved;                    \
    }                                                                                                                  \
    static const struct allocator manner##_hooks = {NULL, manner##_malloc, manner##_calloc, manner##_realloc, NULL};
DEFINE_HOOKS(whole)
DEFINE_HOOKS(sliced)

/* ---- Putting them in and taking them out. Any mix of ours and pymalloc's works. ---- */

enum { KIND_COUNT = 3 };
static const struct allocator *const KINDS[KIND_COUNT] = {&pymalloc, &sliced_hooks, &whole_hooks};

static bool is_of_a_known_kind(const struct allocator *allocator) {
    for (size_t i = 0; i < KIND_COUNT; i++)
        if (allocator->malloc == KINDS[i]->malloc)
            return allocator->free == pymalloc.free;
    return false;
}

/* A tool that wraps an allocator, as tracemalloc does, has the one that it wrapped for its context. */
static struct allocator *innermost(struct allocator *allocator) {
    for (unsigned wrappers = 0; wrappers <= MOST_WRAPPERS; wrappers++) {
        if (is_of_a_known_kind(allocator))
            return allocator;
        allocator = allocator->context;
        if ((uintptr_t)allocator % sizeof(void *) ||
            !memory_readable(&(struct prober){0}, (uintptr_t)allocator, sizeof *allocator))
            break;
    }
    return NULL;
}

#define REPLACE(function, from, to) (void)((function) == (from) && __sync_bool_compare_and_swap(&(function), from, to))

/* Not through the interpreter's function, which may take a lock, and could undo another tool's change. */
static void switch_to(const struct allocator *to) {
    for (size_t i = 0; i < DOMAINS; i++) {
        struct allocator *allocator = innermost(in_use[i]);
        if (!allocator) {
            agent_report("`heap` and `alloc` may lack Python's small objects, because another tool has replaced their "
                         "allocator; turn that tool off");
            continue;
        }
        for (size_t kind = 0; kind < KIND_COUNT; kind++) {
            if (KINDS[kind] == to)
                continue;
            REPLACE(allocator->malloc, KINDS[kind]->malloc, to->malloc);
            REPLACE(allocator->calloc, KINDS[kind]->calloc, to->calloc);
            REPLACE(allocator->realloc, KINDS[kind]->realloc, to->realloc);
        }
    }
}

static const struct allocator *kind_wanted(void) {
    if (has_several_gils)
        return &whole_hooks;
    return slices.weight ? &sliced_hooks : &pymalloc;
}

__attribute__((noinline)) static void cut(enum cut why) {
    if (!in_use[0] || !thread_self || !agent_is_on() || atomic_flag_test_and_set(&is_cutting))
        return;
    bool was_on = slices.weight;
    if (has_several_gils)
        slices = SLICES_AT_START;
    else
        slices_cut(&slices, why,
                   &(struct slice_facts){.is_in_window = agent_open_types() & PROFILE_BIT(PROFILE_ALLOC),
                                         .live = heap_live_count(),
                                         .now = agent_clock(CLOCK_MONOTONIC_COARSE),
                                         .random = thread_random(thread_self)});
    bool is_on = slices.weight;
    if (is_on != was_on || why != CUT_BY_MALLOC) /* a tool that has ended puts back what it found */
        switch_to(kind_wanted());
    atomic_flag_clear(&is_cutting);
}

__attribute__((noinline)) static void *cut_and_malloc(size_t size) {
    cut(CUT_BY_MALLOC);
    if (slices_are_out_of_mallocs(&slices)) /* it could not cut just now */
        slices.mallocs_left = 0;
    return our_malloc(size);
}

/* For the interpreter's own calls. One instruction counts, so that a cut by the timer cannot come in between. */
static void *counted_malloc(size_t size) {
    return UNLIKELY(subtract_wraps(&slices.mallocs_left, 1)) ? cut_and_malloc(size) : our_malloc(size);
}

static void send_interpreters_mallocs_to(void *(*function)(size_t)) {
    link_redirect(&(struct link_redirect){"malloc", our_malloc, function, (void *)python.evaluator.start}, 1);
}

/* A new interpreter starts with an arena. */
void python_pools_grew(void) {
    if (in_use[0] && python_may_have_several_gils() && !atomic_exchange(&has_several_gils, true))
        send_interpreters_mallocs_to(our_malloc);
    cut(CUT_BY_ARENA);
}

void python_pools_tick(void) {
    cut(CUT_BY_TIMER);
}

/* The child's threads are yet to show that they have timers. */
void python_pools_forked(void) {
    atomic_flag_clear(&is_cutting);
    slices = SLICES_AT_START;
    if (in_use[0])
        switch_to(kind_wanted());
}

/* ---- At the start ---- */

/* The two places in the interpreter's data that now hold our hooks. */
static bool find_allocators_in_use(const struct link_object *interpreter, struct allocator *found[DOMAINS]) {
    size_t count = 0;
    const ElfW(Phdr) *parts = interpreter->program_headers;
    for (const ElfW(Phdr) *part = parts; part < parts + interpreter->header_count; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_W))
            continue;
        uintptr_t start = interpreter->bias + part->p_vaddr, last = start + part->p_filesz - sizeof(struct allocator);
        for (uintptr_t at = start & -sizeof(void *); count < DOMAINS && at <= last; at += sizeof(void *))
            if (((struct allocator *)at)->malloc == whole_malloc && ((struct allocator *)at)->calloc == whole_calloc)
                found[count++] = (struct allocator *)at;
    }
    return count == DOMAINS;
}

void python_pools_watch(const struct allocator_api *api) {
    api->get(DOMAIN_OBJECTS, &pymalloc);
    struct allocator ours = {pymalloc.context, whole_malloc, whole_calloc, whole_realloc, pymalloc.free};
    api->set(DOMAIN_MEMORY, &ours);
    api->set(DOMAIN_OBJECTS, &ours);

    struct link_object interpreter;
    struct allocator *found[DOMAINS];
    bool cannot_be_unloaded = module_table[python.module].lasting;
    bool calls_us_first = link_find("malloc") == our_malloc;
    if (!cannot_be_unloaded || !calls_us_first || !link_object_at(api->set, &interpreter) ||
        !find_allocators_in_use(&interpreter, found))
        return;
    slices = SLICES_AT_START;
    in_use[1] = found[1];
    __atomic_store_n(&in_use[0], found[0], __ATOMIC_RELEASE);
    switch_to(kind_wanted());
    send_interpreters_mallocs_to(counted_malloc);
}
