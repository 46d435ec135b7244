#include "sidecar/fuse/fuse.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "common/clock.h"

/* A core dump or a crash report can take minutes. A fault that is older than that was recovered from. */
enum { SECONDS_TO_DIE = 600, SECONDS_OF_CLOCK_STEP = 60 };
#define BURST (600 * SECOND)
#define KILLED_TOGETHER SECOND

/* ---- One ending ---- */

static bool has_fresh_fault(const struct ending *ending) {
    const struct fault *fault = &ending->fault;
    return fault->place > FAULT_NONE && fault->place < FAULT_PLACE_COUNT &&
           fault->second >= ending->noticed_second - SECONDS_TO_DIE &&
           fault->second <= ending->noticed_second + SECONDS_OF_CLOCK_STEP;
}

int fuse_common_call(const struct ending *one, const struct ending *other) {
    for (size_t i = 0; i < CALL_MARKS; i++)
        for (size_t j = 0; one->calls[i] && j < CALL_MARKS; j++)
            if (one->calls[i] == other->calls[j])
                return one->calls[i] - 1;
    return -1;
}

enum evidence fuse_weigh(const struct ending *ending) {
    if (has_fresh_fault(ending))
        return EVIDENCE_FAULT;
    bool had_another_killer = WIFSIGNALED(ending->wait_status) && WTERMSIG(ending->wait_status) != SIGSYS;
    if (ending->was_exiting || ending->was_replaced || had_another_killer)
        return EVIDENCE_NONE;
    return fuse_common_call(ending, ending) >= 0 ? EVIDENCE_MARK : EVIDENCE_NONE;
}

/* ---- Ends that were not ours ---- */

static bool is_same_program(const struct strike *strike, const struct ending *ending) {
    return strcmp(strike->ending.program, ending->program) == 0;
}

static bool ease(struct strike *strike, const struct ending *ending) {
    int64_t struck = strike->ending.noticed;
    if (!strike->evidence || ending->arrived < struck)
        return false;
    bool was_disputed = strike->is_disputed, start_is_over = ending->elder_arrived < struck;
    strike->is_disputed |= is_same_program(strike, ending);
    if (!strike->is_disputed || !start_is_over)
        return strike->is_disputed != was_disputed;
    *strike = (struct strike){0};
    return true;
}

static enum fuse_change take_innocent_end(struct fuse *fuse, const struct ending *ending) {
    bool has_changed = false;
    for (size_t i = 0; i < FUSE_STRIKES && !ending->was_replaced; i++)
        has_changed |= ease(&fuse->strikes[i], ending);
    return has_changed ? FUSE_EASED : FUSE_UNCHANGED;
}

/* ---- Deaths that point at us ---- */

static bool is_alike(const struct strike *one, const struct strike *other) {
    return one->evidence == other->evidence && is_same_program(one, &other->ending);
}

static bool matters_less(const struct strike *one, const struct strike *other) {
    if (one->evidence != other->evidence)
        return one->evidence < other->evidence;
    return one->ending.noticed < other->ending.noticed;
}

/* That of the strike that is like it, or else of the one that matters least. */
static struct strike *place_for(struct fuse *fuse, const struct strike *fresh) {
    struct strike *least = fuse->strikes;
    for (struct strike *each = fuse->strikes; each < fuse->strikes + FUSE_STRIKES; each++) {
        if (is_alike(each, fresh))
            return each;
        least = matters_less(each, least) ? each : least;
    }
    return least;
}

static bool confirms(const struct strike *first, const struct strike *second) {
    if (!is_alike(first, second))
        return false;
    if (second->evidence == EVIDENCE_FAULT)
        return true;
    /* One OOM kill takes many processes, and so has many chances to find two in the same call. */
    bool died_together = second->ending.arrived < first->ending.noticed &&
                         second->ending.noticed - first->ending.noticed < KILLED_TOGETHER;
    return !died_together && fuse_common_call(&first->ending, &second->ending) >= 0;
}

static bool count_towards_burst(struct fuse *fuse, int64_t noticed) {
    int64_t *times = fuse->faults_noticed, oldest = times[FUSE_FAULTS_IN_A_BURST - 2];
    memmove(times + 1, times, sizeof fuse->faults_noticed - sizeof *times);
    times[0] = noticed;
    return oldest && noticed - oldest <= BURST;
}

static enum fuse_change blow(struct fuse *fuse, enum fuse_state state, struct strike first, struct strike second) {
    *fuse = (struct fuse){.state = state, .deaths = fuse->deaths, .strikes = {first, second}};
    return FUSE_BLEW;
}

enum fuse_change fuse_take(struct fuse *fuse, const struct ending *ending) {
    if (fuse->state != FUSE_INTACT)
        return FUSE_UNCHANGED;
    const struct strike fresh = {.evidence = fuse_weigh(ending), .ending = *ending};
    if (!fresh.evidence)
        return take_innocent_end(fuse, ending);
    struct strike *place = place_for(fuse, &fresh);
    if (is_alike(place, &fresh) && place->ending.arrived == ending->arrived)
        return FUSE_UNCHANGED;
    fuse->deaths++;
    if (confirms(place, &fresh))
        return blow(fuse, FUSE_BLOWN_IN_A_ROW, *place, fresh);
    if (fresh.evidence == EVIDENCE_FAULT && count_towards_burst(fuse, ending->noticed))
        return blow(fuse, FUSE_BLOWN_BY_A_BURST, (struct strike){0}, fresh);
    *place = fresh;
    return FUSE_STRUCK;
}

const struct strike *fuse_latest_strike(const struct fuse *fuse) {
    const struct strike *latest = NULL;
    for (const struct strike *each = fuse->strikes; each < fuse->strikes + FUSE_STRIKES; each++)
        if (each->evidence && (!latest || each->ending.noticed >= latest->ending.noticed))
            latest = each;
    return latest;
}
