#include "sidecar/upload/uploader.h"

#include <errno.h>
#include <sys/param.h>

#include "common/timer.h"
#include "contract/annotations.h"
#include "sidecar/upload/attempt.h"
#include "sidecar/upload/road.h"

enum {
    ATTEMPTS_AT_ONCE = 8,
    RISKY_ATTEMPTS_AT_ONCE = 4, /* so that uploads which hang again and again leave room for the rest */
    WAITS_BEFORE_DOUBT = 3,
};

struct flush {
    void (*done)(void *context); /* NULL unless one is under way */
    void *context;
    int64_t deadline;
    unsigned earlier_login_failures;
};

struct uploader {
    struct backend *backend;
    struct queue *queue;
    struct health *health;
    struct event *timer; /* runs `pump` */
    LIST_HEAD(, attempt) attempts;
    unsigned attempt_count, risky_count;
    uint64_t last_released_id;
    enum cause queue_cause;
    struct flush flush;
    struct road (*roads)[PROFILE_TYPE_COUNT]; /* for each container */
};

void uploader_wake(struct uploader *uploader) {
    timer_set(uploader->timer, 0);
}

static bool is_flushing(const struct uploader *uploader) {
    return uploader->flush.done != NULL;
}

static struct road *road_of(const struct uploader *uploader, const struct queued *entry) {
    return &uploader->roads[entry->container][entry->type];
}

static struct lane *lane_of(const struct uploader *uploader, const struct queued *entry) {
    return road_lane(road_of(uploader, entry), entry->in_doubt);
}

/* ---- What follows from a verdict ---- */

static void free_attempt(struct uploader *uploader, struct attempt *attempt) {
    LIST_REMOVE(attempt, link);
    uploader->attempt_count--;
    uploader->risky_count -= attempt->is_risky;
    attempt_release(attempt);
    free(attempt);
}

static bool has_another_in_doubt(const struct uploader *uploader, const struct queued *entry) {
    for (const struct queued *other = queue_oldest(uploader->queue); other; other = TAILQ_NEXT(other, link))
        if (other != entry && other->in_doubt && road_of(uploader, other) == road_of(uploader, entry))
            return true;
    return false;
}

static void settle(struct uploader *uploader, struct queued *entry, enum outcome outcome,
                   const struct problem *problem) {
    struct road *road = road_of(uploader, entry);
    if (problem->cause || !has_another_in_doubt(uploader, entry)) /* the problem of one that is stuck stays in sight */
        health_report(uploader->health, &road->cause, problem);
    road_note_answer(road, entry->in_doubt, outcome != OUTCOME_OK);
    queue_settle(uploader->queue, entry, outcome);
}

/* A server that names a delay is busy, which is no fault of the profile's, unless it says so each time. */
static void hold_back(struct uploader *uploader, struct queued *entry, bool was_alone, struct setback *setback,
                      const struct problem *problem) {
    struct road *road = road_of(uploader, entry);
    if (problem->cause) /* being told to wait one's turn is neither good news nor bad */
        health_report(uploader->health, &road->cause, problem);
    road_note_setback(road, entry->in_doubt, setback);
    for (enum profile_type type = 0; setback->asked_delay && !setback->flushing && type < PROFILE_TYPE_COUNT; type++)
        road_note_told_to_wait(&uploader->roads[entry->container][type], setback->now + setback->asked_delay);
    if (setback->asked_delay && entry->attempts < WAITS_BEFORE_DOUBT)
        return;
    entry->in_doubt = true;
    road->is_suspect |= was_alone;
}

static void split_off(struct uploader *uploader, struct queued *entry) {
    entry->in_doubt = true;
    road_note_refused_batch(road_of(uploader, entry));
}

static bool queue_has_room_again(const struct queue *queue) {
    return queue_bytes(queue) <= queue_byte_limit(queue) / 2;
}

static void on_attempt_ended(void *context, struct attempt *attempt, const struct verdict *verdict, bool lost) {
    struct uploader *uploader = context;
    if (verdict->action != ACTION_DONE)
        queue_count_failed_attempt(uploader->queue);
    struct setback setback = {.now = clock_steady(), .asked_delay = verdict->delay, .flushing = is_flushing(uploader)};
    for (size_t i = 0; i < attempt->count; i++) {
        struct queued *entry = attempt->entries[i];
        entry->sending = false;
        entry->attempts++;
        lane_of(uploader, entry)->sending--;
        switch (verdict->action) {
        case ACTION_DONE:
            settle(uploader, entry, OUTCOME_OK, &verdict->problem);
            break;
        case ACTION_DROP:
            if (attempt->count > 1)
                split_off(uploader, entry);
            else
                settle(uploader, entry, lost ? DROPPED_LOST : DROPPED_REFUSED, &verdict->problem);
            break;
        case ACTION_RETRY:
            hold_back(uploader, entry, attempt->count == 1, &setback, &verdict->problem);
            break;
        case ACTION_RETRY_NOW:
            break;
        }
    }
    if (verdict->action == ACTION_DONE && queue_has_room_again(uploader->queue))
        health_report(uploader->health, &uploader->queue_cause, NULL);
    free_attempt(uploader, attempt);
    uploader_wake(uploader);
}

/* ---- Choosing what goes next ---- */

static bool is_risky(const struct uploader *uploader, const struct queued *entry) {
    return entry->in_doubt || road_of(uploader, entry)->is_suspect;
}

/* NEVER when time alone will not free it. */
static int64_t due_time(const struct uploader *uploader, const struct queued *entry) {
    if (entry->sending || entry->id > uploader->last_released_id)
        return NEVER;
    if (is_risky(uploader, entry) && uploader->risky_count >= RISKY_ATTEMPTS_AT_ONCE)
        return NEVER;
    return lane_due_time(lane_of(uploader, entry));
}

/* The least tried goes first, so a profile that the server chokes on does not block the ones behind it. */
static struct queued *choose(const struct uploader *uploader, int64_t now, int64_t *next_due) {
    struct queued *best = NULL;
    for (struct queued *entry = queue_oldest(uploader->queue); entry; entry = TAILQ_NEXT(entry, link)) {
        int64_t due = due_time(uploader, entry);
        if (due > now)
            *next_due = MIN(*next_due, due);
        else if (!best || entry->attempts < best->attempts)
            best = entry;
    }
    return best;
}

static bool may_share_a_request(const struct uploader *uploader, const struct queued *entry) {
    return uploader->backend->operations->size.batch_weight && !is_risky(uploader, entry);
}

static void fill_batch(const struct uploader *uploader, struct attempt *attempt, int64_t now) {
    const struct queued *first = attempt->entries[0];
    size_t weight = first->weight, most = uploader->backend->operations->size.batch_weight;
    for (struct queued *entry = queue_oldest(uploader->queue); entry && attempt->count < ATTEMPT_MAX_PROFILES;
         entry = TAILQ_NEXT(entry, link)) {
        bool may_join = entry != first && due_time(uploader, entry) <= now && may_share_a_request(uploader, entry);
        if (may_join && weight + entry->weight <= most) {
            weight += entry->weight;
            attempt->entries[attempt->count++] = entry;
        }
    }
}

static bool start_attempt(struct uploader *uploader, struct queued *first, int64_t now) {
    struct attempt *attempt = calloc(1, sizeof *attempt);
    if (!attempt)
        return false;
    attempt->backend = uploader->backend;
    attempt->queue = uploader->queue;
    attempt->ended = on_attempt_ended;
    attempt->context = uploader;
    attempt->started = now;
    attempt->is_risky = is_risky(uploader, first);
    attempt->entries[attempt->count++] = first;
    if (may_share_a_request(uploader, first))
        fill_batch(uploader, attempt, now);
    for (size_t i = 0; i < attempt->count; i++) {
        attempt->entries[i]->sending = true;
        lane_of(uploader, attempt->entries[i])->sending++;
    }
    LIST_INSERT_HEAD(&uploader->attempts, attempt, link);
    uploader->attempt_count++;
    uploader->risky_count += attempt->is_risky;
    attempt_start(attempt);
    return true;
}

/* Where requests go one at a time, each waits for the last only until that seems to hang. */
static int64_t next_free_time(const struct uploader *uploader) {
    const struct attempt *newest = LIST_FIRST(&uploader->attempts);
    if (!newest || !uploader->backend->operations->upload.one_request_at_a_time)
        return 0;
    return newest->started + MAX(uploader->backend->origin.config->retry_delay / 30, SECOND);
}

/* Returns when it next has something to start. */
static int64_t start_attempts(struct uploader *uploader) {
    while (uploader->attempt_count < ATTEMPTS_AT_ONCE && backend_is_ready(uploader->backend)) {
        int64_t now = clock_steady(), next_due = NEVER;
        struct queued *entry = choose(uploader, now, &next_due);
        if (!entry)
            return next_due;
        if (now < next_free_time(uploader))
            return next_free_time(uploader);
        if (!start_attempt(uploader, entry, now))
            return now + SECOND; /* there may be memory by then */
    }
    return NEVER;
}

static void drop_expired(struct uploader *uploader) {
    int64_t oldest_allowed = clock_steady() - SECOND * 3600 * UPLOAD_MAX_AGE_HOURS;
    for (;;) {
        struct queued *oldest = queue_oldest(uploader->queue);
        if (!oldest || oldest->sending || oldest->since >= oldest_allowed)
            return;
        queue_settle(uploader->queue, oldest, DROPPED_EXPIRED);
    }
}

/* ---- The flush at shutdown ---- */

static void cancel_attempts(struct uploader *uploader) {
    for (struct attempt *attempt = LIST_FIRST(&uploader->attempts), *next; attempt; attempt = next) {
        next = LIST_NEXT(attempt, link);
        free_attempt(uploader, attempt);
    }
}

static bool login_is_worth_hurrying(const struct uploader *uploader) {
    unsigned failures = backend_login_failures(uploader->backend) - uploader->flush.earlier_login_failures;
    return queue_length(uploader->queue) && !backend_is_ready(uploader->backend) && failures < FLUSH_ATTEMPTS;
}

static void end_flush(struct uploader *uploader) {
    cancel_attempts(uploader);
    while (queue_length(uploader->queue))
        queue_settle(uploader->queue, queue_oldest(uploader->queue), DROPPED_AT_SHUTDOWN);
    struct flush ended = uploader->flush;
    uploader->flush = (struct flush){0};
    ended.done(ended.context);
}

/* Returns when to look again, or NEVER once the flush is over. */
static int64_t continue_flush(struct uploader *uploader, int64_t next_due) {
    int64_t now = clock_steady();
    if (login_is_worth_hurrying(uploader)) {
        backend_hurry_login(uploader->backend);
        next_due = now + FLUSH_RETRY_DELAY;
    }
    bool may_yet_deliver = uploader->attempt_count || next_due != NEVER;
    if (may_yet_deliver && now < uploader->flush.deadline)
        return MIN(next_due, uploader->flush.deadline);
    end_flush(uploader);
    return NEVER;
}

void uploader_flush(struct uploader *uploader, int64_t time_limit, void (*done)(void *context), void *context) {
    uploader->flush = (struct flush){.done = done,
                                     .context = context,
                                     .deadline = clock_steady() + time_limit,
                                     .earlier_login_failures = backend_login_failures(uploader->backend)};
    for (size_t i = 0; i < uploader->backend->origin.config->container_count; i++)
        for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
            road_note_flush(&uploader->roads[i][type]);
    uploader_release(uploader);
}

/* ---- Taking profiles in ---- */

static void enqueue(struct uploader *uploader, const struct envelope *envelope, const void *bytes) {
    const struct queue_counts *counts = queue_counts(uploader->queue);
    uint64_t dropped_before = counts->outcomes[DROPPED_FULL];
    const char *sizing = annotation_key(ANNOTATION_SIDECAR_MEMORY);
    struct problem problem = {0};
    struct error err;
    if (!queue_add(uploader->queue, envelope, bytes, &err))
        problem_set(&problem, err.code == EFBIG ? CAUSE_QUEUE_FULL : CAUSE_STORAGE,
                    "A profile was dropped: %s. Raise %s, which sizes the queue.", err.text, sizing);
    else if (counts->outcomes[DROPPED_FULL] > dropped_before)
        problem_set(&problem, CAUSE_QUEUE_FULL,
                    "The queue of %zu bytes is full, so the oldest profiles are dropped. Mend what holds up the "
                    "uploads; %s sizes the queue.",
                    queue_byte_limit(uploader->queue), sizing);
    if (problem.cause)
        health_report(uploader->health, &uploader->queue_cause, &problem);
}

/* Sent as it is, it would add a wrong amount to the back end's totals. */
static void drop_unfitted(struct uploader *uploader, const struct error *err) {
    struct problem problem;
    problem_set(&problem, CAUSE_LOW_MEMORY,
                "A profile was dropped, because it cannot be put in the back end's form: %s. Raise %s.", err->text,
                annotation_key(ANNOTATION_SIDECAR_MEMORY));
    health_report(uploader->health, &uploader->queue_cause, &problem);
    queue_count_lost(uploader->queue);
}

void uploader_add(struct uploader *uploader, const struct envelope *envelope, const void *bytes, double scale) {
    const struct size_operations *size = &uploader->backend->operations->size;
    struct envelope stored = *envelope;
    AUTO(buffer_release) struct buffer fitted = {0};
    if (size->fit) {
        const struct draft draft = {bytes, envelope->size, envelope->type, scale};
        struct error err;
        if (!size->fit(&uploader->backend->origin.config->backend, &draft, &fitted, &err)) {
            drop_unfitted(uploader, &err);
            return;
        }
        bytes = fitted.data;
        stored.size = fitted.length;
    }
    if (size->weigh)
        stored.weight = size->weigh(bytes, stored.size);
    enqueue(uploader, &stored, bytes);
    for (enum profile_type type = 0; *stored.name && type < PROFILE_TYPE_COUNT; type++)
        road_note_turn(&uploader->roads[stored.container][type]);
}

void uploader_release(struct uploader *uploader) {
    uploader->last_released_id = queue_last_id(uploader->queue);
    uploader_wake(uploader);
}

/* ---- The whole ---- */

static void pump(evutil_socket_t fd UNUSED, short what UNUSED, void *context) {
    struct uploader *uploader = context;
    drop_expired(uploader);
    int64_t next_due = start_attempts(uploader);
    if (is_flushing(uploader))
        next_due = continue_flush(uploader, next_due);
    if (next_due != NEVER)
        timer_set(uploader->timer, next_due - clock_steady());
}

struct uploader *uploader_new(struct event_base *loop, struct backend *backend, struct queue *queue,
                              struct health *health, struct error *err) {
    const struct sidecar_config *config = backend->origin.config;
    struct uploader *uploader = calloc(1, sizeof *uploader);
    if (uploader && (uploader->roads = calloc(config->container_count, sizeof *uploader->roads)))
        uploader->timer = evtimer_new(loop, pump, uploader);
    if (!uploader || !uploader->timer) {
        free(uploader ? uploader->roads : NULL);
        free(uploader);
        error_no_memory(err);
        return NULL;
    }
    uploader->backend = backend;
    uploader->queue = queue;
    uploader->health = health;
    for (size_t i = 0; i < config->container_count; i++)
        for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
            uploader->roads[i][type] = road_new(config->retry_delay);
    uploader_release(uploader); /* what an earlier worker left */
    return uploader;
}

void uploader_free(struct uploader *uploader) {
    if (!uploader)
        return;
    cancel_attempts(uploader);
    event_free(uploader->timer);
    free(uploader->roads);
    free(uploader);
}
