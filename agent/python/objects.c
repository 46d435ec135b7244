#include "agent/python/objects.h"

#include <string.h>

#include "agent/heap.h"
#include "agent/link.h"

enum domain { DOMAIN_MEMORY = 1, DOMAIN_OBJECTS = 2 };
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

/* ---- The hooks ---- */

__attribute__((noinline, cold)) static void *sampled_malloc(void *context, size_t size, enum domain domain) {
    heap_mute();
    void *address = next[domain].malloc(context, size);
    heap_sample(address, size, REGISTERS_OF_CALLER());
    return address;
}

__attribute__((noinline)) static void checked_free(void *context, void *address, const struct allocator *allocator) {
    heap_forget(address);
    allocator->free(context, address);
}

#define DEFINE_HOOKS(name, domain)                                                                                     \
    static void *name##_pymalloc(void *context, size_t size) {                                                         \
        if (LIKELY(size <= PYMALLOC_LARGEST) && heap_is_due(size))                                                     \
            return sampled_malloc(context, size, domain);                                                              \
        return next[domain].malloc(context, size);                                                                     \
    }                                                                                                                  \
    static void *name##_malloc(void *context, size_t size) {                                                           \
        return HEAP_COUNTED(size, next[domain].malloc(context, size));                                                 \
    }                                                                                                                  \
    static void *name##_calloc(void *context, size_t count, size_t size) {                                             \
        return HEAP_COUNTED(count * size, next[domain].calloc(context, count, size));                                  \
    }                                                                                                                  \
    static void *name##_realloc(void *context, void *address, size_t size) {                                           \
        if (heap_may_hold(address))                                                                                    \
            heap_forget(address);                                                                                      \
        return HEAP_COUNTED(size, next[domain].realloc(context, address, size));                                       \
    }                                                                                                                  \
    static void name##_free(void *context, void *address) {                                                            \
        if (heap_may_hold(address))                                                                                    \
            checked_free(context, address, &next[domain]);                                                             \
        else                                                                                                           \
            next[domain].free(context, address);                                                                       \
    }
DEFINE_HOOKS(memory, DOMAIN_MEMORY)
DEFINE_HOOKS(objects, DOMAIN_OBJECTS)

/* ---- Putting them in ---- */

static void wrap(enum domain domain, struct allocator hooks) {
    api.get(domain, &next[domain]);
    hooks.context = next[domain].context;
    api.set(domain, &hooks);
}

/* Only once: another tool may since have wrapped our hooks, and wrapping that in turn would make a ring. */
static void wrap_allocators(void) {
    static atomic_flag wrapped;
    if (atomic_flag_test_and_set(&wrapped))
        return;
    const char *name = api.name ? api.name() : NULL;
    if (name && strcmp(name, "malloc") == 0)
        return;
    bool plain = name && strcmp(name, "pymalloc") == 0;
    wrap(DOMAIN_MEMORY,
         (struct allocator){NULL, plain ? memory_pymalloc : memory_malloc, memory_calloc, memory_realloc, memory_free});
    wrap(DOMAIN_OBJECTS, (struct allocator){NULL, plain ? objects_pymalloc : objects_malloc, objects_calloc,
                                            objects_realloc, objects_free});
}

/* By the first arena, PYTHONMALLOC and -X dev have had their say. An arena counts through the objects in it. */
static void *allocate_arena(void *context, size_t size) {
    uint64_t countdown = heap_mute();
    wrap_allocators();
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
