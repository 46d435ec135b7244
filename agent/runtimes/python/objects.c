#include "agent/runtimes/python/objects.h"

#include <string.h>

#include "agent/core/link.h"
#include "agent/runtimes/python/interpreter.h"
#include "agent/samplers/heap/heap.h"

enum domain { DOMAIN_RAW, DOMAIN_MEMORY, DOMAIN_OBJECTS };
enum { PYMALLOC_LARGEST = 512 }; /* it passes anything larger to malloc */

/* PyMemAllocatorEx and PyObjectArenaAllocator, which have not changed since 3.5. */
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *address, size_t size);
    void (*free)(void *context, void *address);
};

struct arena_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void (*free)(void *context, void *address, size_t size);
};

static struct {
    void (*get)(enum domain, struct allocator *), (*set)(enum domain, const struct allocator *);
    const char *(*name)(void);
} api;

static struct allocator next[DOMAIN_OBJECTS + 1];
static struct arena_allocator next_arenas;

/* ---- Hooks for any allocator ---- */

__attribute__((noinline)) static void checked_free(void *context, void *address, const struct allocator *allocator) {
    heap_forget(address);
    allocator->free(context, address);
}

#define DEFINE_GENERAL_HOOKS(name, domain)                                                                             \
    static void *name##_malloc(void *context, size_t size) {                                                           \
        return HEAP_COUNTED(size, next[domain].malloc(context, size));                                                 \
    }                                                                                                                  \
    static void *name##_calloc(void *context, size_t count, size_t size) {                                             \
        return HEAP_COUNTED(count * size, next[domain].calloc(context, count, size));                                  \
    }                                                                                                                  \
    static void *name##_realloc(void *context, void *address, size_t size) {                                           \
        return HEAP_MOVED(address, size, next[domain].realloc(context, address, size));                                \
    }                                                                                                                  \
    static void name##_free(void *context, void *address) {                                                            \
        if (heap_may_hold(address))                                                                                    \
            checked_free(context, address, &next[domain]);                                                             \
        else                                                                                                           \
            next[domain].free(context, address);                                                                       \
    }
DEFINE_GENERAL_HOOKS(memory, DOMAIN_MEMORY)
DEFINE_GENERAL_HOOKS(objects, DOMAIN_OBJECTS)

/* ---- Cheaper hooks for pymalloc, which serves both domains ----
 * A sampled object is made just large enough to come from malloc. The hook on libc's free then sees its end, so
 * Python's free needs no hook. That wastes at most 512 bytes for every 512 KiB. */

static struct allocator pymalloc;

static size_t beyond_pools(size_t size) {
    return size > PYMALLOC_LARGEST ? size : PYMALLOC_LARGEST + 1;
}

__attribute__((noinline, cold)) static void *sampled_malloc(void *context, size_t size) {
    if (size > PYMALLOC_LARGEST) { /* malloc's hook gives it its chance; the countdown has no memory, so this is fair */
        heap_draw_countdown(thread_self);
        return pymalloc.malloc(context, size);
    }
    heap_mute();
    void *address = pymalloc.malloc(context, beyond_pools(size));
    heap_sample(address, size, REGISTERS_OF_CALLER());
    return address;
}

static void *pooled_malloc(void *context, size_t size) {
    return heap_is_due(size) ? sampled_malloc(context, size) : pymalloc.malloc(context, size);
}

/* While one GIL guards every allocation, the threads can share a countdown, which saves finding their own. */
static uint64_t shared_countdown;

__attribute__((noinline, cold)) static void *sampled_under_one_gil(void *context, size_t size) {
    shared_countdown = heap_next_distance(thread_self);
    return sampled_malloc(context, size);
}

static void *pooled_malloc_under_one_gil(void *context, size_t size) {
    return heap_counts_down(&shared_countdown, size) ? sampled_under_one_gil(context, size)
                                                     : pymalloc.malloc(context, size);
}

/* By the clock, as the thread's random numbers are still the parent's. */
void python_objects_forked(void) {
    shared_countdown = heap_next_distance(NULL);
}

static void *pooled_calloc(void *context, size_t count, size_t size) {
    size *= count; /* the caller has checked for overflow */
    bool will_be_due = size > heap_countdown;
    return HEAP_COUNTED(size, pymalloc.calloc(context, 1, will_be_due ? beyond_pools(size) : size));
}

static void *pooled_realloc(void *context, void *address, size_t size) {
    bool will_be_due = size > heap_countdown;
    return HEAP_COUNTED(size, pymalloc.realloc(context, address, will_be_due ? beyond_pools(size) : size));
}

/* ---- Putting them in ---- */

static void wrap(enum domain domain, struct allocator hooks) {
    api.get(domain, &next[domain]);
    hooks.context = next[domain].context;
    api.set(domain, &hooks);
}

/* Not so if the program has its own malloc, or loaded Python with RTLD_DEEPBIND. */
static bool reaches_our_malloc(void) {
    struct allocator raw;
    api.get(DOMAIN_RAW, &raw);
    uint64_t countdown = heap_mute();
    raw.free(raw.context, raw.malloc(raw.context, 1));
    bool reached = heap_countdown != UINT64_MAX;
    heap_unmute(countdown);
    return reached;
}

/* Only once: another tool may since have wrapped our hooks, and wrapping that in turn would make a ring. */
static void wrap_allocators(void) {
    static atomic_flag wrapped;
    if (atomic_flag_test_and_set(&wrapped))
        return;
    const char *name = api.name && reaches_our_malloc() ? api.name() : NULL;
    if (name && strcmp(name, "malloc") == 0) /* the hooks on libc see everything */
        return;
    if (name && strcmp(name, "pymalloc") == 0) {
        api.get(DOMAIN_OBJECTS, &pymalloc);
        shared_countdown = heap_next_distance(thread_self);
        struct allocator hooks = {NULL, pooled_malloc_under_one_gil, pooled_calloc, pooled_realloc, pymalloc.free};
        wrap(DOMAIN_MEMORY, hooks);
        wrap(DOMAIN_OBJECTS, hooks);
    } else {
        wrap(DOMAIN_MEMORY, (struct allocator){NULL, memory_malloc, memory_calloc, memory_realloc, memory_free});
        wrap(DOMAIN_OBJECTS, (struct allocator){NULL, objects_malloc, objects_calloc, objects_realloc, objects_free});
    }
}

/* Hooks that another tool has wrapped stay; tracemalloc, for one, lets a single thread through at a time. */
static void stop_sharing_countdown(void) {
    for (enum domain domain = DOMAIN_MEMORY; domain <= DOMAIN_OBJECTS; domain++) {
        struct allocator hooks;
        api.get(domain, &hooks);
        if (hooks.malloc == pooled_malloc_under_one_gil) {
            hooks.malloc = pooled_malloc;
            api.set(domain, &hooks);
        }
    }
}

/* By the first arena, PYTHONMALLOC and -X dev have had their say. An interpreter with its own GIL starts with an arena
 * too. An arena counts through the objects in it. */
static void *allocate_arena(void *context, size_t size) {
    uint64_t countdown = heap_mute();
    wrap_allocators();
    if (python_may_have_several_gils())
        stop_sharing_countdown();
    void *arena = next_arenas.allocate(context, size);
    heap_unmute(countdown);
    return arena;
}

void python_watch_objects(void) {
    void (*get_arenas)(struct arena_allocator *) = link_find("PyObject_GetArenaAllocator");
    void (*set_arenas)(const struct arena_allocator *) = link_find("PyObject_SetArenaAllocator");
    int (*is_initialized)(void) = link_find("Py_IsInitialized");
    api.get = link_find("PyMem_GetAllocator");
    api.set = link_find("PyMem_SetAllocator");
    api.name = link_find("_PyMem_GetCurrentAllocatorName");
    if (!get_arenas || !set_arenas || !is_initialized || !api.get || !api.set) {
        agent_report("`heap` and `alloc` lack Python's small objects, because the interpreter hides its allocator; "
                     "use a standard build");
        return;
    }
    get_arenas(&next_arenas);
    set_arenas(&(struct arena_allocator){next_arenas.context, allocate_arena, next_arenas.free});
    if (is_initialized())
        wrap_allocators();
}
