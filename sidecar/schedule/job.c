#include "common/clock.h"
#include "sidecar/schedule/schedule.h"

struct job {
    struct delivery *delivery;
    struct {
        int64_t first_seen; /* 0 until a process is */
        bool covered;
    } containers[];
};

/* A window is open before the app starts, so that its first instant is seen. An image pull or another init container
 * may use that window up, so windows follow one another until the app has been in them for half of one. */
static void review(void *state) {
    struct job *job = state;
    struct delivery *delivery = job->delivery;
    int64_t now = clock_steady(), window = delivery->config->schedule.window;
    for (size_t i = 0; i < delivery->config->container_count; i++) {
        __auto_type container = &job->containers[i];
        if (!container->first_seen && delivery_types(delivery, i))
            container->first_seen = now;
        if (container->covered || delivery->paused || recorder_is_busy(delivery->recorder, i))
            continue;
        container->covered = container->first_seen && now - container->first_seen >= window / 2;
        unsigned timed = ~(PROFILE_BIT(PROFILE_HEAP) | PROFILE_BIT(PROFILE_THREADS));
        if (!container->covered)
            recorder_open_all(delivery->recorder, i, delivery->config->containers[i].types & timed, window, false);
    }
}

static void *start(struct delivery *delivery) {
    struct job *job = calloc(1, sizeof *job + delivery->config->container_count * sizeof *job->containers);
    if (job) {
        job->delivery = delivery;
        review(job);
    }
    return job;
}

const struct schedule schedule_job = {start, review, free};
