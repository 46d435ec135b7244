/* A window is open before the app starts, so that its first instant is seen. An image pull or another init container
 * may use that window up, so windows follow one another until the app has been in them for half of one. */
#include "sidecar/schedule/schedule.h"

struct job {
    struct schedule_context *context;
    struct progress {
        int64_t first_seen; /* 0 until a process is */
        bool covered;
    } containers[];
};

/* A snapshot of an app that has not started would show nothing. */
static unsigned without_snapshots(unsigned types) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (profile_type_is_snapshot(type))
            types &= ~PROFILE_BIT(type);
    return types;
}

static void review(void *state) {
    struct job *job = state;
    const struct schedule_context *context = job->context;
    int64_t now = clock_steady(), window = context->config->schedule.window;
    for (size_t i = 0; i < context->config->container_count; i++) {
        struct progress *progress = &job->containers[i];
        if (!progress->first_seen && schedule_available_types(context, i))
            progress->first_seen = now;
        if (progress->covered || context->paused || schedule_is_busy(context, i))
            continue;
        progress->covered = progress->first_seen && now - progress->first_seen >= window / 2;
        unsigned types = without_snapshots(context->config->containers[i].types) & ~context->reserved_types;
        if (!progress->covered)
            recorder_open_all(context->recorder, i, types, window, 1, PROFILE_IS_OPTIONAL);
    }
}

static void *start(struct schedule_context *context) {
    struct job *job = calloc(1, sizeof *job + context->config->container_count * sizeof *job->containers);
    if (job) {
        job->context = context;
        review(job);
    }
    return job;
}

const struct schedule schedule_job = {start, review, free};
