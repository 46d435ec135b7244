/* lane.h: a lane is one container's standing with the back end: when it may send next, and how much at once. Each
 * container has its own, so one that is refused holds up no other. These are decisions only; times are on the steady
 * clock. */
#pragma once

#include <stdbool.h>

#include "sidecar/health.h"
#include "sidecar/upload/backoff.h"

#define NEVER INT64_MAX
#define FLUSH_RETRY_DELAY (200 * MILLISECOND)
enum { FLUSH_ATTEMPTS = 3 };

struct lane {
    unsigned sending; /* profiles on their way; the uploader counts them */
    enum cause cause; /* for health_report */
    /* private */
    struct backoff backoff;
    int64_t not_before;
    bool told_to_wait;
    bool last_was_refused;
    uint64_t last_suspect_id; /* the profiles up to this one were in a batch that was refused */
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
/* Whether the profile must have a request to itself, to show whether it is the one that the server refuses. */
bool lane_suspects(const struct lane *lane, uint64_t profile_id);

/* A profile was accepted, or refused for good. Either way the server answers. */
void lane_note_answer(struct lane *lane, bool refused);
void lane_note_refused_batch(struct lane *lane, uint64_t profile_id);
void lane_note_setback(struct lane *lane, struct setback *setback);
/* The server has just given this container a turn, so it is back. */
void lane_note_turn(struct lane *lane);
/* Shutdown leaves no time to wait. */
void lane_note_flush(struct lane *lane);
