/* road.h: the way to the back end for one container's profiles of one type. It has two lanes, so that a profile which
 * always fails or hangs holds up no other: each starts in the fast lane, and moves to the slow one once it is in doubt.
 * These are decisions only. */
#pragma once

#include "sidecar/health.h"
#include "sidecar/upload/lane.h"

struct road {
    struct lane fast, slow;
    enum cause cause; /* for health_report */
    bool is_suspect;  /* its last profile failed by itself, so the next must not spoil a batch */
};

/* `retry_delay` is the settings'. */
struct road road_new(int64_t retry_delay);
struct lane *road_lane(struct road *road, bool in_doubt);

/* A profile was accepted, or refused for good. Either way the server answers. */
void road_note_answer(struct road *road, bool in_doubt, bool refused);
/* A batch was refused, and its profiles are now to show one by one which is the cause. */
void road_note_refused_batch(struct road *road);
void road_note_setback(struct road *road, bool in_doubt, struct setback *setback);
/* Each of these does what lane.h says, for both lanes. */
void road_note_told_to_wait(struct road *road, int64_t until);
void road_note_turn(struct road *road);
void road_note_flush(struct road *road);
