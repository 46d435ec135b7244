#include "common/statistics/evidence.h"

#include <string.h>
#include <sys/param.h>

#include "common/identity/identity.h"

/* A function's amounts in one observation. Its readings form a list, the latest first. */
struct reading {
    double amounts[REACH_COUNT];
    uint32_t observation;
    uint32_t earlier; /* plus one */
};

struct function_state {
    uint32_t latest;     /* its reading, plus one */
    uint32_t open_calls; /* so that recursion counts once */
    bool is_on[SIDE_COUNT];
};

struct open_call {
    uint32_t function, path;
    double whole_before;
};

struct evidence evidence_new(void) {
    return (struct evidence){.functions.value_size = sizeof(struct function_state),
                             .paths.value_size = sizeof(double[SIDE_COUNT])};
}

void evidence_release(struct evidence *evidence) {
    table_release(&evidence->functions);
    table_release(&evidence->pods);
    table_release(&evidence->paths);
    free(evidence->observations);
    free(evidence->readings);
    free(evidence->calls);
}

/* ---- Gathering ---- */

uint32_t evidence_find_function(struct evidence *evidence, const char *name, const char *file) {
    AUTO(function_identity_release) struct function_identity identity = {0};
    struct buffer *key = &identity.name;
    uint32_t id = TABLE_NONE;
    if (function_identity_find(&identity, name, file) && buffer_append(key, "", 1) &&
        buffer_append_text(key, buffer_text(&identity.file)))
        id = table_add(&evidence->functions, key->data, key->length, NULL);
    evidence->failed |= id == TABLE_NONE;
    return id;
}

static double nanoseconds_in(const char *unit) {
    return (double)pprof_unit_nanoseconds(unit, strlen(unit));
}

void evidence_note_sampling(struct evidence *evidence, const struct pprof *profile) {
    if (!profile->column_count)
        return;
    const struct pprof_column *amount = &profile->columns[profile->column_count - 1];
    const char *unit = pprof_text(profile, amount->unit), *period_unit = pprof_text(profile, profile->period_type.unit);
    double size = 0;
    if (nanoseconds_in(unit))
        size = (double)profile->period * nanoseconds_in(period_unit);
    else if (strcmp(unit, "bytes") == 0 && strcmp(period_unit, unit) == 0)
        size = (double)profile->period;
    else if (strcmp(pprof_text(profile, amount->type), "samples") == 0)
        size = 1;
    evidence->is_sampled_by_timer |= size > 0 && strcmp(unit, "bytes") != 0;
    evidence->sample_size = MAX(evidence->sample_size, size);
}

bool evidence_is_full(const struct evidence *evidence, enum side side) {
    return evidence->readings_of[side] >= EVIDENCE_MAX_READINGS;
}

void evidence_begin(struct evidence *evidence, struct observation observation) {
    evidence_leave(evidence, 0);
    observation.pod_id = table_add(&evidence->pods, observation.pod, strlen(observation.pod), NULL);
    observation.pod = NULL;
    evidence->failed |=
        observation.pod_id == TABLE_NONE || !array_reserve(&evidence->observations, &evidence->capacity,
                                                           evidence->count + 1, sizeof *evidence->observations);
    if (!evidence->failed)
        evidence->observations[evidence->count++] = observation;
}

static struct observation *current(const struct evidence *evidence) {
    return &evidence->observations[evidence->count - 1];
}

static struct function_state *state_of(const struct evidence *evidence, uint32_t function) {
    return table_value(&evidence->functions, function);
}

static void add_to_reading(struct evidence *evidence, uint32_t function, enum reach reach, double amount) {
    struct function_state *state = state_of(evidence, function);
    if (amount == 0)
        return;
    if (!state->latest || evidence->readings[state->latest - 1].observation != evidence->count - 1) {
        evidence->failed |= !array_reserve(&evidence->readings, &evidence->reading_capacity,
                                           evidence->reading_count + 1, sizeof *evidence->readings);
        if (evidence->failed)
            return;
        evidence->readings[evidence->reading_count++] =
            (struct reading){.observation = evidence->count - 1, .earlier = state->latest};
        evidence->readings_of[current(evidence)->side]++;
        state->latest = (uint32_t)evidence->reading_count;
        state->is_on[current(evidence)->side] = true;
    }
    evidence->readings[state->latest - 1].amounts[reach] += amount;
}

static uint32_t find_path(struct evidence *evidence, uint32_t function) {
    const struct path_key key = {evidence->depth ? evidence->calls[evidence->depth - 1].path : TABLE_NONE, function};
    if (evidence->depth && key.caller == TABLE_NONE)
        return TABLE_NONE;
    if (evidence->paths.count >= EVIDENCE_MAX_PATHS)
        return table_find(&evidence->paths, &key, sizeof key);
    uint32_t path = table_add(&evidence->paths, &key, sizeof key, NULL);
    evidence->failed |= path == TABLE_NONE;
    return path;
}

void evidence_enter(struct evidence *evidence, uint32_t function) {
    evidence->failed |=
        !array_reserve(&evidence->calls, &evidence->call_capacity, evidence->depth + 1, sizeof *evidence->calls);
    if (evidence->failed)
        return;
    const struct open_call call = {function, find_path(evidence, function), current(evidence)->whole};
    evidence->calls[evidence->depth++] = call;
    state_of(evidence, function)->open_calls++;
}

void evidence_add(struct evidence *evidence, double amount) {
    if (evidence->failed)
        return;
    current(evidence)->whole += amount;
    if (!evidence->depth)
        return;
    const struct open_call *call = &evidence->calls[evidence->depth - 1];
    add_to_reading(evidence, call->function, REACH_SELF, amount);
    if (call->path != TABLE_NONE)
        ((double *)table_value(&evidence->paths, call->path))[current(evidence)->side] += amount;
}

void evidence_add_folded(struct evidence *evidence, double amount) {
    if (evidence->failed)
        return;
    current(evidence)->whole += amount;
    for (enum reach reach = 0; reach < REACH_COUNT; reach++)
        current(evidence)->folded[reach] += amount;
}

void evidence_add_folded_self(struct evidence *evidence, uint32_t function, double amount) {
    if (evidence->failed)
        return;
    add_to_reading(evidence, function, REACH_SELF, amount);
    current(evidence)->folded[REACH_SELF] -= amount;
}

void evidence_leave(struct evidence *evidence, size_t depth) {
    while (evidence->depth > depth && !evidence->failed) {
        const struct open_call *call = &evidence->calls[--evidence->depth];
        if (--state_of(evidence, call->function)->open_calls == 0)
            add_to_reading(evidence, call->function, REACH_TOTAL, current(evidence)->whole - call->whole_before);
    }
}

/* ---- Reading ---- */

uint32_t evidence_count_functions(const struct evidence *evidence) {
    return evidence->functions.count;
}

const char *evidence_name(const struct evidence *evidence, uint32_t function) {
    return table_key(&evidence->functions, function, NULL);
}

const char *evidence_file(const struct evidence *evidence, uint32_t function) {
    const char *name = evidence_name(evidence, function);
    return name + strlen(name) + 1;
}

void evidence_read(const struct evidence *evidence, uint32_t function, enum reach reach, double *amounts) {
    memset(amounts, 0, evidence->count * sizeof *amounts);
    for (uint32_t next = state_of(evidence, function)->latest; next;) {
        const struct reading *reading = &evidence->readings[next - 1];
        /* A total lacks what was folded, but holds the self at least. */
        amounts[reading->observation] = MAX(reading->amounts[reach], reading->amounts[REACH_SELF]);
        next = reading->earlier;
    }
}

void evidence_read_wholes(const struct evidence *evidence, double *amounts) {
    for (uint32_t i = 0; i < evidence->count; i++)
        amounts[i] = evidence->observations[i].whole;
}

double evidence_whole(const struct evidence *evidence, enum side side) {
    double whole = 0;
    for (uint32_t i = 0; i < evidence->count; i++)
        whole += evidence->observations[i].side == side ? evidence->observations[i].whole : 0;
    return whole;
}

bool evidence_has(const struct evidence *evidence, uint32_t function, enum side side) {
    return state_of(evidence, function)->is_on[side];
}
