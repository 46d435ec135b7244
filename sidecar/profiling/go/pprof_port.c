#include "sidecar/profiling/go/pprof_port.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "common/http/client.h"
#include "common/timer.h"
#include "common/utf8.h"
#include "contract/runtimes.h"
#include "sidecar/profiling/go/readings.h"

#define FIRST_RETRY (100 * MILLISECOND)
#define LONGEST_RETRY (5 * SECOND)
#define SLICE SECOND                 /* of a window that may be cut short */
#define REPLY_PATIENCE (10 * SECOND) /* beyond the time that was asked for */
#define START_UP_GRACE (10 * SECOND) /* a closed port is no problem yet */
#define MUTEX_CHECK_PERIOD (60 * SECOND)
enum { MUTEX_HEADER_BYTES = 128, PROBLEM_BYTES = 400 };

static const char *const PAGES[PROFILE_TYPE_COUNT] = {[PROFILE_CPU] = "profile",
                                                      [PROFILE_HEAP] = "heap",
                                                      [PROFILE_ALLOC] = "heap",
                                                      [PROFILE_CONTENTION] = "mutex",
                                                      [PROFILE_THREADS] = "goroutine"};

static const char MUTEX_OFF[] = "the app has mutex profiling off, so there are no contention profiles; "
                                "call runtime.SetMutexProfileFraction(100) when it starts";

struct port_window {
    struct pprof_port *port;
    profiler_done *done; /* NULL while closed */
    void *context;
    struct event *timer;
    struct http_call *call;
    struct go_readings readings;
    int64_t start, end, retry; /* `start` is calendar time, `end` steady */
    /* An app that exits takes its port with it, so a window that may outlast the app is read every second. */
    bool sliced;
    bool ever_delivered, needs_slices;
    char problem[PROBLEM_BYTES];
};

struct pprof_port {
    struct pprof_port_options options;
    struct http_client *client;
    struct port_window windows[PROFILE_TYPE_COUNT];
    bool paused, answered, mutex_off;
    int64_t born;
    struct {
        struct event *timer;
        struct http_call *call;
        char header[MUTEX_HEADER_BYTES];
        int64_t retry;
    } probe;
};

static int64_t next_retry(int64_t *retry, int64_t longest) {
    return *retry = MIN(MAX(*retry * 2, FIRST_RETRY), longest);
}

static void describe_silence(const struct pprof_port *port, char out[PROBLEM_BYTES]) {
    snprintf(out, PROBLEM_BYTES,
             "nothing answers on port %u of the pod's loopback; have the app serve net/http/pprof there, "
             "or correct podprof.dev/pprof-port",
             port->options.port);
}

unsigned pprof_port_types(const struct pprof_port *port) {
    return port->answered ? port->options.types & ~(port->mutex_off ? PROFILE_BIT(PROFILE_CONTENTION) : 0) : 0;
}

/* ---- The probe: whether the port is up, and whether the app profiles its mutexes ---- */

static void probe_answered(struct pprof_port *port) {
    unsigned before = pprof_port_types(port);
    bool told = strstr(port->probe.header, "\nsampling period="); /* an app that is starting may serve something else */
    port->answered = true;
    if (told)
        port->mutex_off = strstr(port->probe.header, "\nsampling period=0\n");
    if ((port->mutex_off || !told) && port->options.types & PROFILE_BIT(PROFILE_CONTENTION))
        timer_set(port->probe.timer, next_retry(&port->probe.retry, MUTEX_CHECK_PERIOD));
    if (pprof_port_types(port) != before && port->options.changed)
        port->options.changed(port->options.context, port->options.container);
}

static void probe_data(void *context, const char *bytes, size_t count) {
    struct pprof_port *port = context;
    size_t length = strlen(port->probe.header), room = MUTEX_HEADER_BYTES - 1 - length;
    memcpy(port->probe.header + length, bytes, MIN(count, room));
    if (count >= room) {
        http_call_cancel(TAKE(port->probe.call));
        probe_answered(port);
    }
}

static void probe_done(void *context, struct http_reply *reply) {
    struct pprof_port *port = context;
    port->probe.call = NULL;
    if (reply->status)
        probe_answered(port);
    else
        timer_set(port->probe.timer, next_retry(&port->probe.retry, LONGEST_RETRY));
}

static void probe(evutil_socket_t fd UNUSED, short events UNUSED, void *context) {
    struct pprof_port *port = context;
    if (port->probe.call || port->paused)
        return;
    char url[80];
    struct error err;
    snprintf(url, sizeof url, "http://localhost:%u/debug/pprof/mutex?debug=1", port->options.port);
    memset(port->probe.header, 0, sizeof port->probe.header);
    struct http_request request = {.url = url, .on_data = probe_data, .timeout = REPLY_PATIENCE, .direct = true};
    if (!(port->probe.call = http_client_send(port->client, &request, probe_done, port, &err)))
        timer_set(port->probe.timer, LONGEST_RETRY);
}

/* ---- Windows ---- */

PRINTF_LIKE(2) static void set_problem(struct port_window *window, const char *format, ...);
static void set_problem(struct port_window *window, const char *format, ...) {
    int used = snprintf(window->problem, PROBLEM_BYTES, "/debug/pprof/%s on port %u ", PAGES[window->readings.type],
                        window->port->options.port);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(window->problem + used, PROBLEM_BYTES - (size_t)used, format, arguments);
    va_end(arguments);
    utf8_mend(window->problem, strlen(window->problem));
}

static void explain_error(struct port_window *window, const struct error *err) {
    if (err->code == EFBIG)
        set_problem(window, "is larger than the %zu KiB that the sidecar can decode; raise podprof.dev/sidecar-memory",
                    go_reply_limit(window->readings.budget) >> 10);
    else if (err->code == ESTALE)
        set_problem(window, "went back to lower totals: the app restarted during the window; the next will be whole");
    else
        set_problem(window, "is not Go's profile (%.160s); check podprof.dev/pprof-port", err->text);
}

static void explain_refusal(struct port_window *window, const struct http_reply *reply) {
    const char *body = buffer_text(&reply->body);
    if (reply->error.code == EFBIG) {
        explain_error(window, &reply->error);
    } else if (reply->error.code == EHOSTUNREACH) {
        describe_silence(window->port, window->problem);
    } else if (!reply->status) {
        set_problem(window, "gave no whole reply (%.160s); the app has restarted, or is stuck", reply->error.text);
    } else if (strstr(body, "cpu profiling already in use")) {
        set_problem(window, "is busy with someone else's CPU profile, and Go allows one at a time; "
                            "stop the other profiler, or use podprof.dev/runtime: go");
    } else if (strstr(body, "exceeds server's WriteTimeout")) {
        window->needs_slices = window->sliced = true;
        set_problem(window, "allows no profile as long as its WriteTimeout; raise that above one second");
    } else {
        set_problem(window, "answers with status %d; have the app serve net/http/pprof there, with no password",
                    reply->status);
    }
}

static void close_window(struct port_window *window) {
    struct pprof_port *port = window->port;
    http_call_cancel(TAKE(window->call));
    evtimer_del(window->timer);

    AUTO(buffer_release) struct buffer bytes = {0};
    struct error err;
    struct profile profile = {.container = port->options.container,
                              .type = window->readings.type,
                              .language = runtimes[RUNTIME_GO].language,
                              .start = window->start};
    bool made = go_readings_suffice(&window->readings);
    char problem[PROBLEM_BYTES] = "the window was cut short before the app's pprof port had answered";
    if (made && !(made = go_readings_write(&window->readings, &bytes, &profile.start, &profile.duration, &err)))
        explain_error(window, &err);
    if (made && profile.type == PROFILE_CONTENTION && port->mutex_off) {
        made = false;
        snprintf(window->problem, PROBLEM_BYTES, "%s", MUTEX_OFF);
    }
    struct pprof_summary summary;
    if (made && profile.type == PROFILE_CONTENTION && pprof_summarize(bytes.data, bytes.length, &summary, &err) &&
        !summary.total)
        timer_set(port->probe.timer, 0); /* the app may have turned mutex profiling off, or restarted without it */
    if (made)
        window->problem[0] = '\0';
    else if (window->problem[0])
        memcpy(problem, window->problem, sizeof problem);
    window->ever_delivered |= made;
    go_readings_release(&window->readings);
    profile.bytes = bytes.data, profile.size = bytes.length;
    TAKE(window->done)(window->context, made ? &profile : NULL, made ? NULL : problem);
}

static void take_reply(void *context, struct http_reply *reply) {
    struct port_window *window = context;
    enum profile_type type = window->readings.type;
    struct error err = reply->error;
    window->call = NULL;
    bool taken = http_reply_ok(reply) && go_readings_add(&window->readings, &reply->body, &err);
    if (taken)
        window->retry = 0, window->problem[0] = '\0';
    else if (http_reply_ok(reply))
        explain_error(window, &err);
    else
        explain_refusal(window, reply);
    if (reply->status && !window->port->answered)
        timer_set(window->port->probe.timer, 0);

    /* Go counts a CPU profile in whole seconds. Asking again for what is too large would only burden the app. */
    int64_t left = window->end - clock_steady();
    bool too_large = !taken && err.code == EFBIG;
    bool needs_second_reading = taken && !go_readings_suffice(&window->readings);
    bool is_over = left <= (type == PROFILE_CPU ? SECOND / 2 : 0);
    if (too_large || (is_over && !needs_second_reading))
        close_window(window);
    else if (!taken)
        timer_set(window->timer, MIN(left, next_retry(&window->retry, SLICE)));
    else if (type == PROFILE_CPU) /* the request itself lasts for its slice */
        timer_set(window->timer, 0);
    else
        timer_set(window->timer, window->sliced ? MIN(left, SLICE) : left);
}

static void ask(evutil_socket_t fd UNUSED, short events UNUSED, void *context) {
    struct port_window *window = context;
    enum profile_type type = window->readings.type;
    char url[96];
    int used = snprintf(url, sizeof url, "http://localhost:%u/debug/pprof/%s", window->port->options.port, PAGES[type]);
    int64_t seconds = 0;
    if (type == PROFILE_CPU) {
        seconds = window->sliced ? 1 : MAX(1, (window->end - clock_steady() + SECOND / 2) / SECOND);
        snprintf(url + used, sizeof url - (size_t)used, "?seconds=%" PRId64, seconds);
    }
    struct error err;
    struct http_request request = {.url = url,
                                   .timeout = seconds * SECOND + REPLY_PATIENCE,
                                   .reply_limit = go_reply_limit(window->readings.budget),
                                   .direct = true};
    if (!(window->call = http_client_send(window->port->client, &request, take_reply, window, &err))) {
        set_problem(window, "could not be asked for: %.200s", err.text);
        close_window(window);
    }
}

bool pprof_port_collect(struct pprof_port *port, enum profile_type type, int64_t duration, profiler_done *done,
                        void *context, struct error *err) {
    struct port_window *window = &port->windows[type];
    if (!(port->options.types & PROFILE_BIT(type)))
        return error_set(err, ENOTSUP, "a pprof port gives no %s profiles", profile_type_name(type));
    if (port->paused)
        return error_set(err, EAGAIN, "profiling is paused");
    if (window->done)
        return error_set(err, EBUSY, "a %s profile is under way", profile_type_name(type));
    if (profile_type_is_snapshot(type))
        duration = port->options.last_snapshots ? PROFILER_UNTIL_FLUSH : 0;
    bool endless = duration == PROFILER_UNTIL_FLUSH;
    window->done = done, window->context = context, window->retry = 0;
    window->start = clock_calendar();
    window->end = endless ? INT64_MAX : clock_steady() + duration;
    window->sliced = endless || !window->ever_delivered || window->needs_slices; /* a Job has only its first */
    window->readings = (struct go_readings){.type = type, .budget = port->options.memory_budget, .from_start = endless};
    timer_set(window->timer, 0);
    return true;
}

void pprof_port_flush(struct pprof_port *port) {
    for (struct port_window *window = port->windows; window < port->windows + PROFILE_TYPE_COUNT; window++)
        if (window->done)
            close_window(window);
}

void pprof_port_pause(struct pprof_port *port, bool paused) {
    if (port->paused == paused)
        return;
    port->paused = paused;
    if (paused)
        pprof_port_flush(port);
    else
        timer_set(port->probe.timer, 0);
}

static void add_once(cJSON *problems, const char *sentence) {
    const cJSON *known;
    cJSON_ArrayForEach (known, problems)
        if (cJSON_IsString(known) && strcmp(known->valuestring, sentence) == 0)
            return;
    cJSON_AddItemToArray(problems, cJSON_CreateString(sentence));
}

void pprof_port_describe(const struct pprof_port *port, cJSON *problems) {
    char silence[PROBLEM_BYTES];
    describe_silence(port, silence);
    bool starting = !port->answered && clock_steady() - port->born < START_UP_GRACE;
    if (!port->answered && !port->paused && !starting)
        add_once(problems, silence);
    if (port->mutex_off && port->options.types & PROFILE_BIT(PROFILE_CONTENTION))
        add_once(problems, MUTEX_OFF);
    for (const struct port_window *window = port->windows; window < port->windows + PROFILE_TYPE_COUNT; window++)
        if (window->problem[0] && strcmp(window->problem, MUTEX_OFF) != 0 &&
            !(starting && strcmp(window->problem, silence) == 0))
            add_once(problems, window->problem);
}

struct pprof_port *pprof_port_new(struct event_base *loop, const struct pprof_port_options *options,
                                  struct error *err) {
    struct pprof_port *port = calloc(1, sizeof *port);
    if (!port) {
        error_no_memory(err);
        return NULL;
    }
    port->options = *options;
    port->options.types &= PPROF_PORT_TYPES;
    port->born = clock_steady();
    bool whole = (port->probe.timer = evtimer_new(loop, probe, port));
    for (struct port_window *window = port->windows; window < port->windows + PROFILE_TYPE_COUNT; window++) {
        window->port = port;
        whole = (window->timer = evtimer_new(loop, ask, window)) && whole;
    }
    if (!(whole || error_no_memory(err)) || !(port->client = http_client_new(loop, NULL, err))) {
        pprof_port_free(port);
        return NULL;
    }
    timer_set(port->probe.timer, 0);
    return port;
}

void pprof_port_free(struct pprof_port *port) {
    if (!port)
        return;
    release_http_client(&port->client);
    for (struct port_window *window = port->windows; window < port->windows + PROFILE_TYPE_COUNT; window++) {
        go_readings_release(&window->readings);
        timer_free(window->timer);
    }
    timer_free(port->probe.timer);
    free(port);
}
