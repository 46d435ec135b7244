#include "webhook/server/reports/announcer.h"

#include <errno.h>

#include "common/kube_events.h"
#include "common/log.h"
#include "common/timer.h"

#define PAUSE (SECOND / ANNOUNCER_POSTS_PER_SECOND)

/* `failure` is NULL if it went well. */
static void end_post(struct announcer *self, const struct error *failure) {
    int64_t now = clock_steady();
    timer_set(self->timer, PAUSE);
    self->posted += !failure;
    self->failed += failure != NULL;
    if (!failure)
        return;
    if (!self->last_complaint || now - self->last_complaint >= ANNOUNCER_RETRY_SECONDS * SECOND) {
        self->last_complaint = now;
        log_warning("cannot post an Event about %s, and will try again: %s", self->key, failure->text);
    }
    struct open_case *open = casebook_find(self->book, self->key);
    if (open) {
        open->next_result = 0;
        open->due = now + ANNOUNCER_RETRY_SECONDS * SECOND;
    }
}

static void on_posted(void *context, struct http_reply *reply) {
    struct announcer *self = context;
    struct error err;
    self->call = NULL;
    end_post(self, kube_event_result(reply, &err) ? NULL : &err);
}

static cJSON *parse_own(const char *text) {
    return json_parse(text, strlen(text), &(struct error){0});
}

static void post(struct announcer *self, const cJSON *about, const cJSON *result) {
    const cJSON *properties = json_get(result, "properties");
    /* In `audit` mode nobody is to be bothered, but for the news that that is about to end. */
    bool is_mild = text_is(json_text(properties, "mode", NULL), policy_mode_names[MODE_AUDIT]) &&
                   !text_is(json_text(result, "rule", NULL), TOPIC_EXCEPTION_ENDS);
    const struct kube_event event = {.about = {json_text(about, "apiVersion", ""), json_text(about, "kind", ""),
                                               json_text(about, "namespace", ""), json_text(about, "name", ""),
                                               json_text(about, "uid", "")},
                                     .reporter = "podprof-webhook",
                                     .reason = properties ? "VersionPolicy" : "Profiling",
                                     .message = json_text(result, "message", ""),
                                     .is_warning = !is_mild};
    struct error err = {ENOMEM, "out of memory"};
    self->call = about && result ? kube_event_post(self->api, &event, on_posted, self, &err) : NULL;
    if (!self->call)
        end_post(self, &err);
}

/* News is due at 0, and so goes before any repeat. NULL if nothing is due. */
static struct open_case *most_overdue(const struct casebook *book, int64_t now) {
    struct open_case *chosen = NULL;
    for (size_t i = 0; i < book->count; i++)
        if (book->cases[i]->due < (chosen ? chosen->due : now) && !casebook_is_silent(book, i))
            chosen = book->cases[i];
    return chosen;
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct announcer *self = context;
    int64_t now = clock_steady();
    struct open_case *open = most_overdue(self->book, now);
    if (!open) {
        timer_set(self->timer, SECOND);
        return;
    }
    AUTO(release_json) cJSON *about = parse_own(casebook_about(self->book, open)), *results = parse_own(open->results);
    const cJSON *result = cJSON_GetArrayItem(results, (int)open->next_result);
    open->next_result = (open->next_result + 1) % open->count;
    if (!open->next_result)
        open->due = now + ANNOUNCER_REPEAT_SECONDS * SECOND;
    snprintf(self->key, sizeof self->key, "%s", open->key);
    post(self, about, result);
}

bool announcer_start(struct announcer *announcer, struct event_base *loop, struct kube_api *api, struct casebook *book,
                     struct error *err) {
    *announcer = (struct announcer){.api = api, .book = book, .timer = evtimer_new(loop, on_timer, announcer)};
    if (!announcer->timer)
        return error_no_memory(err);
    timer_set(announcer->timer, SECOND);
    return true;
}

void announcer_release(struct announcer *announcer) {
    http_call_cancel(TAKE(announcer->call));
    timer_free(TAKE(announcer->timer));
}
