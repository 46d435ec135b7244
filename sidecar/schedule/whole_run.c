#include "sidecar/schedule/schedule.h"

struct run {
    struct schedule_context *context;
    bool opened; /* since the start, or the last pause */
};

static void open_windows(const struct schedule_context *context) {
    for (size_t i = 0; i < context->config->container_count; i++) {
        unsigned types = context->config->containers[i].types;
        /* No runtime has every type, so only a type that the user chose is missed. */
        enum expectation expectation = types == PROFILE_ALL_TYPES ? PROFILE_IS_OPTIONAL : PROFILE_IS_EXPECTED;
        recorder_open_all(context->recorder, i, types, PROFILER_UNTIL_FLUSH, 1, expectation);
    }
}

static void review(void *state) {
    struct run *run = state;
    if (!run->opened && !run->context->paused)
        open_windows(run->context);
    run->opened = !run->context->paused;
}

static void *start(struct schedule_context *context) {
    struct run *run = calloc(1, sizeof *run);
    if (run) {
        run->context = context;
        review(run); /* before the loop takes in any process */
    }
    return run;
}

const struct schedule schedule_whole_run = {start, review, free};
