#include "sidecar/worker.h"

#include <signal.h>
#include <string.h>

#include "common/http/server.h"
#include "common/log.h"
#include "common/metrics.h"
#include "common/timer.h"
#include "sidecar/idle_intake.h"
#include "sidecar/memory.h"
#include "sidecar/schedule/requests.h"
#include "sidecar/shortage.h"
#include "sidecar/status/journal.h"
#include "sidecar/status/metrics.h"
#include "sidecar/status/report.h"
#include "sidecar/status/socket.h"

enum {
    METRICS_CONNECTIONS = 8,
    TICKS_PER_REPORT = 3,
    ENDING_SIGNALS = 2,
};
#define FLUSH_TIME_LIMIT (4 * SECOND)
#define TICK (2 * SECOND)

struct worker {
    const struct sidecar_config *config;
    unsigned restarts, ticks;
    struct event_base *loop;
    struct event *tick, *idle_intake, *signals[ENDING_SIGNALS];
    struct pipeline pipeline;
    bool working, stopping;
    struct request_watch requests;
    enum cause shortage;
    cJSON *logged_containers;
    struct logged_standing logged_standing;
    struct status_socket *status;
    struct http_server *metrics;
    char metrics_address[16];
};

static void describe(void *context, struct buffer *out) {
    const struct worker *worker = context;
    report_status(&worker->pipeline, worker->restarts, out);
}

static void on_scrape(struct http_exchange *exchange, void *context) {
    const struct worker *worker = context;
    if (strcmp(exchange->path, "/metrics") != 0) {
        http_reply_text(exchange, 404, "only /metrics is served here\n");
        return;
    }
    AUTO(buffer_release) struct buffer text = {0};
    status_write_metrics(&worker->pipeline, worker->restarts, &text);
    http_reply_buffer(exchange, 200, METRICS_CONTENT_TYPE, &text);
}

/* Profiles flow without either of these. */
static void serve_reports(struct worker *worker) {
    struct error err;
    worker->status = status_socket_listen(worker->loop, worker->config->volume, describe, worker, &err);
    if (!worker->status)
        log_warning("`" SIDECAR_PROGRAM " status` will not work: %s.", err.text);
    if (!worker->config->metrics_port)
        return;
    snprintf(worker->metrics_address, sizeof worker->metrics_address, ":%u", worker->config->metrics_port);
    const struct http_server_options options = {.listen = worker->metrics_address,
                                                .max_connections = METRICS_CONNECTIONS,
                                                .handler = on_scrape,
                                                .context = worker};
    worker->metrics = http_server_start(worker->loop, &options, &err);
    if (!worker->metrics)
        log_warning("There are no metrics: %s. Choose a sidecar.metricsPort that no container uses.", err.text);
}

static void obey_annotations(struct worker *worker) {
    const struct pod_requests *requests = request_watch_check(&worker->requests);
    scheduler_pause(&worker->pipeline.scheduler, requests->paused);
    capture_follow(worker->pipeline.capture, requests->capture);
}

static void on_tick(evutil_socket_t fd UNUSED, short what UNUSED, void *context) {
    struct worker *worker = context;
    if (!worker->config->for_podprof_run) /* the annotations, if there are any, are meant for another sidecar */
        obey_annotations(worker);
    shortage_report(&worker->pipeline.health, &worker->shortage);
    if (++worker->ticks % TICKS_PER_REPORT == 0) {
        journal_log_changes(&worker->pipeline, &worker->logged_containers);
        journal_log_standing(&worker->pipeline, &worker->logged_standing);
    }
    timer_set(worker->tick, TICK);
}

static void on_flushed(void *context) {
    struct worker *worker = context;
    journal_log_changes(&worker->pipeline, &worker->logged_containers);
    journal_log_totals(&worker->pipeline);
    event_base_loopbreak(worker->loop);
}

static void on_signal(evutil_socket_t number UNUSED, short what UNUSED, void *context) {
    struct worker *worker = context;
    if (!worker->working) {
        event_base_loopbreak(worker->loop);
    } else if (!worker->stopping) {
        worker->stopping = true;
        evtimer_del(worker->tick);
        pipeline_finish(&worker->pipeline, FLUSH_TIME_LIMIT, on_flushed, worker);
    }
}

/* libevent's usual clock lags by some milliseconds, so that each timer would wake the worker several times. */
static struct event_base *new_punctual_loop(void) {
    struct event_config *settings = event_config_new();
    if (!settings)
        return NULL;
    event_config_set_flag(settings, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *loop = event_base_new_with_config(settings);
    event_config_free(settings);
    return loop;
}

static bool make_loop(struct worker *worker) {
    static const int numbers[ENDING_SIGNALS] = {SIGTERM, SIGINT};
    signal(SIGPIPE, SIG_IGN);
    worker->loop = new_punctual_loop();
    if (!worker->loop)
        return false;
    worker->tick = evtimer_new(worker->loop, on_tick, worker);
    if (!worker->tick)
        return false;
    sigset_t handled;
    sigemptyset(&handled);
    for (size_t i = 0; i < ENDING_SIGNALS; i++) {
        worker->signals[i] = evsignal_new(worker->loop, numbers[i], on_signal, worker);
        if (!worker->signals[i] || evsignal_add(worker->signals[i], NULL) != 0)
            return false;
        sigaddset(&handled, numbers[i]);
    }
    return sigprocmask(SIG_UNBLOCK, &handled, NULL) == 0; /* the supervisor holds them back until now */
}

static void stand_idle(struct worker *worker, const struct error *why, int intake_fd) {
    pipeline_close(&worker->pipeline);
    worker->idle_intake = idle_intake_start(worker->loop, worker->config, intake_fd);
    worker->pipeline.config = worker->config;
    struct problem problem;
    problem_set(&problem, CAUSE_BAD_SETTINGS,
                "Nothing is profiled: %s. Mend the settings (in a cluster, the chart's values), and start again.",
                why->text);
    health_report(&worker->pipeline.health, &(enum cause){CAUSE_NONE}, &problem);
}

static void start_work(struct worker *worker, const struct error *mistake, int intake_fd) {
    const struct sidecar_config *config = worker->config;
    struct error err;
    worker->working = !mistake && pipeline_open(&worker->pipeline, worker->loop, config, intake_fd, &err);
    if (!worker->working) {
        stand_idle(worker, mistake ?: &err, intake_fd);
        return;
    }
    log_info(SIDECAR_PROGRAM " " PODPROF_VERSION " sends to %s at %s, on the %s schedule. Profiles in the queue: %zu.",
             config->backend.kind->name, backend_config_destination(&config->backend),
             schedule_kinds[config->schedule.kind].name, queue_length(worker->pipeline.queue));
    on_tick(-1, 0, worker);
}

static void release_worker(struct worker *worker) {
    http_server_free(worker->metrics);
    status_socket_free(worker->status);
    pipeline_close(&worker->pipeline);
    cJSON_Delete(worker->logged_containers);
    timer_free(worker->tick);
    timer_free(worker->idle_intake);
    for (size_t i = 0; i < ENDING_SIGNALS; i++)
        timer_free(worker->signals[i]);
    if (worker->loop)
        event_base_free(worker->loop);
}

int worker_run(const struct sidecar_config *config, const struct error *mistake, int intake_fd, unsigned restarts) {
    const struct sidecar_config fitted = memory_fit(config);
    memory_confine(&fitted);
    AUTO(release_worker)
    struct worker worker = {.config = &fitted, .restarts = restarts, .requests.file.path = config->annotations_file};
    if (!make_loop(&worker)) {
        log_error("The worker cannot make its event loop: %m.");
        return EXIT_FAILURE;
    }
    start_work(&worker, mistake, intake_fd);
    serve_reports(&worker);
    return event_base_dispatch(worker.loop) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
