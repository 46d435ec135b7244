/* podprof-certs: keeps the webhook's and the collector's certificates current, from inside the cluster. */
#include <signal.h>
#include <string.h>

#include "certs/probe.h"
#include "certs/reconcile.h"
#include "certs/verify.h"
#include "common/clock.h"
#include "common/http/server.h"
#include "common/log.h"
#include "common/metrics.h"
#include "common/options.h"

enum { DAY_SECONDS = 24 * 3600, MAX_AUTHORITY_DAYS = 100 * 365, RETRY_SECONDS = 2 };

/* One good call could be luck: a cluster has several API servers, and each node learns of endpoints by itself. */
enum { PROBES_IN_A_ROW = 4 };
#define BETWEEN_GOOD_PROBES (SECOND / 4)

struct keeper {
    struct reconciler reconciler;
    bool healthy;
    struct error problem;
    unsigned long failures;
    unsigned good_probes; /* in a row */
    struct error probe_problem;
};

/* Once reached, always reached: a later outage is the webhook's, and shows in its own pods. */
static bool awaits_webhook(const struct keeper *keeper) {
    return keeper->reconciler.probe && keeper->good_probes < PROBES_IN_A_ROW;
}

static void serve(struct http_exchange *exchange, void *context) {
    const struct keeper *keeper = context;
    if (strcmp(exchange->path, "/metrics") == 0) {
        AUTO(buffer_release) struct buffer out = {0};
        metrics_single(&out, "podprof_certs_issued_total", "counter", "Server certificates issued.",
                       (double)keeper->reconciler.issued);
        metrics_single(&out, "podprof_certs_failures_total", "counter", "Checks that failed.",
                       (double)keeper->failures);
        if (keeper->reconciler.authority_expiry)
            metrics_single(&out, "podprof_certs_authority_expiry_timestamp_seconds", "gauge",
                           "When the authority that signs expires.", (double)keeper->reconciler.authority_expiry);
        http_reply_buffer(exchange, 200, METRICS_CONTENT_TYPE, &out);
    } else if (strcmp(exchange->path, "/readyz") == 0 && !keeper->healthy) {
        http_reply_text(exchange, 503, "%s\n", keeper->problem.text);
    } else if (strcmp(exchange->path, "/readyz") == 0 && awaits_webhook(keeper)) {
        http_reply_text(exchange, 503, "waiting for the API server to reach the webhook\n");
    } else if (strcmp(exchange->path, "/readyz") == 0 || strcmp(exchange->path, "/healthz") == 0) {
        http_reply_text(exchange, 200, "ok\n");
    } else {
        http_reply_text(exchange, 404, "not found\n");
    }
}

static void check(struct keeper *keeper) {
    struct error err = {0};
    bool healthy = certs_reconcile(&keeper->reconciler, (time_t)(clock_calendar() / SECOND), &err);
    if (healthy && !keeper->healthy)
        log_info("the certificates are in place");
    if (!healthy && strcmp(err.text, keeper->problem.text) != 0)
        log_error("%s", err.text);
    keeper->failures += !healthy;
    keeper->healthy = healthy;
    keeper->problem = healthy ? (struct error){0} : err;
}

static void probe(struct keeper *keeper) {
    struct error err = {0};
    keeper->good_probes = probe_webhook(keeper->reconciler.api, &err) ? keeper->good_probes + 1 : 0;
    if (!awaits_webhook(keeper))
        log_info("the API server reaches the webhook");
    else if (!keeper->good_probes && strcmp(err.text, keeper->probe_problem.text) != 0)
        log_warning("not ready until the API server reaches the webhook; if this lasts, run podprof doctor: %s",
                    err.text);
    keeper->probe_problem = err;
}

static int64_t time_to_rest(const struct keeper *keeper, double check_seconds) {
    if (keeper->healthy && !awaits_webhook(keeper))
        return (int64_t)(check_seconds * SECOND);
    return keeper->healthy && keeper->good_probes ? BETWEEN_GOOD_PROBES : RETRY_SECONDS * SECOND;
}

/* Each write to the cluster is atomic, so there is nothing to finish. */
static void leave(int signal_number UNUSED) {
    _exit(EXIT_FINE);
}

int main(int argc, char **argv) {
    struct keeper keeper = {.problem.text = "starting"};
    struct reconciler *reconciler = &keeper.reconciler;
    struct http_server_options server = {.listen = ":8080", .handler = serve, .context = &keeper};
    double days = 90, authority_days = 3650, check_seconds = 10;
    bool verify = false;
    const struct option_spec options[] = {
        {"listen", "ADDR:PORT", "Where to serve /healthz, /readyz and /metrics (:8080)", .text = &server.listen},
        {"collector", NULL, "There is a collector besides the webhook", .flag = &reconciler->collector},
        {"probe", NULL, "Be ready only once the API server has called the webhook", .flag = &reconciler->probe},
        {"days", "N", "How long a server's certificate lasts (90)", .number = &days},
        {"authority-days", "N", "How long an authority lasts (3650)", .number = &authority_days},
        {"check-seconds", "N", "How often to check (10)", .number = &check_seconds},
        {"webhook-secret", "NAME", "Issue nothing; publish this Secret's ca.crt", .text = &reconciler->webhook_secret},
        {"collector-secret", "NAME", "The same, for the collector", .text = &reconciler->collector_secret},
        {"verify", NULL, "Call each server as its clients do, and exit (for helm test)", .flag = &verify},
        {0}};
    const struct usage usage = {.command = "podprof-certs",
                                .synopsis = "[options]",
                                .summary = "Issues and renews podprof's certificates, and publishes their authority.\n"
                                           "It runs in a pod of the chart.",
                                .options = options};
    options_parse(&usage, argc, argv);
    if (days * DAY_SECONDS < 3 * check_seconds || check_seconds < 1)
        options_refuse(&usage, "--check-seconds must be at least 1, and at most a third of --days");
    if (authority_days < ROTATION_LEAST_AUTHORITY_RATIO * days || authority_days > MAX_AUTHORITY_DAYS)
        options_refuse(&usage, "--authority-days must be at least %d times --days, and at most %d",
                       ROTATION_LEAST_AUTHORITY_RATIO, MAX_AUTHORITY_DAYS);
    if ((reconciler->collector && reconciler->webhook_secret) != (reconciler->collector_secret != NULL))
        options_refuse(&usage, "--collector-secret goes with --collector and --webhook-secret");
    reconciler->lifetimes = (struct lifetimes){(time_t)(authority_days * DAY_SECONDS), (time_t)(days * DAY_SECONDS)};

    signal(SIGPIPE, SIG_IGN);
    if (verify)
        return certs_verify(reconciler->collector) ? EXIT_FINE : EXIT_FINDING;

    signal(SIGTERM, leave);
    signal(SIGINT, leave);
    struct error err = {.text = "out of memory"};
    struct event_base *loop = event_base_new();
    if (!loop || !(reconciler->api = kube_api_new(loop, &err)) || !http_server_start(loop, &server, &err)) {
        log_error("%s", err.text);
        return EXIT_BAD_INPUT;
    }
    for (;;) {
        check(&keeper);
        if (keeper.healthy && awaits_webhook(&keeper))
            probe(&keeper);
        const struct timeval rest = clock_timeval(time_to_rest(&keeper, check_seconds));
        event_base_loopexit(loop, &rest);
        event_base_dispatch(loop);
    }
}
