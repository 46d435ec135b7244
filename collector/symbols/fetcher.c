#include "collector/symbols/fetcher.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "collector/symbols/symbolizer.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/metrics.h"

struct request {
    char build_id[2 * ELF_MAX_BUILD_ID + 1];
    char namespace[SHELF_MAX_NAMESPACE + 1]; /* that asked first */
    int64_t asked;                           /* 0 once it has ended */
    int64_t ended, retry_at;
    struct error failure;
};

struct fetcher {
    struct shelf *shelf;
    const char *url;
    pthread_t thread;
    atomic_bool is_stopping;
    _Atomic int64_t found, missing, failed;
    pthread_cond_t wake;
    pthread_mutex_t lock; /* guards the rest */
    size_t count;
    struct request requests[FETCHER_MAX_BUILDS];
};

bool fetcher_is_server_url(const char *url) {
    return (strncmp(url, "http://", strlen("http://")) == 0 || strncmp(url, "https://", strlen("https://")) == 0) &&
           !strpbrk(url, " \t\n");
}

/* ---- The thread ---- */

static bool download(struct fetcher *fetcher, const char *build_id, struct buffer *path, struct error *err) {
    static const char *const INHERITED[] = {"http_proxy=", "https_proxy=", "HTTPS_PROXY=", "no_proxy=", "NO_PROXY="};
    AUTO(buffer_release) struct buffer server = {0};
    AUTO(buffer_release) struct buffer folder = {0};
    if (!buffer_printf(&server, "DEBUGINFOD_URLS=%s", fetcher->url) ||
        !buffer_printf(&folder, "DEBUGINFOD_CACHE_PATH=%s", shelf_clear_downloads(fetcher->shelf)))
        return error_no_memory(err);
    char *environment[COUNT_OF(INHERITED) + 3] = {server.data, folder.data};
    size_t count = 2;
    for (size_t i = 0; i < COUNT_OF(INHERITED); i++) {
        char **variable = environ;
        while (*variable && strncmp(*variable, INHERITED[i], strlen(INHERITED[i])) != 0)
            variable++;
        if (*variable)
            environment[count++] = *variable;
    }
    int64_t room = shelf_room(fetcher->shelf);
    if (room < SHELF_LEAST_FILE_BYTES)
        return error_set(err, ENOSPC, "the collector's disk is too full for its files");
    char max_bytes[24];
    snprintf(max_bytes, sizeof max_bytes, "%" PRId64, room);
    const struct symbolizer_job job = {.arguments = {"fetch", build_id, max_bytes},
                                       .environment = environment,
                                       .file = -1,
                                       .seconds = SYMBOLIZER_FETCH_SECONDS,
                                       .stop = &fetcher->is_stopping};
    return symbolizer_run(&job, path, err);
}

/* Returns the seconds for which a failure stands, or 0. */
static int64_t fetch(struct fetcher *fetcher, const char *build_id, struct error *err) {
    AUTO(buffer_release) struct buffer path = {0};
    bool is_downloaded = download(fetcher, build_id, &path, err);
    bool is_shelved = is_downloaded && shelf_add_download(fetcher->shelf, buffer_text(&path), build_id, err);
    shelf_clear_downloads(fetcher->shelf);
    if (is_shelved) {
        fetcher->found++;
        return 0;
    }
    if (err->code == ENOENT) {
        fetcher->missing++;
        error_set(err, ENOENT, "the debuginfod server does not have it");
        return FETCHER_MISSING_SECONDS;
    }
    fetcher->failed++;
    error_wrap(err, "the debuginfod server failed");
    log_warning("no debug file for build id %s: %s", build_id, err->text);
    return is_downloaded ? FETCHER_MISSING_SECONDS : FETCHER_FAILED_SECONDS; /* it would only send the same again */
}

static struct request *oldest_request(struct fetcher *fetcher) {
    struct request *oldest = NULL;
    for (struct request *each = fetcher->requests; each < fetcher->requests + fetcher->count; each++)
        if (each->asked && (!oldest || each->asked < oldest->asked))
            oldest = each;
    return oldest;
}

static void *work(void *context) {
    struct fetcher *fetcher = context;
    pthread_mutex_lock(&fetcher->lock);
    while (!fetcher->is_stopping) {
        struct request *request = oldest_request(fetcher);
        if (!request) {
            pthread_cond_wait(&fetcher->wake, &fetcher->lock);
            continue;
        }
        pthread_mutex_unlock(&fetcher->lock);
        struct error err = {0};
        int64_t pause = fetch(fetcher, request->build_id, &err);
        pthread_mutex_lock(&fetcher->lock);
        /* A file that came and is wanted again so soon was evicted. Without a pause, two could take turns for ever. */
        if (!pause)
            error_set(&err, ENOSPC, "it was fetched, but evicted at once: raise collector.maxSymbolsMb");
        request->asked = 0;
        request->ended = clock_steady();
        request->retry_at = request->ended + (pause ?: FETCHER_FAILED_SECONDS) * SECOND;
        request->failure = err;
    }
    pthread_mutex_unlock(&fetcher->lock);
    return NULL;
}

/* ---- Its callers ---- */

static struct request *find_request(struct fetcher *fetcher, const char *build_id) {
    for (struct request *each = fetcher->requests; each < fetcher->requests + fetcher->count; each++)
        if (strcmp(each->build_id, build_id) == 0)
            return each;
    return NULL;
}

static size_t count_waiting(const struct fetcher *fetcher, const char *namespace) {
    size_t count = 0;
    for (const struct request *each = fetcher->requests; each < fetcher->requests + fetcher->count; each++)
        count += each->asked && strncmp(each->namespace, namespace, SHELF_MAX_NAMESPACE) == 0;
    return count;
}

/* A full table forgets the request that ended first, which costs only asking again. NULL if all are waiting. */
static struct request *take_place(struct fetcher *fetcher) {
    if (fetcher->count < FETCHER_MAX_BUILDS)
        return &fetcher->requests[fetcher->count++];
    struct request *oldest = NULL;
    for (struct request *each = fetcher->requests; each < fetcher->requests + fetcher->count; each++)
        if (!each->asked && (!oldest || each->ended < oldest->ended))
            oldest = each;
    return oldest;
}

/* With the lock held. Returns the request that stands for the build, or NULL if there is no room for a new one. */
static const struct request *place_request(struct fetcher *fetcher, const char *namespace, const char *build_id) {
    int64_t now = clock_steady();
    struct request *request = find_request(fetcher, build_id);
    if (request && (request->asked || now < request->retry_at))
        return request;
    if (count_waiting(fetcher, namespace) >= FETCHER_MAX_WAITING)
        return NULL;
    if (!request && !(request = take_place(fetcher)))
        return NULL;
    *request = (struct request){.asked = now};
    snprintf(request->build_id, sizeof request->build_id, "%s", build_id);
    snprintf(request->namespace, sizeof request->namespace, "%s", namespace);
    pthread_cond_signal(&fetcher->wake);
    return request;
}

int64_t fetcher_ask(struct fetcher *fetcher, const char *namespace, const char *build_id, struct error *err) {
    pthread_mutex_lock(&fetcher->lock);
    const struct request *request = place_request(fetcher, namespace, build_id);
    int64_t asked = request ? request->asked : 0;
    if (request)
        *err = request->failure;
    else
        error_set(err, EAGAIN, "too many builds are waiting for debuginfod");
    pthread_mutex_unlock(&fetcher->lock);
    return asked;
}

bool fetcher_is_coming(struct fetcher *fetcher, const char *build_id) {
    pthread_mutex_lock(&fetcher->lock);
    const struct request *request = find_request(fetcher, build_id);
    bool is_coming = request && request->asked;
    pthread_mutex_unlock(&fetcher->lock);
    return is_coming;
}

struct fetcher *fetcher_start(struct shelf *shelf, const char *url, struct error *err) {
    AUTO(release_memory) struct fetcher *fetcher = calloc(1, sizeof *fetcher);
    if (!fetcher) {
        error_no_memory(err);
        return NULL;
    }
    fetcher->shelf = shelf;
    fetcher->url = url;
    pthread_mutex_init(&fetcher->lock, NULL);
    pthread_cond_init(&fetcher->wake, NULL);
    if ((errno = pthread_create(&fetcher->thread, NULL, work, fetcher))) {
        error_errno(err, "start a thread");
        return NULL;
    }
    return TAKE(fetcher);
}

void fetcher_stop(struct fetcher *fetcher) {
    if (!fetcher)
        return;
    pthread_mutex_lock(&fetcher->lock);
    fetcher->is_stopping = true;
    pthread_cond_signal(&fetcher->wake);
    pthread_mutex_unlock(&fetcher->lock);
    pthread_join(fetcher->thread, NULL);
    free(fetcher);
}

void fetcher_metrics(const struct fetcher *fetcher, struct buffer *out) {
    const char *name = "podprof_collector_debuginfod_requests_total";
    metrics_describe(out, name, "counter", "Debug files asked of the debuginfod server, by outcome.");
    metrics_value(out, name, METRIC_LABELS("outcome", "found"), (double)fetcher->found);
    metrics_value(out, name, METRIC_LABELS("outcome", "missing"), (double)fetcher->missing);
    metrics_value(out, name, METRIC_LABELS("outcome", "failed"), (double)fetcher->failed);
}
