/* Plugs HotSpot into the agent. No thread of ours ever joins the VM: JVMTI is opened, and its events arrive, on the
 * app's own threads, and everything else is read from memory. */
#include "agent/arch/java_frames.h"
#include "agent/core/link.h"
#include "agent/core/runtime.h"
#include "agent/core/sampler.h"
#include "agent/hooks/hook.h"
#include "agent/runtimes/java/code.h"
#include "agent/runtimes/java/containers.h"
#include "agent/runtimes/java/contention.h"
#include "agent/runtimes/java/frozen.h"
#include "agent/runtimes/java/objects.h"
#include "agent/runtimes/java/stubs.h"
#include "agent/runtimes/java/threads.h"
#include "agent/runtimes/java/unmounted.h"
#include "agent/runtimes/java/walk.h"
#include "agent/samplers/heap/heap.h"

static bool is_understood;

static bool needs_jvmti(void) {
    return agent_control->wanted & (PROFILE_MEMORY_TYPES | PROFILE_BIT(PROFILE_CONTENTION));
}

static bool detect(void) {
    const void *vm_code = link_find("JNI_CreateJavaVM");
    if (!vm_code)
        return false;
    is_understood = JAVA_FRAMES_KNOWN && java_layout_learn();
    if (!is_understood) {
        agent_report("this JVM has native frames alone, because it is not HotSpot 8 to 25 on x86-64");
        return true;
    }
    heap_ignore_mappings_from(vm_code); /* or the Java heap would count twice */
    /* Without it the compilers say what was inlined only at safepoints. The app's own options are read later. */
    bool *describes_all_code = java_flag("DebugNonSafepoints");
    if (describes_all_code && agent_control->wanted & (PROFILE_BIT(PROFILE_CPU) | PROFILE_BIT(PROFILE_WALL)))
        *describes_all_code = true;
    if (agent_control->wanted & PROFILE_BIT(PROFILE_CONTENTION))
        java_watch_parking(vm_code);
    return true;
}

static void add_native_memory_root(struct java_reader *reader, struct stack *stack) {
    if (stack->depth > STACK_MAX_DEPTH - 2) {
        stack->depth = STACK_MAX_DEPTH - 2;
        stack->frames[stack->depth++] = frame_marker(MARKER_TRUNCATED);
    }
    stack->frames[stack->depth++] = JAVA_LABEL(reader, "native memory");
}

static bool compose(struct stack *stack, const struct sample *sample) {
    if (!is_understood)
        return false;
    struct java_reader reader = java_reader_for(sample->segment);
    bool in_java = java_code_ready() && java_walk_sample(&reader, stack, sample);
    if (sample->type != RECORD_ALLOC)
        return in_java;
    if (!in_java) {
        stack_add_native(stack, sample->segment, 0, stack->native.depth);
        if (!stack->native.complete)
            stack_add(stack, frame_marker(MARKER_TRUNCATED));
    }
    add_native_memory_root(&reader, stack);
    return true;
}

static uint64_t fingerprint(void) {
    return is_understood ? java_fingerprint_of_caller() : 0;
}

/* Nothing tells us of the first virtual thread, so this polls. Returns the nanoseconds until it is due again. */
static int64_t await_virtual_threads(void) {
    enum { POLL_NS = 1000 * 1000 * 1000, POLL_IN_WINDOW_NS = 50 * 1000 * 1000 };
    static bool has_seen_one;
    if (has_seen_one || java_layout.version < JAVA_FIRST_WITH_VIRTUAL_THREADS)
        return LOOK_NEVER;
    uintptr_t boot_class = java_continuation_class();
    has_seen_one = boot_class && java_code_ready() && java_has_virtual_threads(boot_class);
    if (!has_seen_one)
        return agent_open_types() & PROFILE_THREAD_STATE_TYPES ? POLL_IN_WINDOW_NS : POLL_NS;
    if (agent_wants(PROFILE_THREAD_STATE_TYPES))
        java_follow_unmounted();
    if (needs_jvmti())
        agent_report("virtual threads cost more to start and to switch, because heap, alloc and contention need JVMTI; "
                     "if the app does little else, profile only cpu, wall and threads");
    return LOOK_NEVER;
}

static int64_t tend(void) {
    if (!is_understood)
        return LOOK_NEVER;
    int64_t until_sweep = agent_control->wanted & PROFILE_BIT(PROFILE_HEAP) ? java_objects_sweep() : LOOK_NEVER;
    return look_sooner(until_sweep, await_virtual_threads());
}

static const struct runtime java = {
    .id = RUNTIME_JAVA,
    .calls_back = true,
    .detect = detect,
    .compose = compose,
    .fingerprint = fingerprint,
    .tend = tend,
};
REGISTER_RUNTIME(java);

/* False if it is too early. */
static bool subscribe(jni_env *env) {
    if (!needs_jvmti())
        return true;
    java_vm *vm = jni_vm(env);
    jvmti_env *jvmti = vm ? jvmti_open(vm) : NULL;
    if (!jvmti)
        return false;
    struct jvmti_callbacks callbacks = {0};
    if (agent_control->wanted & PROFILE_MEMORY_TYPES)
        java_objects_start(jvmti, &callbacks);
    if (agent_control->wanted & PROFILE_BIT(PROFILE_CONTENTION))
        java_watch_monitors(jvmti, &callbacks);
    bool done = jvmti_set_callbacks(jvmti, &callbacks);
    for (enum jvmti_event event = EVENT_FIRST; event < EVENT_END && done; event++)
        if (callbacks.of[event - EVENT_FIRST])
            done = jvmti_enable(jvmti, event);
    if (!done)
        agent_report("heap, alloc and contention lack Java objects and monitors, because this JVM refused its events");
    return true;
}

static void meet_vm(jni_env *env, java_class_finder *find_class) {
    enum meeting { NOT_YET, TRYING, MET };
    static _Atomic enum meeting state;
    static bool knows_threads;
    enum meeting not_yet = NOT_YET;
    if (state != NOT_YET || !atomic_compare_exchange_strong(&state, &not_yet, TRYING))
        return;
    if (runtime_now != &java)
        agent_report("this JVM has native frames alone, because it was loaded late, or into another runtime");
    if (is_understood && !knows_threads) {
        java_threads_learn(env);
        java_stubs_learn();
        java_frozen_learn(env, find_class);
    }
    knows_threads = true;
    bool is_too_early = is_understood && !subscribe(env);
    state = is_too_early ? NOT_YET : MET;
}

/* The launcher calls this as soon as the VM has started, and class loaders do for every class: on a Java thread, in
 * native code, with no lock of the VM's held. It is the way in that needs no option, and so prints no banner. */
HOOK(void *, JVM_FindClassFromBootLoader, jni_env *env, const char *name) {
    if (agent_is_on() && env)
        meet_vm(env, NEXT(JVM_FindClassFromBootLoader));
    return NEXT(JVM_FindClassFromBootLoader)(env, name);
}
