/* podprof-collector: reads the command line, and runs the server until SIGTERM. */
#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>

#include "collector/api/messages.h"
#include "collector/call.h"
#include "collector/routes.h"
#include "collector/store/backup.h"
#include "collector/store/upkeep.h"
#include "common/log.h"
#include "common/options.h"
#include "common/timer.h"

enum {
    MAX_CONNECTIONS = 16000,
    UPLOAD_SECONDS = 20,         /* Google's deadline for UpdateProfile */
    LONGEST_POLL_SECONDS = 1800, /* half of the hour for which agents wait */
    UPKEEP_SECONDS = 60,
    PROGRESS_SECONDS = 10,
    LARGE_ALLOCATION_BYTES = 256 * 1024,
};

static struct settings {
    const char *listen, *data, *tls_cert, *tls_key, *auth, *backup, *restore, *debuginfod;
    double interval, window, poll, retention_days, max_size_mb, max_symbols_mb, deployments_per_day;
    bool is_ephemeral, posts_events, names_releases;
    struct proxy proxy;
} settings = {.interval = 60,
              .window = 10,
              .proxy.prefix = "oidc:",
              .poll = LONGEST_POLL_SECONDS,
              .retention_days = 30,
              .max_size_mb = 4096,
              .max_symbols_mb = 2048,
              .deployments_per_day = 1000};

static const struct usage usage = {
    .command = "podprof-collector",
    .synopsis = "--listen ADDR:PORT --data DIR [options]",
    .summary = "Schedules, stores and shows profiles. It serves the REST API of Cloud Profiler v2, and a web UI.",
    .options =
        (struct option_spec[]){
            {"listen", "ADDR:PORT", "Where to serve", .text = &settings.listen},
            {"data", "DIR", "The folder of the store", .text = &settings.data},
            {"tls-cert", "FILE", "The certificate; read again when it changes", .text = &settings.tls_cert},
            {"tls-key", "FILE", "Its key", .text = &settings.tls_key},
            {"auth", "kubernetes|none", "How callers are checked (none on loopback, else kubernetes)",
             .text = &settings.auth},
            {"proxy-secret-file", "FILE", "Believe a sign-in proxy that has this secret about who a reader is",
             .text = &settings.proxy.secret_file},
            {"proxy-prefix", "TEXT", "Goes before the names of its users and groups (oidc:)",
             .text = &settings.proxy.prefix},
            {"interval", "SECONDS", "Between a deployment's profiles of one type (60)", .number = &settings.interval},
            {"window", "SECONDS", "The length of a timed profile (10)", .number = &settings.window},
            {"longest-poll", "SECONDS", "How long an agent waits before it must ask again (1800)",
             .number = &settings.poll},
            {"retention-days", "DAYS", "How long profiles are kept (30)", .number = &settings.retention_days},
            {"max-size-mb", "MIB", "Beyond it the largest namespace loses detail, oldest first (4096)",
             .number = &settings.max_size_mb},
            {"max-symbols-mb", "MIB", "The same for debug files, which are kept beside the profiles (2048)",
             .number = &settings.max_symbols_mb},
            {"debuginfod", "URL", "A server to ask for the debug files that nobody has uploaded",
             .text = &settings.debuginfod},
            {"deployments-per-day", "COUNT", "New deployments for each namespace; 0 is no limit (1000)",
             .number = &settings.deployments_per_day},
            {"ephemeral", NULL, "The folder goes when the collector does; the page then warns of it",
             .flag = &settings.is_ephemeral},
            {"events", NULL, "Post an Event on the workload of a release that has regressed",
             .flag = &settings.posts_events},
            {"name-releases", NULL, "Name each service and version in the metrics, which need no token",
             .flag = &settings.names_releases},
            {"backup", "FILE|-", "Copy the store to a new file or stdout, and exit", .text = &settings.backup},
            {"restore", "FILE|-", "Replace the store's content with a backup, and exit", .text = &settings.restore},
            {0},
        },
};

static void check_range(const char *name, double value, double least, double most) {
    if (value < least || value > most)
        options_refuse(&usage, "--%s must be from %.10g to %.10g", name, least, most);
}

static void check_settings(void) {
    if (!settings.data || !*settings.data)
        options_refuse(&usage, "--data is required");
    if (!!settings.listen + !!settings.backup + !!settings.restore != 1)
        options_refuse(&usage, "give one of --listen, --backup and --restore");
    if (settings.auth && strcmp(settings.auth, "kubernetes") != 0 && strcmp(settings.auth, "none") != 0)
        options_refuse(&usage, "--auth must be kubernetes or none");
    check_range("interval", settings.interval, 0.01, 86400);
    check_range("window", settings.window, 0.001, 3600);
    check_range("longest-poll", settings.poll, 0.01, 3600);
    check_range("retention-days", settings.retention_days, 0.00001, 36500);
    check_range("max-size-mb", settings.max_size_mb, 1, 1e9);
    check_range("max-symbols-mb", settings.max_symbols_mb, 1, 1e9);
    if (settings.debuginfod && !fetcher_is_server_url(settings.debuginfod))
        options_refuse(&usage, "--debuginfod must be one URL that starts with http:// or https://");
    check_range("deployments-per-day", settings.deployments_per_day, 0, 1e9);
}

struct program {
    struct job upkeep; /* first, so that one pointer names both */
    struct collector collector;
    struct event_base *loop;
    struct event *upkeep_timer, *signals[2];
    bool has_more_upkeep;
    int64_t progress_logged; /* 0 unless a migration is under way */
};

static void log_migration(struct program *program) {
    int64_t left = program->collector.store.unmigrated, now = clock_steady();
    if (left && (!program->progress_logged || now - program->progress_logged >= PROGRESS_SECONDS * SECOND)) {
        log_info("migrating: %" PRId64 " profiles are still to be summed; queries over them are whole, but slower",
                 left);
        program->progress_logged = now;
    } else if (!left && program->progress_logged) {
        log_info("migrating: done");
        program->progress_logged = 0;
    }
}

static void keep_up(struct job *job, UNUSED sqlite3 *db) {
    struct program *program = (struct program *)job;
    struct store_writer *store = &program->collector.store;
    struct error err;
    shelf_give_way(program->collector.names.shelf);
    program->has_more_upkeep = false;
    bool is_done = store_count_unmigrated(store, &err);
    log_migration(program);
    if (!is_done || !store_keep_up(store, clock_calendar(), &program->has_more_upkeep, &err))
        log_error("cannot sum or remove old profiles: %s", err.text);
    else if (store->unmigrated)
        program->has_more_upkeep = true;
}

static void after_upkeep(struct job *job) {
    struct program *program = (struct program *)job;
    timer_set(program->upkeep_timer, program->has_more_upkeep ? 0 : UPKEEP_SECONDS * SECOND);
}

static void on_upkeep_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct program *program = context;
    program->upkeep = (struct job){.run = keep_up, .done = after_upkeep};
    workers_submit(program->collector.writer, &program->upkeep);
}

static void on_drained(void *loop) {
    event_base_loopbreak(loop);
}

static void on_signal(UNUSED evutil_socket_t number, UNUSED short what, void *context) {
    struct program *program = context;
    struct collector *collector = &program->collector;
    if (http_server_is_draining(collector->server))
        return;
    log_info("shutting down");
    http_server_drain(collector->server, 0, on_drained, program->loop);
    scheduler_close(collector->scheduler);
    assessor_close(collector->assessor);
    if (collector->reviews)
        reviews_close(collector->reviews);
    workers_finish(collector->writer);
    workers_finish(collector->shelver);
}

static bool start_auth(struct program *program, struct error *err) {
    struct collector *collector = &program->collector;
    bool is_loopback = http_server_is_loopback(collector->server);
    bool is_open = settings.auth ? strcmp(settings.auth, "none") == 0 : is_loopback;
    collector->proxy = settings.proxy;
    if (is_open && settings.proxy.secret_file)
        return error_set(err, EINVAL, "--proxy-secret-file needs --auth kubernetes, which decides who may read what");
    if (is_open)
        return is_loopback ||
               error_set(err, EINVAL, "--auth none is refused on %s: it needs a loopback address", settings.listen);
    if (!settings.tls_cert && !is_loopback)
        log_warning("tokens and profiles travel unencrypted: give --tls-cert and --tls-key, unless a mesh adds TLS");
    return (collector->reviews = reviews_new(program->loop, err)) || error_wrap(err, "--auth kubernetes");
}

static bool start_events(struct program *program, struct error *err) {
    static const int numbers[] = {SIGTERM, SIGINT};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (!(program->signals[i] = evsignal_new(program->loop, numbers[i], on_signal, program)) ||
            evsignal_add(program->signals[i], NULL) != 0)
            return error_no_memory(err);
    if (!(program->upkeep_timer = evtimer_new(program->loop, on_upkeep_timer, program)))
        return error_no_memory(err);
    on_upkeep_timer(-1, 0, program);
    return true;
}

static bool start_naming(struct program *program, struct error *err) {
    struct collector *collector = &program->collector;
    int64_t max_bytes = (int64_t)(settings.max_symbols_mb * 1024 * 1024);
    return name_sources_open(&collector->names, settings.data, max_bytes, settings.debuginfod, err) &&
           (collector->shelver = workers_start(program->loop, NULL, STORE_OWNER, err));
}

static bool start_judging(struct program *program, struct error *err) {
    struct collector *collector = &program->collector;
    const struct assessor_options options = {.readers = collector->readers,
                                             .writer = collector->writer,
                                             .store = &collector->store,
                                             .names = &collector->names,
                                             .posts_events = settings.posts_events,
                                             .names_releases = settings.names_releases || !collector->reviews};
    return (collector->assessor = assessor_new(program->loop, options, err)) || error_wrap(err, "--events");
}

static bool start(struct program *program, struct error *err) {
    struct collector *collector = &program->collector;
    collector->is_ephemeral = settings.is_ephemeral;
    collector->store.limits = (struct store_limits){.retention = (int64_t)(settings.retention_days * DAY),
                                                    .max_bytes = (int64_t)(settings.max_size_mb * 1024 * 1024),
                                                    .deployments_per_day = (int64_t)settings.deployments_per_day};
    const struct schedule schedule = {.interval = (int64_t)(settings.interval * SECOND),
                                      .window = (int64_t)(settings.window * SECOND),
                                      .longest_wait = (int64_t)(settings.poll * SECOND)};
    const struct http_server_options options = {.listen = settings.listen,
                                                .tls_cert = settings.tls_cert,
                                                .tls_key = settings.tls_key,
                                                .max_body_bytes = API_MAX_BODY_BYTES,
                                                .max_connections = MAX_CONNECTIONS,
                                                .request_seconds = UPLOAD_SECONDS,
                                                .handler = routes_handle,
                                                .context = collector};
    if (!(program->loop = event_base_new()) || !(collector->scheduler = scheduler_new(program->loop, schedule)))
        return error_no_memory(err);
    if (!(collector->server = http_server_start(program->loop, &options, err)) || !start_auth(program, err) ||
        !(collector->writer = workers_start(program->loop, settings.data, STORE_OWNER, err)))
        return false;
    collector->store.db = workers_connection(collector->writer);
    return (collector->readers = workers_start(program->loop, settings.data, STORE_READER, err)) &&
           start_naming(program, err) && start_judging(program, err) && start_events(program, err);
}

/* The server goes first: that abandons the calls, and so cuts their queries short. */
static void stop(struct program *program) {
    struct collector *collector = &program->collector;
    http_server_free(collector->server);
    assessor_close(collector->assessor);
    workers_free(collector->readers);
    workers_free(collector->writer);
    workers_free(collector->shelver);
    assessor_free(collector->assessor);
    name_sources_close(&collector->names);
    reviews_free(collector->reviews);
    scheduler_free(collector->scheduler);
    timer_free(program->upkeep_timer);
    timer_free(program->signals[0]);
    timer_free(program->signals[1]);
    if (program->loop)
        event_base_free(program->loop);
}

static bool serve(struct error *err) {
    /* Fixed, or glibc raises it after the first large free and keeps such memory from then on. */
    mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION_BYTES);
    mallopt(M_TRIM_THRESHOLD, 16 * LARGE_ALLOCATION_BYTES);
    AUTO(stop) struct program program = {0};
    if (!start(&program, err))
        return false;
    log_info("listening on %s://%.*s:%u", settings.tls_cert ? "https" : "http",
             (int)(strrchr(settings.listen, ':') - settings.listen), settings.listen,
             http_server_port(program.collector.server));
    return event_base_dispatch(program.loop) == 0 || error_set(err, EIO, "the event loop failed");
}

int main(int argc, char **argv) {
    options_parse(&usage, argc, argv);
    check_settings();
    if (!settings.listen)
        log_plainly(usage.command, LOG_LEVEL_INFO);
    struct error err;
    if (settings.backup    ? store_backup(settings.data, settings.backup, &err)
        : settings.restore ? store_restore(settings.data, settings.restore, &err)
                           : serve(&err))
        return EXIT_FINE;
    log_error("%s", err.text);
    return EXIT_BAD_INPUT;
}
