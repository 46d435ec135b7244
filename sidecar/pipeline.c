#include "sidecar/schedule/delivery.h"

#include <malloc.h>

#include "common/log.h"
#include "common/timer.h"
#include "sidecar/schedule/schedule.h"

unsigned delivery_types(const struct delivery *delivery, size_t container) {
    return profiler_types(delivery->profiler, container) & delivery->config->containers[container].types;
}

void delivery_review_soon(struct delivery *delivery) {
    timer_set(delivery->review, 0);
}

static void review(evutil_socket_t fd UNUSED, short what UNUSED, void *context) {
    struct delivery *delivery = context;
    malloc_trim(0);
    for (size_t i = 0; i < delivery->schedule_count; i++)
        delivery->schedules[i].kind->review(delivery->schedules[i].state);
    if (delivery->round_open)
        uploader_wake(delivery->uploader);
    else
        uploader_release(delivery->uploader);
}

static void on_change(void *delivery) {
    delivery_review_soon(delivery);
}

static void on_container_changed(void *delivery, size_t container UNUSED) {
    delivery_review_soon(delivery);
}

static void on_unasked(void *context, const struct profile *profile) {
    const struct delivery *delivery = context;
    recorder_take_unasked(delivery->recorder, profile);
}

static bool open_queue(struct delivery *delivery, struct error *err) {
    const struct sidecar_config *config = delivery->config;
    AUTO(buffer_release) struct buffer folder = {0};
    if (!buffer_printf(&folder, "%s/queue", config->volume))
        return error_no_memory(err);
    return (delivery->queue = queue_open(folder.data, config->queue_bytes, config->container_count, err)) != NULL;
}

static bool open_profiler(struct delivery *delivery, int intake_fd, struct error *err) {
    const struct sidecar_config *config = delivery->config;
    if (!(delivery->containers = calloc(config->container_count, sizeof *delivery->containers)))
        return error_no_memory(err);
    for (size_t i = 0; i < config->container_count; i++) {
        const struct container_config *from = &config->containers[i];
        delivery->containers[i] = (struct profiler_container){
            .name = from->name, .types = from->types, .launched = from->launched, .pprof_port = from->pprof_port};
    }
    const struct profiler_options options = {
        .containers = delivery->containers,
        .container_count = config->container_count,
        .intake_fd = intake_fd,
        .memory_limit = config->memory_limit,
        .last_snapshots = config->schedule.kind == SCHEDULE_WHOLE_RUN,
        .listener = {.changed = on_container_changed, .unasked = on_unasked, .context = delivery}};
    if (!(delivery->profiler = profiler_new(delivery->loop, &options, err)))
        return false;
    const struct recorder_options recording = {.config = config,
                                               .profiler = delivery->profiler,
                                               .uploader = delivery->uploader,
                                               .queue = delivery->queue,
                                               .closed = on_change,
                                               .context = delivery};
    return (delivery->recorder = recorder_new(&recording, err)) != NULL;
}

static bool add_schedule(struct delivery *delivery, const struct schedule *kind, struct error *err) {
    void *state = kind->start(delivery);
    if (!state)
        return error_no_memory(err);
    delivery->schedules[delivery->schedule_count].kind = kind;
    delivery->schedules[delivery->schedule_count++].state = state;
    return true;
}

static void stop_schedules(struct delivery *delivery) {
    for (size_t i = 0; i < delivery->schedule_count; i++)
        delivery->schedules[i].kind->stop(delivery->schedules[i].state);
    delivery->schedule_count = 0;
}

bool delivery_open(struct delivery *delivery, struct event_base *loop, const struct sidecar_config *config,
                   int intake_fd, struct error *err) {
    static const struct schedule *const kinds[] = {[SCHEDULE_SERVER] = &schedule_server,
                                                   [SCHEDULE_LOCAL] = &schedule_local,
                                                   [SCHEDULE_WHOLE_RUN] = &schedule_whole_run};
    delivery->loop = loop;
    delivery->config = config;
    if (!(delivery->review = evtimer_new(loop, review, delivery)))
        return error_no_memory(err);
    delivery_review_soon(delivery);
    bool job_window = config->job && config->schedule.kind != SCHEDULE_WHOLE_RUN;
    return open_queue(delivery, err) &&
           backend_open(&delivery->backend, loop, config, &delivery->health, on_change, delivery, err) &&
           (delivery->uploader = uploader_new(loop, &delivery->backend, delivery->queue, &delivery->health, err)) &&
           open_profiler(delivery, intake_fd, err) && (!job_window || add_schedule(delivery, &schedule_job, err)) &&
           add_schedule(delivery, kinds[config->schedule.kind], err);
}

void delivery_close(struct delivery *delivery) {
    stop_schedules(delivery);
    if (delivery->profiler)
        profiler_free(delivery->profiler);
    recorder_free(delivery->recorder);
    uploader_free(delivery->uploader);
    backend_close(&delivery->backend);
    queue_close(delivery->queue);
    health_release(&delivery->health);
    timer_free(delivery->review);
    free(delivery->containers);
    *delivery = (struct delivery){0};
}

void delivery_pause(struct delivery *delivery, bool paused) {
    if (paused == delivery->paused)
        return;
    log_info(paused ? "Sampling is paused by podprof.dev/paused." : "Sampling is resumed.");
    delivery->paused = paused;
    profiler_pause(delivery->profiler, paused);
    delivery_review_soon(delivery);
}

void delivery_finish(struct delivery *delivery, int64_t time_limit, void (*done)(void *context), void *context) {
    int64_t deadline = clock_steady() + time_limit;
    stop_schedules(delivery);
    profiler_flush(delivery->profiler);
    uploader_flush(delivery->uploader, deadline - clock_steady(), done, context);
}
