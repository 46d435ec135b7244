#include "sidecar/profiling/runtime_choice.h"

#include "common/clock.h"

#define REAL_WORK SECOND              /* of CPU: more than a script, a shell or a sleep uses */
#define TIME_TO_RESTART (10 * SECOND) /* for an app whose wrapper starts it again */

/* Native if there is no other. */
static enum runtime_id busiest_language(const struct runtime_presence presences[RUNTIME_COUNT]) {
    enum runtime_id busiest = RUNTIME_NATIVE;
    for (enum runtime_id id = RUNTIME_NATIVE + 1; id < RUNTIME_COUNT; id++)
        if (presences[id].is_present &&
            (busiest == RUNTIME_NATIVE || presences[id].cpu_time > presences[busiest].cpu_time))
            busiest = id;
    return busiest;
}

static enum runtime_id choose(const struct runtime_choice *choice,
                              const struct runtime_presence presences[RUNTIME_COUNT], int64_t now) {
    enum runtime_id rival = busiest_language(presences);
    if (choice->runtime == RUNTIME_NATIVE)
        return rival;
    const struct runtime_presence *held = &choice->last_presence;
    if (presences[choice->runtime].is_present || choice->covers_whole_run) {
        bool is_outworked = rival != RUNTIME_NATIVE && presences[rival].cpu_time > 2 * held->cpu_time + REAL_WORK;
        return is_outworked ? rival : choice->runtime;
    }
    bool is_gone_for_good = now - choice->last_seen >= TIME_TO_RESTART;
    if (rival == RUNTIME_NATIVE)
        return is_gone_for_good && presences[RUNTIME_NATIVE].cpu_time >= REAL_WORK ? RUNTIME_NATIVE : choice->runtime;
    bool is_its_successor = presences[rival].last_arrival > held->last_arrival; /* a wrapper would be older */
    return is_its_successor || is_gone_for_good ? rival : choice->runtime;
}

static void remember_presence(struct runtime_choice *choice, const struct runtime_presence presences[RUNTIME_COUNT],
                              int64_t now) {
    const struct runtime_presence *presence = &presences[choice->runtime];
    bool would_forget_work = choice->covers_whole_run && presence->cpu_time < choice->last_presence.cpu_time;
    if (!presence->is_present || would_forget_work)
        return;
    choice->last_presence = *presence;
    choice->last_seen = now;
}

void runtime_choice_update(struct runtime_choice *choice, const struct runtime_presence presences[RUNTIME_COUNT],
                           int64_t now) {
    if (choice->is_fixed)
        return;
    remember_presence(choice, presences, now);
    enum runtime_id chosen = choose(choice, presences, now);
    if (chosen == choice->runtime)
        return;
    *choice = (struct runtime_choice){.runtime = chosen, .covers_whole_run = choice->covers_whole_run};
    remember_presence(choice, presences, now);
}
