#include "cli/profiles/files.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "cli/profiles/service.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/pprof/origin.h"
#include "common/statistics/report.h"
#include "contract/profile_types.h"
#include "contract/sample_labels.h"

enum { MAX_DECODED_BYTES = 512 * 1024 * 1024 };
#define NOTABLY_LONGER 1.2

struct pair {
    char *const *paths;
    struct pprof profiles[SIDE_COUNT];
    struct pprof_origin origins[SIDE_COUNT];
    bool is_rate;
};

static void release_pair(struct pair *pair) {
    for (enum side side = 0; side < SIDE_COUNT; side++)
        pprof_release(&pair->profiles[side]);
}

static bool load(struct pair *pair, enum side side, struct error *err) {
    const struct pprof_merging how = {.amount_only = true,
                                      .names_only = true,
                                      .without_root = FRAME_BEYOND_HEAP,
                                      .max_decoded_bytes = MAX_DECODED_BYTES};
    const char *path = pair->paths[side];
    struct pprof *profile = &pair->profiles[side];
    AUTO(buffer_release) struct buffer file = {0};
    if (!file_read(path, PPROF_MAX_BYTES, &file, err))
        return err->code == ENOENT && error_wrap(err, "without --service, BASE and NEW are files");
    if (!pprof_merge(profile, file.data, file.length, &how, err))
        return error_wrap(err, "%s", path);
    pair->origins[side] = pprof_origin_read(profile);
    service_warn_of_left_out(path, pair->origins[side].untimed, pair->origins[side].unusable);
    for (uint32_t i = 0; i < profile->comments.count; i++)
        service_warn_of_names(path, pprof_comment(profile, i));
    return true;
}

/* ---- What the amounts are ---- */

static const char *unit_of(const struct pprof *profile) {
    return pprof_text(profile, profile->columns[0].unit);
}

/* A file does not say whether it is a snapshot, and some snapshots carry a duration. Times and allocations accrue. */
static bool accrues(const struct pprof *profile) {
    const char *type = pprof_text(profile, profile->columns[0].type);
    return strcmp(unit_of(profile), "nanoseconds") == 0 || strncmp(type, "alloc", strlen("alloc")) == 0 ||
           strcmp(type, "samples") == 0;
}

static double seconds_of(const struct pprof *profile) {
    return accrues(profile) ? fmax((double)profile->duration_nanos / SECOND, 0) : 0;
}

/* The profile type that the amount's name shows, among those that share a unit; NULL for any other name. */
static const char *measure_of(const struct pprof *profile) {
    static const struct {
        const char *amount;
        enum profile_type type;
    } measures[] = {{"cpu", PROFILE_CPU},
                    {"wall", PROFILE_WALL},
                    {"delay", PROFILE_CONTENTION},
                    {"inuse_space", PROFILE_HEAP},
                    {"alloc_space", PROFILE_ALLOC}};
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        if (strcasecmp(pprof_text(profile, profile->columns[0].type), measures[i].amount) == 0)
            return profile_type_name(measures[i].type);
    return NULL;
}

static bool check(const struct pair *pair, struct error *err) {
    const struct pprof *base = &pair->profiles[SIDE_BASE], *new = &pair->profiles[SIDE_NEW];
    if (strcmp(unit_of(base), unit_of(new)) != 0)
        return error_set(err, EDOM, "%s is in %s and %s in %s, so they cannot be compared", pair->paths[SIDE_BASE],
                         unit_of(base), pair->paths[SIDE_NEW], unit_of(new));
    const char *base_measure = measure_of(base), *new_measure = measure_of(new);
    if (base_measure && new_measure && strcmp(base_measure, new_measure) != 0)
        return error_set(err, EDOM, "%s measures %s and %s measures %s, so they cannot be compared",
                         pair->paths[SIDE_BASE], base_measure, pair->paths[SIDE_NEW], new_measure);
    /* An empty side would pass any gate, or fail it, for no reason in the code. */
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (pprof_total(&pair->profiles[side]) <= 0)
            return error_set(err, EINVAL, "%s has no samples", pair->paths[side]);
    return true;
}

/* A job that has become slower runs for longer, and may cost the same for each second. The base may be a file from
 * before jobs were marked. */
static enum scale choose_scale(const struct pair *pair) {
    if (pair->origins[SIDE_NEW].is_whole_job && !pair->origins[SIDE_BASE].is_merged)
        return SCALE_NONE;
    double base = seconds_of(&pair->profiles[SIDE_BASE]), new = seconds_of(&pair->profiles[SIDE_NEW]);
    if (base > 0 && new > NOTABLY_LONGER * base && !pair->origins[SIDE_NEW].is_merged)
        log_warning("%s is %.1f times as long as %s. If they are of the same job, compare them with --scale none",
                    pair->paths[SIDE_NEW], new / base, pair->paths[SIDE_BASE]);
    return SCALE_TIME;
}

/* ---- Comparing ---- */

static void read_sample(struct evidence *evidence, struct pprof_sample sample, const uint32_t *functions) {
    bool is_folded = false;
    for (size_t depth = sample.depth; depth-- && !(is_folded = functions[sample.locations[depth]] == TABLE_NONE);)
        evidence_enter(evidence, functions[sample.locations[depth]]);
    (is_folded ? evidence_add_folded : evidence_add)(evidence, (double)sample.values[0]);
    evidence_leave(evidence, 0);
}

static void read_side(struct evidence *evidence, const struct pair *pair, enum side side) {
    const struct pprof *profile = &pair->profiles[side];
    AUTO(release_memory) uint32_t *functions = calloc(profile->locations.count + 1, sizeof *functions);
    if ((evidence->failed |= !functions))
        return;
    for (uint32_t id = 1; id <= profile->locations.count; id++) {
        const struct pprof_function *function = pprof_function(profile, pprof_location(profile, id)->lines[0].function);
        const char *name = pprof_text(profile, function->name), *file = pprof_text(profile, function->file);
        functions[id] = strcmp(name, FRAME_FOLDED) == 0 ? TABLE_NONE : evidence_find_function(evidence, name, file);
    }
    int64_t profiles = (int64_t)pair->origins[side].merged;
    evidence_note_sampling(evidence, profile);
    evidence_begin(evidence, (struct observation){.side = side,
                                                  .pod = "",
                                                  .length = pair->is_rate ? seconds_of(profile) : (double)profiles,
                                                  .profiles = profiles});
    for (uint32_t i = 0; i < profile->samples.count; i++)
        read_sample(evidence, pprof_sample(profile, i), functions);
}

static void write_report(struct buffer *out, const struct pair *pair, const struct comparison *comparison) {
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_text(&json, "unit", unit_of(&pair->profiles[SIDE_BASE]));
    json_write_flag(&json, "perSecond", pair->is_rate);
    json_begin_object(&json, "sides");
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        json_begin_object(&json, side_name(side));
        json_write_number(&json, "seconds", seconds_of(&pair->profiles[side]));
        json_end_object(&json);
    }
    json_end_object(&json);
    report_comparison(&json, comparison, (const char *const *)pair->paths, SIZE_MAX);
    json_end_object(&json);
}

cJSON *files_compare(char *const paths[SIDE_COUNT], enum scale scale, struct error *err) {
    AUTO(release_pair) struct pair pair = {.paths = paths};
    if (!load(&pair, SIDE_BASE, err) || !load(&pair, SIDE_NEW, err) || !check(&pair, err))
        return NULL;
    scale = scale == SCALE_COUNT ? choose_scale(&pair) : scale;
    pair.is_rate =
        scale == SCALE_TIME && seconds_of(&pair.profiles[SIDE_BASE]) > 0 && seconds_of(&pair.profiles[SIDE_NEW]) > 0;
    AUTO(evidence_release) struct evidence evidence = evidence_new();
    evidence.are_snapshots = !accrues(&pair.profiles[SIDE_BASE]);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        read_side(&evidence, &pair, side);
    AUTO(comparison_release) struct comparison comparison = {0};
    AUTO(buffer_release) struct buffer report = {0};
    if (!comparison_make(&comparison, &evidence, scale, err))
        return NULL;
    write_report(&report, &pair, &comparison);
    return !report.failed || error_no_memory(err) ? json_parse(report.data, report.length, err) : NULL;
}
