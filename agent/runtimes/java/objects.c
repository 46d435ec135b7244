/* Each sample has a weak reference. Most objects die young, and would drown a leak, so a stack whose objects have been
 * doing that gets into the live heap only with those that survive a collection. */
#include "agent/runtimes/java/objects.h"

#include "agent/core/link.h"
#include "agent/core/lock.h"
#include "agent/runtimes/java/interval.h"
#include "agent/runtimes/java/walk.h"
#include "agent/samplers/heap/heap.h"

enum {
    MAX_SAMPLES = 1 << 16,
    SITES = 1 << 14,
    SURVIVORS_TO_TRUST = 3,
    PAUSES_IN_CONCURRENT_CYCLE = 6, /* at most */
    QUIET_SWEEPS = 40,              /* after the last pause, while a concurrent collector may yet clear references */
    RELEASES_PER_SAMPLE = 4,
    SWEEP_PERIOD_NS = 250 * 1000 * 1000,
    REST_PER_WORK = 400,
};

struct object {
    struct object *next;
    void *weak;
    uint64_t bytes;
    uint32_t objects, depth;
    struct birth birth; /* kept from the live heap, which hears of its death too late, or never */
    uint32_t pauses_at_birth, generation;
    uint16_t site;
    uint64_t *held_back; /* its frames, while it is not in the live heap */
};

/* The next allocator's, so that they are not sampled. */
static void *(*allocate)(size_t);
static void (*release)(void *);

/* Lists run from the newest to the oldest. Only a Java thread may delete a reference, so the dead wait for one. */
static struct object *_Atomic born, *young, *old, *dead;
static struct lock dead_lock;
static _Atomic uint32_t sample_count, pauses, pauses_to_judge;
/* For each stack, by its hash: how many more of its objects must survive before new ones count at once. */
static _Atomic uint8_t survivors_needed[SITES];
enum sweeper { IDLE, SWEEPING, OFF };
static _Atomic enum sweeper state = OFF;

/* A reference is the tagged address of a slot, which stays until it is deleted. ZGC's null has colour bits. */
static bool is_collected(const struct object *object) {
    return word_at((uintptr_t)object->weak & -sizeof(uintptr_t)) <= UINT16_MAX;
}

static void release_some(jni_env *env) {
    if (!lock_take(&dead_lock))
        return;
    struct object *taken[RELEASES_PER_SAMPLE];
    unsigned count = 0;
    for (; dead && count < RELEASES_PER_SAMPLE; dead = dead->next)
        taken[count++] = dead;
    lock_release(&dead_lock);
    while (count--) {
        jni_delete_weak(env, taken[count]->weak);
        release(taken[count]);
        sample_count--;
    }
}

static void keep(struct object *key, const struct object *facts, const uint64_t *frames) {
    heap_keep(key, &(struct weighed_stack){
                       .bytes = facts->bytes, .objects = facts->objects, .depth = facts->depth, .frames = frames});
}

static uint16_t site_of(const struct stack *stack) {
    return java_mix(heap_checksum(stack->frames, stack->depth, 0), 0) % SITES;
}

static void follow(jni_env *env, void *reference, struct object facts, const struct stack *stack) {
    if (sample_count >= MAX_SAMPLES) {
        agent_report("the heap profile is short of the truth: more than 65536 sampled Java objects were live at once");
        return;
    }
    struct object *object = allocate(sizeof *object);
    facts.weak = object ? jni_new_weak(env, reference) : NULL;
    if (!facts.weak) {
        jni_clear_exception(env);
        release(object);
        return;
    }
    facts.site = site_of(stack);
    facts.pauses_at_birth = pauses;
    facts.held_back = survivors_needed[facts.site] ? allocate(stack->depth * sizeof *stack->frames) : NULL;
    if (facts.held_back)
        memcpy(facts.held_back, stack->frames, stack->depth * sizeof *stack->frames);
    else
        keep(object, &facts, stack->frames);
    *object = facts;
    sample_count++;
    for (object->next = born; !atomic_compare_exchange_weak(&born, &object->next, object);)
        continue;
}

static void on_allocation(jvmti_env *jvmti, jni_env *env, void *thread, void *reference, void *class, int64_t size) {
    (void)thread, (void)class;
    bool keeps = agent_control->allowed & PROFILE_BIT(PROFILE_HEAP) && state != OFF;
    if (size <= 0 || !(keeps || agent_open_types() & PROFILE_BIT(PROFILE_ALLOC)))
        return;
    struct weighed_stack sample;
    if (!heap_weigh(&sample, REGISTERS_OF_CALLER(), (size_t)size, java_interval_weigh(jvmti, (uint64_t)size)))
        return;
    agent_keep_in_touch();
    struct segment *segment = agent_segment();
    const struct stack *stack = segment ? java_stack_of_caller(segment, STACK_MAX_DEPTH) : NULL;
    if (!stack)
        return;
    sample.frames = stack->frames;
    sample.depth = stack->depth;
    heap_record(NULL, &sample);
    struct object facts = {.bytes = sample.bytes,
                           .objects = sample.objects,
                           .depth = sample.depth,
                           .birth = sample.birth,
                           .generation = agent_process.generation};
    if (keeps && !jni_exception_pending(env)) {
        release_some(env);
        follow(env, reference, facts, stack);
    }
    stack_done();
}

/* ---- Sweeping ---- */

static void bury(struct object *object) {
    thinning_note_death(object->birth);
    if (object->held_back)
        release(object->held_back);
    else
        heap_forget(object);
    if (lock_take(&dead_lock)) {
        object->next = dead;
        dead = object;
        lock_release(&dead_lock);
    }
}

static void promote(struct object *object) {
    if (survivors_needed[object->site])
        survivors_needed[object->site]--;
    if (object->held_back && object->generation == agent_process.generation)
        keep(object, object, object->held_back);
    release(object->held_back);
    object->held_back = NULL;
    object->next = old;
    old = object;
}

static void sweep_old(void) {
    for (struct object **link = &old; *link;) {
        struct object *object = *link;
        if (is_collected(object)) {
            *link = object->next;
            bury(object);
        } else {
            link = &object->next;
        }
    }
}

/* An object has been through a collection if a younger one was collected, or if enough pauses have gone by. */
static void sweep_young(void) {
    struct object *newest = atomic_exchange(&born, NULL), **link = &newest;
    while (*link)
        link = &(*link)->next;
    *link = young;
    young = newest;
    uint32_t pauses_now = pauses;
    bool younger_died = false;
    for (link = &young; *link;) {
        struct object *object = *link;
        if (is_collected(object)) {
            *link = object->next;
            younger_died = true;
            survivors_needed[object->site] = SURVIVORS_TO_TRUST;
            bury(object);
        } else if (younger_died || pauses_now - object->pauses_at_birth >= pauses_to_judge) {
            *link = object->next;
            promote(object);
        } else {
            link = &object->next;
        }
    }
}

static bool begin_sweep(void) {
    enum sweeper idle = IDLE;
    return atomic_compare_exchange_strong(&state, &idle, SWEEPING);
}

int64_t java_objects_sweep(void) {
    static uint32_t pauses_seen, sweeps_left;
    if (pauses != pauses_seen)
        sweeps_left = pauses_to_judge > 1 ? QUIET_SWEEPS : 1;
    pauses_seen = pauses;
    if (!sweeps_left || !begin_sweep())
        return SWEEP_PERIOD_NS;
    sweeps_left--;
    int64_t began = agent_clock(CLOCK_THREAD_CPUTIME_ID);
    sweep_old();
    sweep_young();
    int64_t rest = (agent_clock(CLOCK_THREAD_CPUTIME_ID) - began) * REST_PER_WORK;
    state = IDLE;
    return rest > SWEEP_PERIOD_NS ? rest : SWEEP_PERIOD_NS;
}

static void on_pause_end(jvmti_env *jvmti) {
    (void)jvmti;
    pauses++;
}

/* The last profile is of this moment, and no reference is looked at after it. */
static void on_death(jvmti_env *jvmti, jni_env *env) {
    (void)jvmti, (void)env;
    enum { LINGER_NS = 200 * 1000, PATIENCE = 5000 };
    _Atomic uint32_t never = 0;
    for (unsigned tries = 0; !begin_sweep(); tries++) {
        if (tries == PATIENCE || state == OFF)
            return;
        futex_wait(&never, 0, LINGER_NS);
    }
    sweep_old();
    sweep_young();
    state = OFF;
}

void java_objects_start(jvmti_env *jvmti, struct jvmti_callbacks *callbacks) {
    if (java_layout.version < 11) {
        agent_report("heap and alloc show native memory alone, because Java objects can be sampled only from Java 11");
        return;
    }
    if (!jvmti_add_capability(jvmti, CAN_SAMPLE_OBJECTS) || !jvmti_set_sampling_interval(jvmti, HEAP_PERIOD_BYTES)) {
        agent_report("heap and alloc show native memory alone, because another agent in the JVM samples its objects; "
                     "take that agent out");
        return;
    }
    callbacks->of[EVENT_SAMPLED_OBJECT_ALLOC - EVENT_FIRST] = on_allocation;
    allocate = link_find_next("malloc");
    release = link_find_next("free");
    if (!(agent_control->wanted & PROFILE_BIT(PROFILE_HEAP)) || !allocate || !release ||
        !jvmti_add_capability(jvmti, CAN_SEE_COLLECTIONS))
        return;
    pauses_to_judge =
        java_flag_is_set("UseZGC") || java_flag_is_set("UseShenandoahGC") ? PAUSES_IN_CONCURRENT_CYCLE : 1;
    state = IDLE;
    callbacks->of[EVENT_COLLECTION_FINISH - EVENT_FIRST] = on_pause_end;
    callbacks->of[EVENT_VM_DEATH - EVENT_FIRST] = on_death;
}
