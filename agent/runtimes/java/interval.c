#include "agent/runtimes/java/interval.h"

#include "agent/core/sampler.h"
#include "agent/samplers/heap/poisson.h"
#include "agent/samplers/heap/thinning.h"

enum { MOST_DOUBLINGS = 3, SHORTEST_GAP_NS = 700 * 1000, LONGEST_GAP_NS = 3 * SHORTEST_GAP_NS };
enum { SAMPLES_BETWEEN_CHANGES = 2 * THINNING_REVIEW_SAMPLES }; /* so that a whole review has seen the last */

static _Atomic uint32_t interval = HEAP_PERIOD_BYTES, samples;

/* It leaves nothing in the threads of another runtime. */
static void note_draw(struct thread *thread) {
    if (samples)
        thread->runtime_data[1] = (void *)(uintptr_t)interval;
}

static const struct sampler first_draws = {.thread_began = note_draw};
REGISTER_SAMPLER(first_draws);

static void review(jvmti_env *jvmti) {
    uint32_t wanted = interval;
    int64_t gap = thinning_time_between_samples();
    if (gap < SHORTEST_GAP_NS && wanted < HEAP_PERIOD_BYTES << MOST_DOUBLINGS)
        wanted *= 2;
    else if (gap > LONGEST_GAP_NS && wanted > HEAP_PERIOD_BYTES)
        wanted /= 2;
    if (wanted != interval && jvmti_set_sampling_interval(jvmti, (int)wanted))
        interval = wanted;
}

/* The VM draws a thread's next distance just before it tells of a sample, and its first as the thread starts. */
uint64_t java_interval_weigh(jvmti_env *jvmti, uint64_t size) {
    uintptr_t drawn_with = interval;
    if (thread_self) {
        drawn_with = (uintptr_t)thread_self->runtime_data[1] ?: HEAP_PERIOD_BYTES;
        note_draw(thread_self);
    }
    if (++samples % SAMPLES_BETWEEN_CHANGES == 0)
        review(jvmti);
    return poisson_weight(size, drawn_with);
}
