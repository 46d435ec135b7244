#include "sidecar/pipeline.h"

#include "sidecar/supervisor/volume.h"

static void on_change(void *context) {
    struct pipeline *pipeline = context;
    scheduler_review_soon(&pipeline->scheduler);
}

static void on_container_changed(void *context, size_t container UNUSED) {
    on_change(context);
}

static void on_unasked(void *context, const struct profile *profile) {
    const struct pipeline *pipeline = context;
    recorder_take_unasked(pipeline->recorder, profile);
}

static void on_ended(void *context, size_t container, const struct ending *ending) {
    const struct pipeline *pipeline = context;
    fuse_box_take(pipeline->fuses, container, ending);
}

static bool open_fuses(struct pipeline *pipeline, struct error *err) {
    pipeline->fuses = fuse_box_open(pipeline->config, err);
    return pipeline->fuses != NULL;
}

static bool open_queue(struct pipeline *pipeline, struct error *err) {
    const struct sidecar_config *config = pipeline->config;
    AUTO(buffer_release) struct buffer folder = {0};
    if (!buffer_printf(&folder, "%s/queue", config->volume))
        return error_no_memory(err);
    pipeline->queue = queue_open(folder.data, config->queue_bytes, config->container_count, err);
    return pipeline->queue != NULL;
}

static bool open_uploader(struct pipeline *pipeline, struct event_base *loop, struct error *err) {
    if (!backend_open(&pipeline->backend, loop, pipeline->config, &pipeline->health, on_change, pipeline, err))
        return false;
    pipeline->uploader = uploader_new(loop, &pipeline->backend, pipeline->queue, &pipeline->health, err);
    return pipeline->uploader != NULL;
}

static bool open_profiler(struct pipeline *pipeline, struct event_base *loop, int intake_fd, struct error *err) {
    const struct sidecar_config *config = pipeline->config;
    pipeline->containers = calloc(config->container_count, sizeof *pipeline->containers);
    if (!pipeline->containers)
        return error_no_memory(err);
    for (size_t i = 0; i < config->container_count; i++) {
        const struct container_config *from = &config->containers[i];
        volume_switch_on(config, i); /* the worker before may have stood idle */
        pipeline->containers[i] = (struct profiler_container){
            .name = from->name, .types = from->types, .launched = from->launched, .pprof_port = from->pprof_port};
    }
    const struct profiler_options options = {
        .containers = pipeline->containers,
        .container_count = config->container_count,
        .intake_fd = intake_fd,
        .memory_limit = config->memory_limit,
        .last_snapshots = config->schedule.kind == SCHEDULE_WHOLE_RUN,
        .run_pid = config->run_pid,
        .listener = {.changed = on_container_changed, .unasked = on_unasked, .ended = on_ended, .context = pipeline}};
    pipeline->profiler = profiler_new(loop, &options, err);
    return pipeline->profiler != NULL;
}

static bool open_recorder(struct pipeline *pipeline, struct error *err) {
    const struct recorder_options options = {.config = pipeline->config,
                                             .profiler = pipeline->profiler,
                                             .uploader = pipeline->uploader,
                                             .queue = pipeline->queue,
                                             .closed = on_change,
                                             .context = pipeline};
    pipeline->recorder = recorder_new(&options, err);
    return pipeline->recorder != NULL;
}

static bool open_scheduler(struct pipeline *pipeline, struct event_base *loop, struct error *err) {
    const struct schedule_context parts = {.loop = loop,
                                           .config = pipeline->config,
                                           .health = &pipeline->health,
                                           .profiler = pipeline->profiler,
                                           .recorder = pipeline->recorder,
                                           .uploader = pipeline->uploader,
                                           .backend = &pipeline->backend};
    return scheduler_open(&pipeline->scheduler, &parts, err);
}

static bool open_capture(struct pipeline *pipeline, struct error *err) {
    pipeline->capture = capture_new(&pipeline->scheduler.context, pipeline->queue, err);
    return pipeline->capture != NULL;
}

bool pipeline_open(struct pipeline *pipeline, struct event_base *loop, const struct sidecar_config *config,
                   int intake_fd, struct error *err) {
    pipeline->config = config;
    return open_fuses(pipeline, err) && open_queue(pipeline, err) && open_uploader(pipeline, loop, err) &&
           open_profiler(pipeline, loop, intake_fd, err) && open_recorder(pipeline, err) &&
           open_scheduler(pipeline, loop, err) && open_capture(pipeline, err);
}

void pipeline_close(struct pipeline *pipeline) {
    scheduler_close(&pipeline->scheduler);
    if (pipeline->profiler)
        profiler_free(pipeline->profiler);
    capture_free(pipeline->capture);
    fuse_box_close(pipeline->fuses);
    recorder_free(pipeline->recorder);
    uploader_free(pipeline->uploader);
    backend_close(&pipeline->backend);
    queue_close(pipeline->queue);
    health_release(&pipeline->health);
    free(pipeline->containers);
    *pipeline = (struct pipeline){0};
}

void pipeline_finish(struct pipeline *pipeline, int64_t time_limit, void (*done)(void *context), void *context) {
    int64_t deadline = clock_steady() + time_limit;
    scheduler_stop(&pipeline->scheduler);
    profiler_flush(pipeline->profiler);
    uploader_flush(pipeline->uploader, deadline - clock_steady(), done, context);
}
