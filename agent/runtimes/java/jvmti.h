/* jvmti.h: the little of JNI and JVMTI that the agent uses, by the indexes that their specifications fix, so that the
 * build needs no JDK. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each is a table of functions. */
typedef void *const *java_vm;
typedef void *const *jni_env;
typedef void *const *jvmti_env;

enum { JVMTI_VERSION_1_2 = 0x30010200 };

enum jvmti_capability { CAN_SEE_MONITORS = 28, CAN_SEE_COLLECTIONS = 31, CAN_SAMPLE_OBJECTS = 43 };

enum jvmti_event {
    EVENT_FIRST = 50,
    EVENT_VM_DEATH = 51,
    EVENT_MONITOR_CONTENDED_ENTER = 75,
    EVENT_MONITOR_CONTENDED_ENTERED = 76,
    EVENT_COLLECTION_FINISH = 82,
    EVENT_SAMPLED_OBJECT_ALLOC = 86,
    EVENT_END,
};

struct jvmti_callbacks {
    void *of[EVENT_END - EVENT_FIRST];
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `parameters` is part of a type. */
#define JNI_CALL(result, table, index, parameters) ((result(*) parameters)(*(table))[index])
#define JVMTI_CALL(table, position, parameters) JNI_CALL(int, table, (position)-1, parameters)

static inline java_vm *jni_vm(jni_env *env) {
    java_vm *vm = NULL;
    return JNI_CALL(int, env, 219, (jni_env *, java_vm **))(env, &vm) == 0 ? vm : NULL;
}

static inline void jni_delete_local(jni_env *env, void *reference) {
    JNI_CALL(void, env, 23, (jni_env *, void *))(env, reference);
}

static inline void *jni_new_weak(jni_env *env, void *object) {
    return JNI_CALL(void *, env, 226, (jni_env *, void *))(env, object);
}

static inline void jni_delete_weak(jni_env *env, void *weak) {
    JNI_CALL(void, env, 227, (jni_env *, void *))(env, weak);
}

static inline bool jni_exception_pending(jni_env *env) {
    return JNI_CALL(uint8_t, env, 228, (jni_env *))(env);
}

static inline void jni_clear_exception(jni_env *env) {
    JNI_CALL(void, env, 17, (jni_env *))(env);
}

/* NULL while the VM is starting. */
static inline jvmti_env *jvmti_open(java_vm *vm) {
    jvmti_env *jvmti = NULL;
    return JNI_CALL(int, vm, 6, (java_vm *, jvmti_env **, int))(vm, &jvmti, JVMTI_VERSION_1_2) == 0 ? jvmti : NULL;
}

static inline bool jvmti_add_capability(jvmti_env *jvmti, enum jvmti_capability capability) {
    uint64_t bits[2] = {UINT64_C(1) << capability};
    return JVMTI_CALL(jvmti, 142, (jvmti_env *, const uint64_t *))(jvmti, bits) == 0;
}

static inline bool jvmti_set_callbacks(jvmti_env *jvmti, const struct jvmti_callbacks *callbacks) {
    return JVMTI_CALL(jvmti, 122, (jvmti_env *, const void *, int))(jvmti, callbacks, sizeof *callbacks) == 0;
}

static inline bool jvmti_enable(jvmti_env *jvmti, enum jvmti_event event) {
    return JVMTI_CALL(jvmti, 2, (jvmti_env *, int, int, void *, ...))(jvmti, 1, event, NULL) == 0;
}

static inline bool jvmti_set_sampling_interval(jvmti_env *jvmti, int bytes) {
    return JVMTI_CALL(jvmti, 156, (jvmti_env *, int))(jvmti, bytes) == 0;
}
