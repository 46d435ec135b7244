/* lane.h: a lane is some profiles' standing with the back end: when they may go next, and how many at once. road.h says
 * which profiles share one. These are decisions only; times are on the steady clock. */
#pragma once

#include <stdbool.h>

#include "sidecar/upload/backoff.h"

#define NEVER INT64_MAX
#define FLUSH_RETRY_DELAY (200 * MILLISECOND)
enum { FLUSH_ATTEMPTS = 3 };

struct lane {
    unsigned sending; /* profiles on their way; the uploader counts them */
    /* private */
    struct backoff backoff;
    int64_t not_before;
    bool told_to_wait;
    unsigned flush_failures;
};

/* An upload failed, and is to be tried again. */
struct setback {
    int64_t now;
    int64_t asked_delay; /* by the server, or 0 */
    bool flushing;
    int64_t retry_at; /* start from 0; the lanes of one batch agree on it, so that they come back together */
};

/* `retry_delay` is the settings'. */
struct lane lane_new(int64_t retry_delay);

/* NEVER when time alone will not free it. */
int64_t lane_due_time(const struct lane *lane);
/* Whether its last news was a setback. */
bool lane_is_failing(const struct lane *lane);

/* The server answers, so only a wait that it has asked for goes on. */
void lane_note_answer(struct lane *lane);
void lane_note_setback(struct lane *lane, struct setback *setback);
/* The server has asked that of another lane of this container. */
void lane_note_told_to_wait(struct lane *lane, int64_t until);
/* The server has just given this container a turn, so it is back. */
void lane_note_turn(struct lane *lane);
/* Shutdown leaves no time to wait. */
void lane_note_flush(struct lane *lane);
