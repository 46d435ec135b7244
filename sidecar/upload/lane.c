#include "sidecar/upload/lane.h"

#include <sys/param.h>

#include "common/clock.h"

enum { SENDING_AT_ONCE = 4 };

struct lane lane_new(int64_t retry_delay) {
    return (struct lane){.backoff = backoff_for_uploads(retry_delay)};
}

int64_t lane_due_time(const struct lane *lane) {
    /* After a failure, one upload at a time tests the way. */
    unsigned allowed = lane_is_failing(lane) ? 1 : SENDING_AT_ONCE;
    bool has_given_up = lane->flush_failures >= FLUSH_ATTEMPTS;
    return lane->sending >= allowed || has_given_up ? NEVER : lane->not_before;
}

bool lane_is_failing(const struct lane *lane) {
    return backoff_has_begun(&lane->backoff);
}

void lane_note_answer(struct lane *lane) {
    backoff_reset(&lane->backoff);
    lane_note_turn(lane);
}

/* A flush has only seconds left, so it overrules both the server's wish and our own back-off. */
static int64_t retry_delay(const struct setback *setback, int64_t backoff) {
    if (setback->flushing)
        return FLUSH_RETRY_DELAY;
    return setback->asked_delay > 0 ? setback->asked_delay : backoff;
}

/* Uploads that fail together count as one failure, unless this one brings a delay that is to be obeyed. */
static bool is_counted_already(const struct lane *lane, const struct setback *setback) {
    bool obeys_server = setback->asked_delay > 0 && !setback->flushing;
    return lane->not_before > setback->now && !obeys_server;
}

void lane_note_setback(struct lane *lane, struct setback *setback) {
    if (is_counted_already(lane, setback)) {
        setback->retry_at = lane->not_before;
        return;
    }
    int64_t backoff = backoff_next(&lane->backoff);
    if (!setback->retry_at)
        setback->retry_at = setback->now + retry_delay(setback, backoff);
    lane->not_before = setback->retry_at;
    lane->told_to_wait = setback->asked_delay > 0;
    if (setback->flushing)
        lane->flush_failures++;
}

void lane_note_told_to_wait(struct lane *lane, int64_t until) {
    lane->not_before = MAX(lane->not_before, until);
    lane->told_to_wait = true;
}

void lane_note_turn(struct lane *lane) {
    if (!lane->told_to_wait)
        lane->not_before = 0;
}

void lane_note_flush(struct lane *lane) {
    lane->not_before = 0;
}
