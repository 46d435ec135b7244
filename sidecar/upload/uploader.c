#include "sidecar/upload/uploader.h"

#include <errno.h>
#include <sys/param.h>

#include "common/timer.h"
#include "contract/annotations.h"
#include "sidecar/upload/attempt.h"
#include "sidecar/upload/lane.h"

enum { ATTEMPTS_AT_ONCE = 8 };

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
    unsigned attempt_count;
    uint64_t last_released_id;
    enum cause queue_cause;
    struct flush flush;
    struct lane lanes[]; /* one for each container */
};

void uploader_wake(struct uploader *uploader) {
    timer_set(uploader->timer, 0);
}

static bool is_flushing(const struct uploader *uploader) {
    return uploader->flush.done != NULL;
}

/* ---- What follows from a verdict ---- */

static void free_attempt(struct uploader *uploader, struct attempt *attempt) {
    LIST_REMOVE(attempt, link);
    uploader->attempt_count--;
    attempt_release(attempt);
    free(attempt);
}

static void settle(struct uploader *uploader, struct queued *entry, enum outcome outcome,
                   const struct problem *problem) {
    struct lane *lane = &uploader->lanes[entry->container];
    health_report(uploader->health, &lane->cause, problem);
    lane_note_answer(lane, outcome != OUTCOME_OK);
    queue_settle(uploader->queue, entry, outcome);
}

static void hold_back(struct uploader *uploader, struct lane *lane, struct setback *setback,
                      const struct problem *problem) {
    if (problem->cause) /* being told to wait one's turn is neither good news nor bad */
        health_report(uploader->health, &lane->cause, problem);
    lane_note_setback(lane, setback);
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
        struct lane *lane = &uploader->lanes[entry->container];
        entry->sending = false;
        entry->attempts++;
        lane->sending--;
        switch (verdict->action) {
        case ACTION_DONE:
            settle(uploader, entry, OUTCOME_OK, &verdict->problem);
            break;
        case ACTION_DROP:
            if (attempt->count > 1)
                lane_note_refused_batch(lane, entry->id);
            else
                settle(uploader, entry, lost ? DROPPED_LOST : DROPPED_REFUSED, &verdict->problem);
            break;
        case ACTION_RETRY:
            hold_back(uploader, lane, &setback, &verdict->problem);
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

/* NEVER when time alone will not free it. */
static int64_t due_time(const struct uploader *uploader, const struct queued *entry) {
    if (entry->sending || entry->id > uploader->last_released_id)
        return NEVER;
    return lane_due_time(&uploader->lanes[entry->container]);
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
    return uploader->backend->operations->size.batch_weight &&
           !lane_suspects(&uploader->lanes[entry->container], entry->id);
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
    attempt->entries[attempt->count++] = first;
    if (may_share_a_request(uploader, first))
        fill_batch(uploader, attempt, now);
    for (size_t i = 0; i < attempt->count; i++) {
        attempt->entries[i]->sending = true;
        uploader->lanes[attempt->entries[i]->container].sending++;
    }
    LIST_INSERT_HEAD(&uploader->attempts, attempt, link);
    uploader->attempt_count++;
    attempt_start(attempt);
    return true;
}

/* Returns when it next has something to start. */
static int64_t start_attempts(struct uploader *uploader) {
    unsigned at_once = uploader->backend->operations->upload.one_request_at_a_time ? 1 : ATTEMPTS_AT_ONCE;
    while (uploader->attempt_count < at_once && backend_is_ready(uploader->backend)) {
        int64_t now = clock_steady(), next_due = NEVER;
        struct queued *entry = choose(uploader, now, &next_due);
        if (!entry)
            return next_due;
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
        lane_note_flush(&uploader->lanes[i]);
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

void uploader_add(struct uploader *uploader, const struct envelope *envelope, const void *bytes) {
    const struct size_operations *size = &uploader->backend->operations->size;
    struct envelope stored = *envelope;
    AUTO(buffer_release) struct buffer smaller = {0};
    /* One that cannot be fitted goes as it is: the server's limits may be above the defaults. */
    if (size->fit && size->fit(bytes, stored.size, &smaller, &(struct error){0}) && smaller.length) {
        bytes = smaller.data;
        stored.size = smaller.length;
    }
    if (size->weigh)
        stored.weight = size->weigh(bytes, stored.size);
    enqueue(uploader, &stored, bytes);
    if (*stored.name)
        lane_note_turn(&uploader->lanes[stored.container]);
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
    struct uploader *uploader = calloc(1, sizeof *uploader + config->container_count * sizeof *uploader->lanes);
    if (uploader)
        uploader->timer = evtimer_new(loop, pump, uploader);
    if (!uploader || !uploader->timer) {
        free(uploader);
        error_no_memory(err);
        return NULL;
    }
    uploader->backend = backend;
    uploader->queue = queue;
    uploader->health = health;
    for (size_t i = 0; i < config->container_count; i++)
        uploader->lanes[i] = lane_new(config->retry_delay);
    uploader_release(uploader); /* what an earlier worker left */
    return uploader;
}

void uploader_free(struct uploader *uploader) {
    if (!uploader)
        return;
    cancel_attempts(uploader);
    event_free(uploader->timer);
    free(uploader);
}
