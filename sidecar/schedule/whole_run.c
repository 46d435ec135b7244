#include "sidecar/schedule/schedule.h"

struct run {
    struct delivery *delivery;
    bool opened; /* since the start, or the last pause */
};

static void review(void *state) {
    struct run *run = state;
    struct delivery *delivery = run->delivery;
    for (size_t i = 0; i < delivery->config->container_count && !run->opened && !delivery->paused; i++) {
        unsigned types = delivery->config->containers[i].types;
        /* No runtime has every type, so only a type that the user chose is missed. */
        recorder_open_all(delivery->recorder, i, types, PROFILER_UNTIL_FLUSH, types != PROFILE_ALL_TYPES);
    }
    run->opened = !delivery->paused;
}

static void *start(struct delivery *delivery) {
    struct run *run = calloc(1, sizeof *run);
    if (run) {
        run->delivery = delivery;
        review(run); /* before the loop takes in any process */
    }
    return run;
}

const struct schedule schedule_whole_run = {start, review, free};
