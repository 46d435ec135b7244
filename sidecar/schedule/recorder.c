#include "sidecar/schedule/recorder.h"

#include <errno.h>
#include <string.h>

#include "common/log.h"

struct recording {
    struct recorder *recorder;
    size_t container;
    bool open, expected;
    enum profile_type type;
    int64_t asked_duration;
    double scale;
    char *name;             /* the turn's, or NULL */
    char *problem;          /* why the last expected profile did not come, or NULL */
    profiler_done *watcher; /* a capture's, or NULL */
    void *watcher_context;
};

struct recorder {
    struct recorder_options options;
    struct recording windows[][PROFILE_TYPE_COUNT];
};

/* `window` is NULL for a profile that nobody asked for. */
static void enqueue(struct recorder *recorder, const struct profile *profile, const struct recording *window) {
    struct envelope envelope = {.container = (uint32_t)profile->container,
                                .type = profile->type,
                                .start = profile->start,
                                .duration = profile->duration,
                                .size = profile->size,
                                .asked_duration = window ? window->asked_duration : 0,
                                .unasked = !window,
                                .captured = window && window->watcher,
                                .ended = profile->ended};
    snprintf(envelope.language, sizeof envelope.language, "%s", profile->language);
    snprintf(envelope.name, sizeof envelope.name, "%s", window && window->name ? window->name : "");
    uploader_add(recorder->options.uploader, &envelope, profile->bytes, window ? window->scale : 1);
}

static void note_problem(struct recording *window, const char *problem) {
    const char *container = window->recorder->options.config->containers[window->container].name;
    bool is_news = problem && (!window->problem || strcmp(problem, window->problem) != 0);
    if (is_news)
        log_line(LOG_LEVEL_WARNING, LOG_FIELDS("container", container), "No %s profile: %s",
                 profile_type_name(window->type), problem);
    free(window->problem);
    window->problem = problem ? strdup(problem) : NULL;
}

static void on_collected(void *context, const struct profile *profile, const char *problem) {
    struct recording *window = context;
    struct recorder *recorder = window->recorder;
    bool is_missed = !profile && window->expected;
    if (profile) {
        enqueue(recorder, profile, window);
        note_problem(window, NULL);
    } else if (is_missed) {
        note_problem(window, problem);
    }
    queue_count_window_closed(recorder->options.queue, is_missed);
    window->open = false;
    free(TAKE(window->name));
    if (window->watcher)
        TAKE(window->watcher)(window->watcher_context, profile, problem);
    recorder->options.closed(recorder->options.context);
}

static bool open_window(struct recorder *recorder, size_t container, const struct turn *turn,
                        enum expectation expectation, struct error *err) {
    struct recording *window = &recorder->windows[container][turn->type];
    if (window->open)
        return error_set(err, EBUSY, "one is already under way");
    window->recorder = recorder;
    window->container = container;
    window->type = turn->type;
    if (!profiler_collect(recorder->options.profiler, container, turn->type, turn->duration, on_collected, window, err))
        return false;
    window->open = true;
    window->expected = expectation == PROFILE_IS_EXPECTED;
    window->asked_duration = turn->duration;
    window->scale = turn->scale ?: 1;
    window->name = *turn->name ? strdup(turn->name) : NULL; /* without it the profile still goes, as an offline one */
    queue_count_window_opened(recorder->options.queue);
    return true;
}

void recorder_open(struct recorder *recorder, size_t container, const struct turn *turn, enum expectation expectation) {
    struct recording *window = &recorder->windows[container][turn->type];
    struct error err;
    if (!window->open && !open_window(recorder, container, turn, expectation, &err))
        note_problem(window, err.text);
}

bool recorder_open_capture(struct recorder *recorder, size_t container, const struct turn *turn, profiler_done *watcher,
                           void *context, struct error *err) {
    if (!open_window(recorder, container, turn, PROFILE_IS_OPTIONAL, err))
        return false;
    recorder->windows[container][turn->type].watcher = watcher;
    recorder->windows[container][turn->type].watcher_context = context;
    return true;
}

void recorder_open_all(struct recorder *recorder, size_t container, unsigned types, int64_t duration, double scale,
                       enum expectation expectation) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        if (!(types & PROFILE_BIT(type)))
            continue;
        bool is_taken_now = profile_type_is_snapshot(type) && duration != PROFILER_UNTIL_FLUSH;
        const struct turn turn = {
            .type = type, .duration = is_taken_now ? 0 : duration, .scale = is_taken_now ? 1 : scale};
        recorder_open(recorder, container, &turn, expectation);
    }
}

void recorder_take_unasked(struct recorder *recorder, const struct profile *profile) {
    enqueue(recorder, profile, NULL);
    recorder->options.closed(recorder->options.context);
}

unsigned recorder_open_types(const struct recorder *recorder, size_t container) {
    unsigned types = 0;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (recorder->windows[container][type].open)
            types |= PROFILE_BIT(type);
    return types;
}

const char *recorder_problem(const struct recorder *recorder, size_t container, enum profile_type type) {
    return recorder->windows[container][type].problem;
}

struct recorder *recorder_new(const struct recorder_options *options, struct error *err) {
    struct recorder *recorder =
        calloc(1, sizeof *recorder + options->config->container_count * sizeof *recorder->windows);
    if (recorder)
        recorder->options = *options;
    else
        error_no_memory(err);
    return recorder;
}

void recorder_free(struct recorder *recorder) {
    for (size_t i = 0; recorder && i < recorder->options.config->container_count; i++) {
        for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
            free(recorder->windows[i][type].name);
            free(recorder->windows[i][type].problem);
        }
    }
    free(recorder);
}
