#include "agent/runtimes/python/objects.h"

#include <string.h>

#include "agent/core/link.h"
#include "agent/runtimes/python/fingerprint.h"
#include "agent/runtimes/python/pools.h"
#include "agent/samplers/heap/heap.h"

/* PyObjectArenaAllocator, which has not changed since 3.5. */
struct arena_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void (*free)(void *context, void *address, size_t size);
};

enum { SMALLEST_ARENA = 256 * 1024 };

static struct allocator_api api;
static const char *(*allocator_name)(void);

static struct allocator next[DOMAIN_OBJECTS + 1];
static struct arena_allocator next_arenas;

/* ---- Hooks for any allocator ---- */

__attribute__((noinline)) static void checked_free(void *context, void *address, const struct allocator *allocator) {
    heap_forget(address);
    allocator->free(context, address);
}

#define DEFINE_GENERAL_HOOKS(name, domain)                                                                             \
    __attribute__((noinline, cold)) static void *name##_sampled_malloc(void *context, size_t size) {                   \
        return HEAP_SAMPLED(size, next[domain].malloc(context, size));                                                 \
    }                                                                                                                  \
    static void *name##_malloc(void *context, size_t size) {                                                           \
        return heap_is_due(size) ? name##_sampled_malloc(context, size)                                                \
                                 : HEAP_MUTED(next[domain].malloc(context, size));                                     \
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
    const char *name = allocator_name && reaches_our_malloc() ? allocator_name() : NULL;
    if (name && strcmp(name, "malloc") == 0) /* the hooks on libc see everything */
        return;
    if (name && strcmp(name, "pymalloc") == 0) {
        python_pools_watch(&api);
    } else {
        wrap(DOMAIN_MEMORY, (struct allocator){NULL, memory_malloc, memory_calloc, memory_realloc, memory_free});
        wrap(DOMAIN_OBJECTS, (struct allocator){NULL, objects_malloc, objects_calloc, objects_realloc, objects_free});
    }
}

/* By the first arena, PYTHONMALLOC and -X dev have had their say. An arena counts through the objects in it. */
static void *allocate_arena(void *context, size_t size) {
    uint64_t countdown = heap_mute();
    wrap_allocators();
    if (size >= SMALLEST_ARENA) /* the stack of frames comes from here too */
        python_pools_grew();
    void *arena = next_arenas.allocate(context, size);
    heap_unmute(countdown);
    return arena;
}

static void free_arena(void *context, void *address, size_t size) {
    next_arenas.free(context, address, size);
    python_fingerprint_forget_pages();
}

void python_watch_objects(void) {
    void (*get_arenas)(struct arena_allocator *) = link_find("PyObject_GetArenaAllocator");
    void (*set_arenas)(const struct arena_allocator *) = link_find("PyObject_SetArenaAllocator");
    int (*is_initialized)(void) = link_find("Py_IsInitialized");
    api.get = link_find("PyMem_GetAllocator");
    api.set = link_find("PyMem_SetAllocator");
    allocator_name = link_find("_PyMem_GetCurrentAllocatorName");
    if (!get_arenas || !set_arenas || !is_initialized || !api.get || !api.set) {
        agent_report("`heap` and `alloc` lack Python's small objects, because the interpreter hides its allocator; "
                     "use a standard build");
        return;
    }
    get_arenas(&next_arenas);
    set_arenas(&(struct arena_allocator){next_arenas.context, allocate_arena, free_arena});
    if (is_initialized())
        wrap_allocators();
}
