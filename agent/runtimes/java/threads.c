#include "agent/runtimes/java/threads.h"

#include "agent/core/link.h"

enum { MAX_KEYS = 128 /* all that musl has */, MAX_THREAD_BYTES = 4096 };

/* The VM keeps each thread's record under a pthread key, for its own signal handlers. */
static void *(*_Atomic get_specific)(unsigned key);
static unsigned record_key;
static uintptr_t env_offset, env_functions;

static bool belongs_to(struct prober *prober, uintptr_t record, int tid) {
    return peek_int(prober, peek_word(prober, record + java_layout.os_thread) + java_layout.thread_id) == tid;
}

void java_threads_learn(jni_env *env) {
    void *(*get)(unsigned) = link_find_next("pthread_getspecific");
    struct prober prober = {0};
    int tid = (int)system_call(SYS_gettid);
    for (unsigned key = 0; get && key < MAX_KEYS; key++) {
        uintptr_t record = (uintptr_t)get(key);
        if ((uintptr_t)env - record < MAX_THREAD_BYTES && belongs_to(&prober, record, tid)) {
            record_key = key;
            env_offset = (uintptr_t)env - record;
            env_functions = (uintptr_t)*env;
            get_specific = get;
            if (thread_self)
                java_thread_of(&prober, thread_self);
            return;
        }
    }
}

/* The collector's threads have records too, but no JNI functions in them. */
static bool runs_java(struct prober *prober, uintptr_t record) {
    return peek_word(prober, record + env_offset) == env_functions &&
           memory_readable(prober, record + java_layout.thread_anchor, 3 * sizeof(uintptr_t));
}

uintptr_t java_thread_of(struct prober *prober, struct thread *thread) {
    if (!get_specific)
        return 0;
    void **last_seen = &thread->runtime_data[0];
    if (thread == thread_self) {
        void *record = get_specific(record_key);
        if (record != *last_seen && !runs_java(prober, (uintptr_t)record))
            return 0;
        *last_seen = record;
        return (uintptr_t)record;
    }
    /* A thread that the VM starts has its record for an argument. */
    uintptr_t record = (uintptr_t)(*last_seen ? *last_seen : thread->argument);
    return runs_java(prober, record) && belongs_to(prober, record, thread->tid) ? record : 0;
}
