/* The hooks on malloc and its family, which pass each call on to whichever allocator comes next. */
#include <stdlib.h>

#include "agent/core/link.h"
#include "agent/core/sampler.h"
#include "agent/hooks/hook.h"
#include "agent/samplers/heap/heap.h"

/* ---- malloc and free, where each instruction counts ---- */

static void *first_malloc(size_t size);
static void first_free(void *address);
DECLARE_NEXT(malloc, first_malloc);
DECLARE_NEXT(free, first_free);
#define NEXT_MALLOC ((void *(*)(size_t))next_malloc.function)
#define NEXT_FREE ((void (*)(void *))next_free.function)

static void *first_malloc(size_t size) {
    return ((void *(*)(size_t))next_find(&next_malloc))(size);
}

static void first_free(void *address) {
    ((void (*)(void *))next_find(&next_free))(address);
}

__attribute__((noinline)) static void *sampled_malloc(size_t size) {
    return HEAP_SAMPLED(size, NEXT_MALLOC(size));
}

EXPORT(FIRST_OF_BUSIEST FOR_MEMORY void *, malloc, size_t size) {
    return heap_is_due(size) ? sampled_malloc(size) : NEXT_MALLOC(size);
}
void *our_malloc(size_t size) __attribute__((alias("malloc")));

__attribute__((noinline)) static void checked_free(void *address) {
    heap_forget(address);
    NEXT_FREE(address);
}

EXPORT(FOR_MEMORY void, free, void *address) {
    if (heap_may_hold(address))
        checked_free(address);
    else
        NEXT_FREE(address);
}

/* ---- The rest, which a libc may build on its own malloc ---- */

/* Returns its argument, which is about to be freed. */
static inline void *forgotten(void *address) {
    if (heap_may_hold(address))
        heap_forget(address);
    return address;
}

DECLARE_NEXT(calloc, NULL);
DECLARE_NEXT(realloc, NULL);

#define NEXT_CALLOC ((void *(*)(size_t, size_t))next_function(&next_calloc))
#define NEXT_REALLOC ((void *(*)(void *, size_t))next_function(&next_realloc))

static void *muted_calloc(size_t count, size_t size) {
    return HEAP_MUTED(NEXT_CALLOC(count, size));
}

static void *muted_realloc(void *address, size_t size) {
    return HEAP_MUTED(NEXT_REALLOC(address, size));
}

/* These two are busy as well, so where they are known not to call malloc, they are jumped to. */
static void *(*uncounted_calloc)(size_t, size_t) = muted_calloc;
static void *(*uncounted_realloc)(void *, size_t) = muted_realloc;

__attribute__((noinline)) static void *sampled_calloc(size_t count, size_t size) {
    return HEAP_SAMPLED(count * size, NEXT_CALLOC(count, size));
}

EXPORT(FOR_MEMORY void *, calloc, size_t count, size_t size) {
    return heap_is_due(count * size) ? sampled_calloc(count, size) : uncounted_calloc(count, size);
}

__attribute__((noinline)) static void *checked_realloc(void *address, size_t size) {
    return HEAP_MOVED(address, size, NEXT_REALLOC(address, size));
}

__attribute__((noinline)) static void *sampled_realloc(void *address, size_t size) {
    return HEAP_SAMPLED(size, NEXT_REALLOC(address, size));
}

EXPORT(FOR_MEMORY void *, realloc, void *address, size_t size) {
    if (heap_may_hold(address))
        return checked_realloc(address, size);
    return heap_is_due(size) ? sampled_realloc(address, size) : uncounted_realloc(address, size);
}

HOOK(FOR_MEMORY void *, aligned_alloc, size_t alignment, size_t size) {
    return HEAP_COUNTED(size, NEXT(aligned_alloc)(alignment, size));
}

HOOK(FOR_MEMORY void *, memalign, size_t alignment, size_t size) {
    return HEAP_COUNTED(size, NEXT(memalign)(alignment, size));
}

HOOK(FOR_MEMORY void *, valloc, size_t size) {
    return HEAP_COUNTED(size, NEXT(valloc)(size));
}

HOOK(FOR_MEMORY void *, pvalloc, size_t size) {
    return HEAP_COUNTED(size, NEXT(pvalloc)(size));
}

HOOK(FOR_MEMORY int, posix_memalign, void **address, size_t alignment, size_t size) {
    int result = 0;
    HEAP_COUNTED(size, ({
                     result = NEXT(posix_memalign)(address, alignment, size);
                     result == 0 ? *address : NULL;
                 }));
    return result;
}

/* ---- What jemalloc and tcmalloc add ----
 * Their `new` does not go through malloc, as libstdc++'s does. Exporting these names would take over a plugin's own
 * `new`, and make apps believe that jemalloc is there; so the calls are redirected, and only when it is. */

// clang-format off
#define ALLOCATING(X) \
    X(_Znwm) X(_Znam) X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t) X(_ZnwmSt11align_val_t) X(_ZnamSt11align_val_t) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t) X(_ZnamSt11align_val_tRKSt9nothrow_t) X(mallocx) X(tc_malloc)
#define FREEING(X) \
    X(_ZdlPv) X(_ZdaPv) X(_ZdlPvm) X(_ZdaPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdaPvRKSt9nothrow_t) \
    X(_ZdlPvSt11align_val_t) X(_ZdaPvSt11align_val_t) X(_ZdlPvmSt11align_val_t) X(_ZdaPvmSt11align_val_t) \
    X(dallocx) X(sdallocx) X(tc_free)
#define MOVING(X) X(rallocx) X(tc_realloc)
// clang-format on

/* `new` may throw, so nothing is muted, and the countdown starts again before the call. */
#define DEFINE_ALLOCATING(name)                                                                                        \
    static void *(*real_##name)(size_t, long, long);                                                                   \
    static void *our_##name(size_t size, long b, long c) {                                                             \
        if (!heap_is_due(size))                                                                                        \
            return real_##name(size, b, c);                                                                            \
        heap_draw_countdown(thread_self);                                                                              \
        void *address = real_##name(size, b, c);                                                                       \
        heap_sample_here(address, size);                                                                               \
        return address;                                                                                                \
    }
#define DEFINE_FREEING(name)                                                                                           \
    static void (*real_##name)(void *, long, long);                                                                    \
    static void our_##name(void *address, long b, long c) {                                                            \
        real_##name(forgotten(address), b, c);                                                                         \
    }
#define DEFINE_MOVING(name)                                                                                            \
    static void *(*real_##name)(void *, size_t, long);                                                                 \
    static void *our_##name(void *address, size_t size, long c) {                                                      \
        return HEAP_MOVED(address, size, real_##name(address, size, c));                                               \
    }
ALLOCATING(DEFINE_ALLOCATING)
FREEING(DEFINE_FREEING)
MOVING(DEFINE_MOVING)

/* NULL unless the definition that the app gets is in this object. */
static void *find_in(const struct link_object *object, const char *name) {
    void *function = link_find(name);
    return link_holds(object, function) ? function : NULL;
}

static void redirect_own_entries(const struct link_object *allocator) {
#define FIND(name) real_##name = find_in(allocator, #name);
#define REDIRECT(name) {#name, real_##name, our_##name, NULL},
#define ALL(X) ALLOCATING(X) FREEING(X) MOVING(X)
    ALL(FIND)
    const struct link_redirect redirects[] = {ALL(REDIRECT)};
    link_redirect(redirects, LENGTH_OF(redirects));
}

/* Works out which allocator the process has, and hooks its own entry points or says that it cannot be seen. */
static void start(void) {
    struct link_object allocator, self;
    if (!(agent_control->wanted & PROFILE_MEMORY_TYPES) || !link_object_at(next_malloc.function, &allocator) ||
        !link_object_at(start, &self))
        return;
    bool app_calls_our_malloc = find_in(&self, "malloc");
    if (!app_calls_our_malloc)
        agent_report("malloc is built into the executable, or preloaded ahead of podprof, so `heap` and `alloc` show "
                     "only the memory that it maps; link the allocator as a shared library to see each allocation");
    heap_ignore_mappings_from(next_malloc.function);
    bool allocator_is_libc = find_in(&allocator, "__libc_start_main");
    if (!allocator_is_libc)
        redirect_own_entries(&allocator);
    bool is_glibcs = find_in(&allocator, "gnu_get_libc_version");
    if (is_glibcs && link_holds(&allocator, next_calloc.function) && link_holds(&allocator, next_realloc.function)) {
        uncounted_calloc = next_calloc.function;
        uncounted_realloc = next_realloc.function;
    }
}

static const struct sampler allocator_hooks = {.start = start};
REGISTER_SAMPLER(allocator_hooks);
