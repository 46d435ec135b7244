#include "sidecar/schedule/scheduler.h"

#include <malloc.h>

#include "common/log.h"
#include "contract/annotations.h"

static const struct schedule *const schedules[SCHEDULE_KIND_COUNT] = {
    [SCHEDULE_SERVER] = &schedule_server,
    [SCHEDULE_LOCAL] = &schedule_local,
    [SCHEDULE_WHOLE_RUN] = &schedule_whole_run,
};

static void review(evutil_socket_t fd UNUSED, short what UNUSED, void *argument) {
    struct scheduler *scheduler = argument;
    malloc_trim(0); /* a review follows each window, whose memory is free by now */
    for (size_t i = 0; i < scheduler->running_count; i++)
        scheduler->running[i].kind->review(scheduler->running[i].state);
    if (scheduler->context.holds_uploads)
        uploader_wake(scheduler->context.uploader);
    else
        uploader_release(scheduler->context.uploader);
}

static bool run(struct scheduler *scheduler, const struct schedule *kind, struct error *err) {
    void *state = kind->start(&scheduler->context);
    if (!state)
        return error_no_memory(err);
    scheduler->running[scheduler->running_count++] = (struct running_schedule){kind, state};
    return true;
}

bool scheduler_open(struct scheduler *scheduler, const struct schedule_context *parts, struct error *err) {
    scheduler->context = *parts;
    scheduler->context.review = evtimer_new(parts->loop, review, scheduler);
    if (!scheduler->context.review)
        return error_no_memory(err);
    scheduler_review_soon(scheduler);
    enum schedule_kind kind = parts->config->schedule.kind;
    bool may_miss_a_job = parts->config->job && schedule_kinds[kind].repeats;
    if (may_miss_a_job && !run(scheduler, &schedule_job, err))
        return false;
    return run(scheduler, schedules[kind], err);
}

void scheduler_close(struct scheduler *scheduler) {
    scheduler_stop(scheduler);
    timer_free(scheduler->context.review);
    *scheduler = (struct scheduler){0};
}

void scheduler_review_soon(struct scheduler *scheduler) {
    if (scheduler->context.review)
        schedule_review_soon(&scheduler->context);
}

void scheduler_pause(struct scheduler *scheduler, bool paused) {
    if (paused == scheduler->context.paused)
        return;
    if (paused)
        log_info("Sampling is paused by %s.", annotation_key(ANNOTATION_PAUSED));
    else
        log_info("Sampling is resumed.");
    scheduler->context.paused = paused;
    profiler_pause(scheduler->context.profiler, paused);
    scheduler_review_soon(scheduler);
}

void scheduler_stop(struct scheduler *scheduler) {
    for (size_t i = 0; i < scheduler->running_count; i++)
        scheduler->running[i].kind->stop(scheduler->running[i].state);
    scheduler->running_count = 0;
}
