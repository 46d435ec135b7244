/* podprof-webhook: reads its flags, and serves until it has drained after SIGTERM. */
#include <errno.h>
#include <signal.h>

#include "common/log.h"
#include "common/options.h"
#include "common/timer.h"
#include "webhook/server/routes.h"

enum { MAX_SECONDS = 3600, MAX_CONNECTIONS = 100000 };

struct process {
    struct webhook webhook;
    struct event_base *loop;
    double drain_seconds;
};

static void stop(void *loop) {
    event_base_loopbreak(loop);
}

static void on_signal(evutil_socket_t signal_number, UNUSED short what, void *context) {
    struct process *process = context;
    bool is_urgent = signal_number == SIGINT || http_server_is_draining(process->webhook.server);
    log_info("draining");
    int64_t grace = is_urgent ? 0 : (int64_t)(process->drain_seconds * 1e9);
    /* The server does not wait for what is deferred. */
    waiting_room_close(&process->webhook.waiting, clock_steady() + grace - 100 * MILLISECOND);
    http_server_drain(process->webhook.server, grace, stop, process->loop);
}

static void on_second(UNUSED evutil_socket_t fd, UNUSED short what, void *webhook) {
    webhook_tick(webhook);
}

static void release_event(struct event **event) {
    timer_free(*event);
}

static bool start_lookups(struct webhook *webhook, struct event_base *loop, struct error *err) {
    if (!webhook->lookup_settings.is_enabled)
        return true;
    webhook->waiting = (struct waiting_room){.loop = loop, .resume = webhook_resume, .context = webhook};
    webhook->lookups = image_lookups_new(loop, webhook->view.api, &webhook->lookup_settings, waiting_room_wake,
                                         &webhook->waiting, err);
    return webhook->lookups;
}

static bool serve(struct process *process, const struct http_server_options *options, struct error *err) {
    struct webhook *webhook = &process->webhook;
    process->loop = event_base_new();
    if (!process->loop)
        return error_errno(err, "start the event loop");
    if (!configuration_load(&webhook->configuration, err))
        return false;
    webhook->server = http_server_start(process->loop, options, err);
    if (!webhook->server || !cluster_view_start(&webhook->view, process->loop, err) ||
        !catch_up_start(&webhook->catch_up, process->loop, webhook->view.api, err) ||
        !reporter_start(&webhook->reporter, process->loop, webhook->view.api, &webhook->configuration, err) ||
        !start_lookups(webhook, process->loop, err))
        return false;
    AUTO(release_event) struct event *terminate = evsignal_new(process->loop, SIGTERM, on_signal, process);
    AUTO(release_event) struct event *interrupt = evsignal_new(process->loop, SIGINT, on_signal, process);
    AUTO(release_event) struct event *second = event_new(process->loop, -1, EV_PERSIST, on_second, webhook);
    if (!terminate || !interrupt || !second || event_add(terminate, NULL) != 0 || event_add(interrupt, NULL) != 0 ||
        event_add(second, &(struct timeval){.tv_sec = 1}) != 0)
        return error_no_memory(err);
    char port[8];
    snprintf(port, sizeof port, "%u", http_server_port(webhook->server));
    log_line(LOG_LEVEL_INFO, LOG_FIELDS("port", port, "version", PODPROF_VERSION), "listening on port %s", port);
    return event_base_dispatch(process->loop) == 0 || error_set(err, EIO, "the event loop failed");
}

int main(int argc, char **argv) {
    struct process process = {.drain_seconds = 5, .webhook.lookup_settings.timeout_seconds = 2};
    struct lookup_settings *lookup = &process.webhook.lookup_settings;
    struct configuration *configuration = &process.webhook.configuration;
    struct http_server_options options = {
        .listen = ":10250", .max_body_bytes = REVIEW_MAX_BYTES, .handler = webhook_route, .context = &process.webhook};
    double connections = HTTP_SERVER_DEFAULT_CONNECTIONS, request_seconds = HTTP_SERVER_DEFAULT_REQUEST_SECONDS;
    const struct usage usage = {
        .command = "podprof-webhook",
        .synopsis = "--tls-cert FILE --tls-key FILE --image REF [options]",
        .summary = "Injects podprof into opted-in pods and enforces the version policy.\nEvery file but the "
                   "registries' CA is read again when it changes.",
        .options = (struct option_spec[]){
            {"listen", "ADDR:PORT", "Where to serve HTTPS (default :10250)", .text = &options.listen},
            {"tls-cert", "FILE", "The certificate chain", .text = &options.tls_cert},
            {"tls-key", "FILE", "Its private key", .text = &options.tls_key},
            {"image", "REF", "The sidecar's image", .text = &configuration->image},
            {"policy", "FILE", "The version policy", .text = &configuration->policy_file.path},
            {"settings", "FILE", "The sidecar's back end and size", .text = &configuration->settings_file.path},
            {"drain", "SECONDS", "How long to go on serving after SIGTERM (default 5)",
             .number = &process.drain_seconds},
            {"max-connections", "COUNT", "The limit on open connections (default 1024)", .number = &connections},
            {"request-timeout", "SECONDS", "How long a request may take to arrive (default 10)",
             .number = &request_seconds},
            {"catch-up", NULL, "Also inject workloads that were annotated while no webhook answered",
             .flag = &process.webhook.catch_up.is_enabled},
            {"report", NULL, "Post Events, and keep PolicyReports, on the cluster's findings",
             .flag = &process.webhook.reporter.is_enabled},
            {"report-except", "NAMESPACE", "Leave it out of those; may be repeated",
             .list = &process.webhook.reporter.excluded},
            {"image-lookup", NULL, "Ask registries how images start", .flag = &lookup->is_enabled},
            {"lookup-timeout", "SECONDS", "How long a pod may wait for that (default 2)",
             .number = &lookup->timeout_seconds},
            {"registry-ca", "FILE", "Certificates to trust besides the system's", .text = &lookup->ca_file},
            {"plain-http", "HOST:PORT", "A registry that has no TLS; may be repeated",
             .list = &lookup->routes.plain_http},
            {"mirror", "HOST=OTHER", "Ask OTHER in place of HOST; may be repeated", .list = &lookup->routes.mirrors},
            {"registry-secret", "NAME", "A pull secret in the webhook's namespace; may be repeated",
             .list = &lookup->secrets},
            {"use-pod-pull-secrets", NULL, "Read the pull secrets that a pod names", .flag = &lookup->uses_pod_secrets},
            {0}}};
    options_parse(&usage, argc, argv);
    if (!options.tls_cert || !options.tls_key || !configuration->image)
        options_refuse(&usage, "--tls-cert, --tls-key and --image are required");
    if (process.drain_seconds > MAX_SECONDS || request_seconds < 1 || request_seconds > MAX_SECONDS)
        options_refuse(&usage, "--drain takes 0 to %d seconds, and --request-timeout 1 to %d", MAX_SECONDS,
                       MAX_SECONDS);
    if (connections < 1 || connections > MAX_CONNECTIONS)
        options_refuse(&usage, "--max-connections takes 1 to %d", MAX_CONNECTIONS);
    struct error err;
    if (!lookup_settings_check(lookup, &err))
        options_refuse(&usage, "%s", err.text);
    process.webhook.reporter.has_lookup = lookup->is_enabled;
    options.max_connections = (unsigned)connections;
    options.request_seconds = (unsigned)request_seconds;

    bool served = serve(&process, &options, &err);
    if (!served)
        log_error("%s", err.text);
    http_server_free(process.webhook.server);
    image_lookups_free(process.webhook.lookups);
    lookup_settings_release(lookup);
    catch_up_release(&process.webhook.catch_up);
    reporter_release(&process.webhook.reporter);
    finding_counts_release(&process.webhook.findings);
    sharing_release(&process.webhook.sharing);
    cluster_view_release(&process.webhook.view);
    configuration_release(configuration);
    if (process.loop)
        event_base_free(process.loop);
    return served ? EXIT_FINE : EXIT_BAD_INPUT;
}
