#include "sidecar/upload/road.h"

struct road road_new(int64_t retry_delay) {
    return (struct road){.fast = lane_new(retry_delay), .slow = lane_new(retry_delay)};
}

struct lane *road_lane(struct road *road, bool in_doubt) {
    return in_doubt ? &road->slow : &road->fast;
}

/* While the fast lane has been well all along, its news says nothing of the profiles in the slow one. */
void road_note_answer(struct road *road, bool in_doubt, bool refused) {
    if (in_doubt || lane_is_failing(&road->fast))
        lane_note_answer(&road->slow);
    lane_note_answer(&road->fast);
    road->is_suspect = refused;
}

void road_note_refused_batch(struct road *road) {
    lane_note_answer(&road->slow);
}

void road_note_setback(struct road *road, bool in_doubt, struct setback *setback) {
    if (!in_doubt)
        lane_note_setback(&road->fast, setback);
    struct setback own = *setback; /* a long wait of the slow lane's must not spread to the rest of a batch */
    lane_note_setback(&road->slow, &own);
}

void road_note_told_to_wait(struct road *road, int64_t until) {
    lane_note_told_to_wait(&road->fast, until);
    lane_note_told_to_wait(&road->slow, until);
}

void road_note_turn(struct road *road) {
    lane_note_turn(&road->fast);
    lane_note_turn(&road->slow);
}

void road_note_flush(struct road *road) {
    lane_note_flush(&road->fast);
    lane_note_flush(&road->slow);
}
