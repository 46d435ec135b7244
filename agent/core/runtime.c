#include "agent/core/runtime.h"

extern const struct runtime *const __start_podprof_runtimes[] __attribute__((visibility("hidden")));
extern const struct runtime *const __stop_podprof_runtimes[] __attribute__((visibility("hidden")));

enum { MAX_TRIES = 8 };

static const struct runtime native = {.id = RUNTIME_NATIVE};
REGISTER_RUNTIME(native);

const struct runtime *runtime_now = &native;
static int tries_left = MAX_TRIES;
static atomic_flag detecting;

void runtime_detect(void) {
    if (tries_left == 0 || atomic_flag_test_and_set(&detecting))
        return;
    tries_left--;
    for (const struct runtime *const *each = __start_podprof_runtimes; each < __stop_podprof_runtimes; each++) {
        if ((*each)->detect && (*each)->detect()) {
            runtime_now = *each;
            agent_set_runtime(runtime_now->id);
            runtime_stop_detecting();
            break;
        }
    }
    atomic_flag_clear(&detecting);
}

void runtime_stop_detecting(void) {
    tries_left = 0;
}
