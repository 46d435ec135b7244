#include "agent/samplers/heap/period.h"

enum {
    MOST_DOUBLINGS = 2,
    AFFORDABLE_NS = 1000 * 1000, /* of CPU time between two samples */
    CALM_SAMPLES = 1024,
    TIMED_SAMPLES = 256, /* the last of those */
    GROWTH_SAMPLES = 3,
    GROWTH_LASTS = 16, /* samples; temporary objects are gone sooner */
};

static void begin_stretch(struct period *period, uint32_t live, unsigned doublings) {
    period->doublings = doublings;
    period->calm_samples = period->grown_for = 0;
    period->live_at_start = live;
}

static unsigned doublings_needed(int64_t between_samples) {
    unsigned doublings = 0;
    while (doublings < MOST_DOUBLINGS && between_samples < AFFORDABLE_NS >> doublings)
        doublings++;
    return doublings;
}

void period_note_sample(struct period *period, uint32_t live, bool is_in_window, int64_t (*cpu_time)(void)) {
    uint32_t calm_samples = ++period->calm_samples;
    period->grown_for = live >= period->live_at_start + GROWTH_SAMPLES ? period->grown_for + 1 : 0;
    if (is_in_window || period->grown_for >= GROWTH_LASTS) {
        begin_stretch(period, live, 0);
    } else if (calm_samples == CALM_SAMPLES - TIMED_SAMPLES) {
        period->timed_since = cpu_time();
    } else if (calm_samples >= CALM_SAMPLES) {
        int64_t between_samples = (cpu_time() - period->timed_since) / TIMED_SAMPLES;
        begin_stretch(period, live, doublings_needed(between_samples >> period->doublings));
    }
}
