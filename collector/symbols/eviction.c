#include "collector/symbols/eviction.h"

#include "common/cleanup.h"

static bool goes_sooner(const struct holding *file, const struct holding *other, const int64_t *held) {
    if (held[file->owner] != held[other->owner])
        return held[file->owner] > held[other->owner];
    return file->last_used < other->last_used;
}

bool eviction_choose(struct holding *files, size_t count, size_t owner_count, int64_t new_bytes, int64_t cap) {
    AUTO(release_memory) int64_t *held = calloc(owner_count, sizeof *held);
    if (!held)
        return false;
    int64_t total = held[0] = new_bytes, share = cap / (int64_t)owner_count;
    for (size_t i = 0; i < count; i++) {
        held[files[i].owner] += files[i].bytes;
        total += files[i].bytes;
    }
    while (total > cap) {
        struct holding *victim = NULL;
        for (struct holding *file = files; file < files + count; file++) {
            bool may_go = !file->must_go && (file->owner == 0 || held[file->owner] > share);
            if (may_go && (!victim || goes_sooner(file, victim, held)))
                victim = file;
        }
        if (!victim)
            return false;
        victim->must_go = true;
        held[victim->owner] -= victim->bytes;
        total -= victim->bytes;
    }
    return true;
}
