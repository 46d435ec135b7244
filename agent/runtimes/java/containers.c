#include "agent/runtimes/java/containers.h"

#include <sys/param.h>

#include "agent/core/room.h"
#include "agent/runtimes/java/classes.h"
#include "agent/runtimes/java/threads.h"

enum {
    BLOCK_SLOTS = 1024, /* a hash table is scanned in blocks */
    BLOCKS_PER_WINNER = 2,
    MAX_BUCKET_NODES = 64,
    MAX_SCOPES = 16,     /* that one thread has open */
    MAX_GENERATIONS = 8, /* of threads that were forked in one another's scopes */
};

/* ---- The JDK's classes ---- */

enum class {
    CONTAINERS,
    ROOT,
    COUNTING_ROOT,
    PER_TASK,
    SHARED,
    SCOPE,
    FLOCK_SCOPE,
    FLOCK,
    THREAD,
    VIRTUAL_THREAD,
    CONTINUATION,
    REFERENCE,
    SET,
    MAP,
    NODE,
    TREE,
    CLASSES
};

static const char *const class_names[CLASSES] = {
    [CONTAINERS] = "jdk/internal/vm/ThreadContainers",
    [ROOT] = "jdk/internal/vm/ThreadContainers$RootContainer$TrackingRootContainer",
    [COUNTING_ROOT] = "jdk/internal/vm/ThreadContainers$RootContainer$CountingRootContainer",
    [PER_TASK] = "java/util/concurrent/ThreadPerTaskExecutor",
    [SHARED] = "jdk/internal/vm/SharedThreadContainer",
    [SCOPE] = "jdk/internal/vm/StackableScope",
    [FLOCK_SCOPE] = "jdk/internal/misc/ThreadFlock$ThreadContainerImpl",
    [FLOCK] = "jdk/internal/misc/ThreadFlock",
    [THREAD] = "java/lang/Thread",
    [VIRTUAL_THREAD] = "java/lang/VirtualThread",
    [CONTINUATION] = "java/lang/VirtualThread$VThreadContinuation",
    [REFERENCE] = "java/lang/ref/Reference",
    [SET] = "java/util/concurrent/ConcurrentHashMap$CollectionView",
    [MAP] = "java/util/concurrent/ConcurrentHashMap",
    [NODE] = "java/util/concurrent/ConcurrentHashMap$Node",
    [TREE] = "java/util/concurrent/ConcurrentHashMap$TreeBin",
};
static uintptr_t classes[CLASSES];

enum field {
    REGISTRY,
    ROOT_CONTAINER,
    ROOT_THREADS,
    PER_TASK_THREADS,
    SHARED_THREADS,
    OUTER_SCOPE,
    SCOPE_FLOCK,
    FLOCK_THREADS,
    INNERMOST_SCOPE,
    THREAD_CONTINUATION,
    REFERENT,
    SET_MAP,
    MAP_TABLE,
    NODE_KEY,
    NODE_NEXT,
    NEXT_TABLE,
    TREE_FIRST,
    FIELDS
};

static const struct {
    enum class class;
    const char *name;
} fields[FIELDS] = {
    [REGISTRY] = {CONTAINERS, "CONTAINER_REGISTRY"},
    [ROOT_CONTAINER] = {CONTAINERS, "ROOT_CONTAINER"},
    [ROOT_THREADS] = {ROOT, "VTHREADS"},
    [PER_TASK_THREADS] = {PER_TASK, "threads"},
    [SHARED_THREADS] = {SHARED, "virtualThreads"},
    [OUTER_SCOPE] = {SCOPE, "previous"},
    [SCOPE_FLOCK] = {FLOCK_SCOPE, "flock"},
    [FLOCK_THREADS] = {FLOCK, "threads"},
    [INNERMOST_SCOPE] = {THREAD, "headStackableScopes"},
    [THREAD_CONTINUATION] = {VIRTUAL_THREAD, "cont"},
    [REFERENT] = {REFERENCE, "referent"},
    [SET_MAP] = {SET, "map"},
    [MAP_TABLE] = {MAP, "table"},
    [NODE_KEY] = {NODE, "key"},
    [NODE_NEXT] = {NODE, "next"},
    [NEXT_TABLE] = {MAP, "nextTable"},
    [TREE_FIRST] = {TREE, "first"},
};
static uint32_t offsets[FIELDS];

static struct java_class_watch watch = {.count = CLASSES, .names = class_names, .classes = classes};

bool java_has_virtual_threads(uintptr_t boot_class) {
    if (java_layout.class_loader == ABSENT)
        return true; /* for all we know */
    watch.loader = word_at(boot_class + java_layout.class_loader);
    java_classes_catch_up(&watch);
    return classes[CONTINUATION];
}

/* ---- Objects ---- */

struct draw {
    struct prober prober;
    size_t blocks_left;
    struct lottery sets, buckets, continuations;
};
LARGE_TABLE(struct draw, draw, 1);

static bool is_a(uintptr_t object, enum class class) {
    return classes[class] && java_class_of(&draw->prober, object) == classes[class];
}

/* A class is whole once it has an instance, so a field is looked for no sooner. */
static uintptr_t get(uintptr_t object, enum field field) {
    uintptr_t class = classes[fields[field].class];
    if (object && class && !offsets[field]) {
        offsets[field] = java_field_offset(class, fields[field].name);
        if (!offsets[field])
            agent_report(
                "wall and threads lack waiting virtual threads, because this JDK lists them in an unknown way");
    }
    return java_follow(&draw->prober, object, offsets[field]);
}

static uintptr_t get_static(enum field field) {
    uintptr_t class = classes[fields[field].class];
    return class ? get(java_follow_handle(&draw->prober, class + java_layout.class_mirror), field) : 0;
}

/* ---- Sets. A bucket is known by its slot, so that only the winners' nodes are read. ---- */

static void enter_block(const struct java_array *table, size_t first, uint64_t weight) {
    size_t end = MIN(first + BLOCK_SLOTS, table->length);
    uintptr_t slots = table->object + table->first;
    if (first >= end || !memory_readable(&draw->prober, slots + first * table->step, (end - first) * table->step))
        return;
    for (size_t index = first; index < end; index++)
        if (!java_element_is_null(table, index))
            lottery_enter(&draw->buckets, slots + index * table->step, weight);
}

/* Of a table that is too large, one block in every few stands for them all. A table never shrinks. */
static void enter_buckets(uintptr_t array, uint64_t weight) {
    struct java_array table = java_array_at(&draw->prober, array);
    size_t blocks = howmany((size_t)table.length, BLOCK_SLOTS), stride = 1;
    while (stride < blocks && blocks / stride > draw->blocks_left / 2)
        stride *= 2;
    if (blocks > 1)
        draw->blocks_left -= MIN(blocks / stride, draw->blocks_left);
    for (size_t block = 0; block < blocks; block += stride)
        enter_block(&table, (block + lottery_roll(&draw->buckets, stride)) * BLOCK_SLOTS, weight * stride);
}

typedef void member_visitor(uintptr_t member, uint64_t weight);

/* A bucket that has moved to the next table leaves a node with no key. */
static void visit_bucket(struct winner bucket, member_visitor *visit) {
    uintptr_t node = java_follow_slot(&draw->prober, bucket.item);
    if (is_a(node, TREE))
        node = get(node, TREE_FIRST);
    for (unsigned count = 0; node && count < MAX_BUCKET_NODES; count++, node = get(node, NODE_NEXT))
        visit(get(node, NODE_KEY), bucket.weight);
}

static void enter_set(uintptr_t set, uint64_t weight) {
    if (set)
        lottery_enter(&draw->sets, set, weight);
}

/* Visits about `most` members of the sets that have been entered. The visitor may enter the next ones. */
static void draw_from_sets(unsigned most, member_visitor *visit) {
    lottery_begin(&draw->buckets, most, lottery_roll(&draw->sets, UINT64_MAX));
    for (const struct winner *set = draw->sets.winners; set < draw->sets.winners + draw->sets.count; set++) {
        uintptr_t map = get(set->item, SET_MAP);
        enter_buckets(get(map, MAP_TABLE), set->weight);
        enter_buckets(get(map, NEXT_TABLE), set->weight); /* while it grows */
    }
    lottery_begin(&draw->sets, LOTTERY_MAX_WINNERS, lottery_roll(&draw->buckets, UINT64_MAX));
    for (unsigned i = 0; i < draw->buckets.count; i++)
        visit_bucket(draw->buckets.winners[i], visit);
}

/* ---- Containers ---- */

static void visit_registered(uintptr_t reference, uint64_t weight) {
    uintptr_t container = get(reference, REFERENT);
    if (is_a(container, PER_TASK))
        enter_set(get(container, PER_TASK_THREADS), weight);
    else if (is_a(container, SHARED))
        enter_set(get(container, SHARED_THREADS), weight);
}

static void enter_root(void) {
    if (is_a(get_static(ROOT_CONTAINER), COUNTING_ROOT))
        agent_report("wall and threads lack waiting virtual threads that no executor started, because of "
                     "-Djdk.trackAllThreads=false; take that option out");
    enter_set(get_static(ROOT_THREADS), 1);
}

static void enter_scopes(uintptr_t thread, uint64_t weight) {
    uintptr_t scope = classes[FLOCK_SCOPE] ? get(thread, INNERMOST_SCOPE) : 0;
    for (unsigned count = 0; scope && count < MAX_SCOPES; count++, scope = get(scope, OUTER_SCOPE))
        if (is_a(scope, FLOCK_SCOPE))
            enter_set(get(get(scope, SCOPE_FLOCK), FLOCK_THREADS), weight);
}

static void enter_scopes_of_platform_threads(void) {
    for (unsigned index = 0; classes[FLOCK_SCOPE] && index < threads_ever(); index++) {
        /* It is not held, or a fault here would keep it from ending. Its block lasts, and the rest is checked. */
        struct thread *thread = thread_at(index);
        uintptr_t record = thread->state == THREAD_LIVE ? java_thread_of(&draw->prober, thread) : 0;
        if (record)
            enter_scopes(java_follow_handle(&draw->prober, record + java_layout.thread_object), 1);
    }
}

static void visit_thread(uintptr_t thread, uint64_t weight) {
    if (!is_a(thread, VIRTUAL_THREAD))
        return;
    lottery_enter(&draw->continuations, get(thread, THREAD_CONTINUATION), weight);
    enter_scopes(thread, weight);
}

const struct lottery *java_draw_virtual_threads(unsigned most, uint64_t seed) {
    java_classes_catch_up(&watch);
    draw->prober = (struct prober){0};
    draw->blocks_left = (size_t)most * BLOCKS_PER_WINNER;
    lottery_begin(&draw->continuations, most, seed);
    lottery_begin(&draw->sets, LOTTERY_MAX_WINNERS, scramble(seed));
    enter_set(get_static(REGISTRY), 1);
    draw_from_sets(LOTTERY_MAX_WINNERS, visit_registered);
    enter_root();
    enter_scopes_of_platform_threads();
    for (unsigned generation = 0; draw->sets.count && generation < MAX_GENERATIONS; generation++)
        draw_from_sets(most, visit_thread);
    return &draw->continuations;
}

bool java_is_continuation(struct prober *prober, uintptr_t object) {
    return java_class_of(prober, object) == classes[CONTINUATION];
}
