#include "collector/query/usage.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define SHORTEST_SLOT (60 * SECOND)
enum {
    LONGEST_PAUSE = 3,   /* times a deployment's mean pause between profiles */
    SETTLED_PROFILES = 3 /* from which on that mean says something about the time before and after them */
};

double usage_level(const struct point *point, bool is_snapshot) {
    return (double)point->total / (is_snapshot || point->duration <= 0 ? 1 : (double)point->duration / SECOND);
}

int64_t usage_round(double level) {
    return llround(fmax(fmin(level, 0x1p62), -0x1p62));
}

int64_t usage_step(int64_t span, int64_t count) {
    return MAX((span / MILLISECOND + count - 1) / count, 1) * MILLISECOND;
}

static size_t slot_at(const struct service_usage *usage, int64_t time) {
    return MIN((size_t)(MAX(time - usage->from, 0) / usage->slot_length), usage->slot_count - 1);
}

void usage_begin(struct service_usage *usage, int64_t first, int64_t last, bool is_snapshot) {
    memset(usage, 0, sizeof *usage);
    usage->from = first / MILLISECOND * MILLISECOND;
    usage->slot_length = MAX(usage_step(last - usage->from + MILLISECOND, USAGE_MAX_SLOTS), SHORTEST_SLOT);
    usage->slot_count = (size_t)(MAX(last - usage->from, 0) / usage->slot_length) + 1;
    usage->is_snapshot = is_snapshot;
}

static void hold(struct service_usage *usage, size_t source, size_t first, size_t end) {
    const struct usage_slot *own = &usage->own[source];
    for (struct usage_slot *slot = usage->all + first; slot < usage->all + end; slot++) {
        slot->level += own->level / own->count;
        slot->replicas += own->replicas / own->count;
        slot->count = 1;
    }
}

/* Adds the current deployment to the others. */
void usage_end(struct service_usage *usage) {
    size_t filled[USAGE_MAX_SLOTS], count = 0;
    for (size_t slot = 0; slot < usage->slot_count; slot++)
        if (usage->own[slot].count)
            filled[count++] = slot;
    if (!count)
        return;
    size_t first = filled[0], last = filled[count - 1];
    size_t pause = count > 1 ? (last - first + count - 2) / (count - 1) : 1;
    for (size_t i = 0; i < count; i++) {
        bool goes_on = i + 1 < count && filled[i + 1] - filled[i] <= LONGEST_PAUSE * pause;
        hold(usage, filled[i], filled[i], goes_on ? filled[i + 1] : filled[i] + 1);
    }
    /* Deployments take their turns at different times, so at the edges some have not had theirs. */
    if (count >= SETTLED_PROFILES && first <= pause)
        hold(usage, first, 0, first);
    if (count >= SETTLED_PROFILES && usage->slot_count - 1 - last <= pause)
        hold(usage, last, last + 1, usage->slot_count);
    memset(usage->own, 0, sizeof usage->own);
}

void usage_add(void *context, int64_t deployment, const struct point *point) {
    struct service_usage *usage = context;
    if (!point->replicas)
        return;
    if (deployment != usage->deployment)
        usage_end(usage);
    usage->deployment = deployment;
    struct usage_slot *slot = &usage->own[slot_at(usage, point->start)];
    slot->level += usage_level(point, usage->is_snapshot) * point->replicas;
    slot->replicas += point->replicas;
    slot->count++;
}

struct usage_slot usage_mean(const struct service_usage *usage, int64_t from, int64_t to) {
    struct usage_slot sum = {0};
    if (to <= usage->from || (from - usage->from) / usage->slot_length >= (int64_t)usage->slot_count)
        return sum;
    for (size_t slot = slot_at(usage, from); slot <= slot_at(usage, to - 1); slot++) {
        sum.level += usage->all[slot].level;
        sum.replicas += usage->all[slot].replicas;
        sum.count += usage->all[slot].count;
    }
    return sum.count ? (struct usage_slot){sum.level / sum.count, sum.replicas / sum.count, sum.count} : sum;
}
