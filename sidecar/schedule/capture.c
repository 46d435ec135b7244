#include "sidecar/schedule/capture.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/file.h"
#include "common/log.h"
#include "contract/annotations.h"
#include "contract/capture.h"

#define FOLDER "/capture"
#define REPORT_FILE FOLDER "/report.json"
#define KEPT_FOLDER FOLDER "/kept"
#define APPS_APPEAR_BY (10 * SECOND)
enum { REPORT_MAX_BYTES = 1 << 20, KEPT_MAX_BYTES = 128 << 20 };

/* One profile that is wanted. */
struct shot {
    struct capture *capture;
    size_t container;
    enum profile_type type;
};

struct capture {
    struct schedule_context *context;
    const struct queue *queue;
    struct buffer report_file, kept_folder;
    int64_t worker_started;

    cJSON *report; /* of the last value that was seen */
    struct capture_request request;
    size_t open_windows, taken, kept_bytes;
    int64_t ends, copies_expire;
    struct shot shots[][PROFILE_TYPE_COUNT];
};

/* ---- The report. cJSON's calls take NULL, so running out of memory only leaves things out ---- */

static void set_state(struct capture *capture, const char *state) {
    cJSON_DeleteItemFromObjectCaseSensitive(capture->report, "state");
    cJSON_AddStringToObject(capture->report, "state", state);
    AUTO(buffer_release) struct buffer text = {0};
    struct error err = {.text = "out of memory"};
    if (!json_append(&text, capture->report) ||
        !file_replace(capture->report_file.data, text.data, text.length, 0600, &err))
        log_warning("The capture cannot be noted, so a restart would repeat it: %s.", err.text);
}

static void fail(struct capture *capture, const char *why) {
    log_warning("The capture failed: %s.", why);
    cJSON_AddStringToObject(capture->report, "problem", why);
    set_state(capture, CAPTURE_FAILED);
}

static cJSON *add_result(const struct shot *shot) {
    const struct capture *capture = shot->capture;
    cJSON *result = cJSON_CreateObject();
    if (!cJSON_AddItemToArray(json_get(capture->report, "profiles"), result)) {
        cJSON_Delete(result);
        return NULL;
    }
    cJSON_AddStringToObject(result, "container", capture->context->config->containers[shot->container].name);
    cJSON_AddStringToObject(result, "type", profile_type_name(shot->type));
    return result;
}

/* ---- The end ---- */

static bool keep(struct capture *capture, const struct profile *profile, struct error *err) {
    const struct sidecar_config *config = capture->context->config;
    size_t room = config->queue_bytes / 2;
    if (capture->kept_bytes + profile->size > room)
        return error_set(err, EFBIG, "the copies may take %zu bytes; ask for fewer types, or raise %s", room,
                         annotation_key(ANNOTATION_SIDECAR_MEMORY));
    AUTO(buffer_release) struct buffer path = {0};
    if (!buffer_printf(&path, "%s/%s", capture->kept_folder.data, config->containers[profile->container].name))
        return error_no_memory(err);
    if (!file_make_folders(path.data, 0700, err))
        return false;
    if (!buffer_printf(&path, "/%s", profile_type_name(profile->type)))
        return error_no_memory(err);
    capture->kept_bytes += profile->size;
    return file_replace(path.data, profile->bytes, profile->size, 0600, err);
}

static void finish(struct capture *capture) {
    capture->context->reserved_types = 0;
    capture->copies_expire = clock_steady() + SECOND * 60 * CAPTURE_KEPT_MINUTES;
    schedule_review_soon(capture->context);
    if (!capture->taken) {
        fail(capture, "no container gave a profile");
        return;
    }
    log_info("The capture is done. Profiles: %zu.", capture->taken);
    set_state(capture, CAPTURE_DONE);
}

static void on_recorded(void *context, const struct profile *profile, const char *problem) {
    const struct shot *shot = context;
    struct capture *capture = shot->capture;
    cJSON *result = add_result(shot);
    struct error err;
    if (profile) {
        capture->taken++;
        cJSON_AddNumberToObject(result, "bytes", (double)profile->size);
        cJSON_AddNumberToObject(result, "seconds", (double)profile->duration / SECOND);
        cJSON_AddNumberToObject(result, "queueId", (double)queue_last_id(capture->queue));
        if (capture->request.keeps && !keep(capture, profile, &err))
            cJSON_AddStringToObject(result, "notKept", err.text);
    } else {
        cJSON_AddStringToObject(result, "problem", problem);
    }
    if (--capture->open_windows == 0)
        finish(capture);
}

/* ---- The start ---- */

/* With no process in sight, a window still ends in a profile or in the reason why there is none. */
static unsigned wanted_types(const struct capture *capture, size_t container) {
    unsigned allowed = capture->context->config->containers[container].types;
    unsigned available = profiler_types(capture->context->profiler, container) & allowed;
    unsigned first_allowed = allowed & -allowed;
    return capture->request.types ?: available ?: first_allowed;
}

static bool open_window(struct shot *shot, int64_t duration, struct error *err) {
    const struct schedule_context *context = shot->capture->context;
    if (!(context->config->containers[shot->container].types & PROFILE_BIT(shot->type)))
        return error_set(err, ENOTSUP, "%s left it out when the pod was made", annotation_key(ANNOTATION_TYPES));
    const struct turn turn = {.type = shot->type, .duration = profile_type_is_snapshot(shot->type) ? 0 : duration};
    return recorder_open_capture(context->recorder, shot->container, &turn, on_recorded, shot, err);
}

static void open_windows(struct capture *capture, size_t container, int64_t duration) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if (!(wanted_types(capture, container) & PROFILE_BIT(type)))
            continue;
        struct shot *shot = &capture->shots[container][type];
        *shot = (struct shot){capture, container, type};
        struct error err;
        if (open_window(shot, duration, &err))
            capture->open_windows++;
        else
            cJSON_AddStringToObject(add_result(shot), "problem", err.text);
    }
}

static void start(struct capture *capture) {
    struct schedule_context *context = capture->context;
    int64_t duration =
        capture->request.seconds * SECOND ?: MIN(context->config->schedule.window, CAPTURE_MAX_SECONDS * SECOND);
    bool is_in_the_way = false;
    for (size_t i = 0; i < context->config->container_count; i++) {
        context->reserved_types |= wanted_types(capture, i);
        is_in_the_way |= (recorder_open_types(context->recorder, i) & wanted_types(capture, i)) != 0;
    }
    if (is_in_the_way)
        profiler_flush(context->profiler);
    capture->ends = clock_steady() + duration;
    cJSON_AddNumberToObject(capture->report, "seconds", (double)duration / SECOND);
    log_info("A capture of %g seconds begins, as %s asks.", (double)duration / SECOND,
             annotation_key(ANNOTATION_CAPTURE));
    set_state(capture, CAPTURE_RUNNING);
    for (size_t i = 0; i < context->config->container_count; i++)
        open_windows(capture, i, duration);
    if (capture->open_windows)
        schedule_review_soon(context);
    else
        finish(capture);
}

static bool can_start(struct capture *capture, const char *value, struct error *err) {
    const struct schedule_facts *schedule = &schedule_kinds[capture->context->config->schedule.kind];
    if (!capture_request_parse(value, &capture->request))
        return error_set(err, EINVAL, "%s: %s", annotation_key(ANNOTATION_CAPTURE), capture->request.mistake);
    if (capture->context->paused)
        return error_set(err, EAGAIN, "sampling is paused; run `podprof resume`, and ask again");
    if (!schedule->repeats)
        return error_set(err, EBUSY, "the %s schedule keeps every window open until shutdown", schedule->name);
    return true;
}

/* A new worker has yet to hear from the apps. */
static bool awaits_apps(const struct capture *capture) {
    bool are_all_settled = true;
    for (size_t i = 0; i < capture->context->config->container_count; i++)
        are_all_settled &= profiler_is_settled(capture->context->profiler, i);
    return !are_all_settled && clock_steady() - capture->worker_started < APPS_APPEAR_BY;
}

static void remove_copies(struct capture *capture) {
    file_remove_tree(capture->kept_folder.data);
    capture->kept_bytes = 0;
    capture->copies_expire = INT64_MAX;
}

void capture_follow(struct capture *capture, const char *value) {
    if (clock_steady() >= capture->copies_expire)
        remove_copies(capture);
    if (strcmp(value, json_text(capture->report, "request", "")) == 0 || (*value && awaits_apps(capture)))
        return;
    if (capture->open_windows)
        profiler_flush(capture->context->profiler);
    cJSON *report = cJSON_CreateObject();
    if (!cJSON_AddStringToObject(report, "request", value) || !cJSON_AddArrayToObject(report, "profiles")) {
        cJSON_Delete(report);
        return; /* there may be memory at the next call */
    }
    cJSON_Delete(capture->report);
    capture->report = report;
    capture->taken = 0;
    remove_copies(capture);
    struct error err;
    if (!*value)
        set_state(capture, CAPTURE_NONE);
    else if (can_start(capture, value, &err))
        start(capture);
    else
        fail(capture, err.text);
}

/* ---- The whole ---- */

static bool is_queued(const struct queue *queue, uint64_t id) {
    for (const struct queued *entry = queue_oldest(queue); entry; entry = TAILQ_NEXT(entry, link))
        if (entry->id == id)
            return true;
    return false;
}

void capture_describe(const struct capture *capture, cJSON *status) {
    if (!capture || !capture->report) {
        cJSON_AddStringToObject(cJSON_AddObjectToObject(status, "capture"), "state", CAPTURE_NONE);
        return;
    }
    cJSON *report = cJSON_Duplicate(capture->report, true), *result;
    cJSON_ArrayForEach (result, json_get(report, "profiles")) {
        AUTO(release_json) cJSON *id = cJSON_DetachItemFromObjectCaseSensitive(result, "queueId");
        if (id)
            cJSON_AddBoolToObject(result, "queued", is_queued(capture->queue, (uint64_t)id->valuedouble));
    }
    if (capture->open_windows)
        cJSON_AddNumberToObject(report, "secondsLeft", (double)MAX(capture->ends - clock_steady(), 0) / SECOND);
    if (!cJSON_AddItemToObject(status, "capture", report))
        cJSON_Delete(report);
}

static void take_over(struct capture *capture) {
    capture->report = json_read_file(capture->report_file.data, REPORT_MAX_BYTES, &(struct error){0});
    capture->copies_expire = clock_steady() + SECOND * 60 * CAPTURE_KEPT_MINUTES;
    if (strcmp(json_text(capture->report, "state", ""), CAPTURE_RUNNING) == 0)
        fail(capture, "the sidecar's worker died meanwhile; its log says why");
}

struct capture *capture_new(struct schedule_context *context, const struct queue *queue, struct error *err) {
    const struct sidecar_config *config = context->config;
    AUTO(buffer_release) struct buffer folder = {0};
    struct capture *capture = calloc(1, sizeof *capture + config->container_count * sizeof *capture->shots);
    bool is_made = (capture && buffer_printf(&folder, "%s" FOLDER, config->volume) &&
                    buffer_printf(&capture->report_file, "%s" REPORT_FILE, config->volume) &&
                    buffer_printf(&capture->kept_folder, "%s" KEPT_FOLDER, config->volume));
    if (!is_made)
        error_no_memory(err);
    if (!is_made || !file_make_folders(folder.data, 0700, err)) {
        capture_free(capture);
        return NULL;
    }
    capture->context = context;
    capture->queue = queue;
    capture->worker_started = clock_steady();
    take_over(capture);
    return capture;
}

void capture_free(struct capture *capture) {
    if (!capture)
        return;
    cJSON_Delete(capture->report);
    buffer_release(&capture->report_file);
    buffer_release(&capture->kept_folder);
    free(capture);
}

bool capture_read_kept(const char *volume, const char *name, struct buffer *out, struct error *err) {
    const char *slash = strchr(name, '/');
    enum profile_type type;
    if (!slash || *name == '.' || !profile_type_find(slash + 1, &type))
        return error_set(err, EINVAL, "\"%s\" is not CONTAINER/TYPE", name);
    AUTO(buffer_release) struct buffer path = {0};
    if (!buffer_printf(&path, "%s" KEPT_FOLDER "/%.*s/%s", volume, (int)(slash - name), name, profile_type_name(type)))
        return error_no_memory(err);
    if (file_read(path.data, KEPT_MAX_BYTES, out, err))
        return true;
    if (err->code == ENOENT)
        error_set(err, ENOENT, "no %s is kept; a capture with " CAPTURE_KEEP_WORD " keeps its profiles for %d minutes",
                  name, CAPTURE_KEPT_MINUTES);
    return false;
}
