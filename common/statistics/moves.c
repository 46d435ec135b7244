#include "common/statistics/moves.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_HOSTS = 3 /* callers up, into which a function may be inlined */ };

/* A party's own amount below a host: a caller that both builds have. */
struct tie_key {
    uint32_t party, host; /* the host is a function, or TABLE_NONE for the root */
};
struct tie {
    double levels[SIDE_COUNT];
    double as_nearest; /* of those, where no other host comes between */
};

struct match {
    uint32_t gainer, loser;
    double room;     /* the most that the call trees allow to have moved */
    double likeness; /* the likelier matches are settled first */
};

struct search {
    const struct evidence *evidence;
    struct party *parties;
    size_t count;
    struct table ties;
    struct match *matches;
    size_t match_count, match_capacity;
};

static void release_search(struct search *search) {
    table_release(&search->ties);
    free(search->matches);
}

static bool is_lasting(const struct evidence *evidence, uint32_t function) {
    return evidence_has(evidence, function, SIDE_BASE) && evidence_has(evidence, function, SIDE_NEW);
}

/* ---- Ties ---- */

static const struct path_key *key_of(const struct evidence *evidence, uint32_t path) {
    return table_key(&evidence->paths, path, NULL);
}

/* `hosts` has the nearest host's path for each path. */
static bool tie_path(struct search *search, uint32_t party, uint32_t path, const uint32_t *hosts,
                     const double exposures[SIDE_COUNT]) {
    const double *sums = table_value(&search->evidence->paths, path);
    for (int step = 0; step < MOST_HOSTS && path != TABLE_NONE; step++) {
        path = hosts[path];
        const struct tie_key key = {party, path == TABLE_NONE ? TABLE_NONE : key_of(search->evidence, path)->function};
        uint32_t id = table_add(&search->ties, &key, sizeof key, NULL);
        if (id == TABLE_NONE)
            return false;
        struct tie *tie = table_value(&search->ties, id);
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            tie->levels[side] += sums[side] / exposures[side];
            tie->as_nearest += step == 0 ? sums[side] / exposures[side] : 0;
        }
    }
    return true;
}

static bool find_ties(struct search *search, const double exposures[SIDE_COUNT]) {
    const struct evidence *evidence = search->evidence;
    AUTO(release_memory) uint32_t *hosts = calloc(evidence->paths.count + 1, sizeof *hosts);
    AUTO(release_memory) uint32_t *party_of = calloc(evidence_count_functions(evidence) + 1, sizeof *party_of);
    if (!hosts || !party_of)
        return false;
    for (uint32_t i = 0; i < search->count; i++)
        party_of[search->parties[i].function] = i + 1;
    for (uint32_t path = 0; path < evidence->paths.count; path++) {
        const struct path_key *key = key_of(evidence, path);
        bool is_host = key->caller == TABLE_NONE || is_lasting(evidence, key_of(evidence, key->caller)->function);
        hosts[path] = is_host ? key->caller : hosts[key->caller];
        if (party_of[key->function] && !tie_path(search, party_of[key->function] - 1, path, hosts, exposures))
            return false;
    }
    return true;
}

static struct tie tie_of(const struct search *search, uint32_t party, uint32_t host) {
    uint32_t id = table_find(&search->ties, &(struct tie_key){party, host}, sizeof(struct tie_key));
    return id == TABLE_NONE ? (struct tie){0} : *(const struct tie *)table_value(&search->ties, id);
}

/* ---- Matches ---- */

static double rise_below(const struct search *search, uint32_t party, uint32_t other_party) {
    const struct tie tie = tie_of(search, party, search->parties[other_party].function);
    return tie.levels[SIDE_NEW] - tie.levels[SIDE_BASE];
}

/* For each party that is gone, how much of it stood below the callers that a new one has. */
static void find_common_ground(const struct search *search, uint32_t newcomer, double *ground) {
    for (uint32_t id = 0; id < search->ties.count; id++) {
        const struct tie_key *key = table_key(&search->ties, id, NULL);
        double own = ((const struct tie *)table_value(&search->ties, id))->as_nearest;
        if (own > 0 && !evidence_has(search->evidence, search->parties[key->party].function, SIDE_NEW) &&
            tie_of(search, newcomer, key->host).as_nearest > 0)
            ground[key->party] += own;
    }
}

static bool match_gainer(struct search *search, uint32_t gainer) {
    const struct evidence *evidence = search->evidence;
    const struct party *parties = search->parties;
    double ground[MOVES_MAX_PARTIES] = {0};
    if (!evidence_has(evidence, parties[gainer].function, SIDE_BASE))
        find_common_ground(search, gainer, ground);
    for (uint32_t loser = 0; loser < search->count; loser++) {
        double gain = parties[gainer].change, loss = -parties[loser].change;
        double inlined = -rise_below(search, loser, gainer), split_off = rise_below(search, gainer, loser);
        double room = MAX(ground[loser], MAX(inlined, split_off));
        if (loss <= 0 || room <= 0)
            continue;
        bool has_same_name = strcmp(evidence_name(evidence, parties[gainer].function),
                                    evidence_name(evidence, parties[loser].function)) == 0;
        if (!array_reserve(&search->matches, &search->match_capacity, search->match_count + 1, sizeof *search->matches))
            return false;
        search->matches[search->match_count++] =
            (struct match){gainer, loser, room, has_same_name + MIN(room, MIN(gain, loss)) / MAX(gain, loss)};
    }
    return true;
}

static int likelier_first(const void *left, const void *right) {
    const struct match *first = left, *second = right;
    return (first->likeness < second->likeness) - (first->likeness > second->likeness);
}

static void exchange(struct party *party, const struct party *other, double amount) {
    party->change -= copysign(amount, party->change);
    party->added_variance += other->variance;
    if (party->partner == TABLE_NONE)
        party->partner = other->function;
}

bool moves_find(const struct evidence *evidence, const double exposures[SIDE_COUNT], struct party *parties,
                size_t count) {
    AUTO(release_search) struct search search = {evidence, parties, count, .ties.value_size = sizeof(struct tie)};
    if (!find_ties(&search, exposures))
        return false;
    for (uint32_t party = 0; party < count; party++) {
        parties[party].partner = TABLE_NONE;
        if (parties[party].change > 0 && !match_gainer(&search, party))
            return false;
    }
    if (search.match_count)
        qsort(search.matches, search.match_count, sizeof *search.matches, likelier_first);
    for (size_t i = 0; i < search.match_count; i++) {
        struct party *gainer = &parties[search.matches[i].gainer], *loser = &parties[search.matches[i].loser];
        double amount = MIN(search.matches[i].room, MIN(gainer->change, -loser->change));
        if (amount > 0) {
            exchange(gainer, loser, amount);
            exchange(loser, gainer, amount);
        }
    }
    return true;
}
