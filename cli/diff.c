/* podprof diff: compares two versions or two files, and can fail a release. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/profiles/changes.h"
#include "cli/profiles/link.h"
#include "cli/profiles/times.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/pprof/origin.h"
#include "common/symbols/collector_terms.h"
#include "contract/profile_types.h"
#include "contract/sample_labels.h"

enum { FEW_PROFILES = 10, SAMPLED_PROFILES = 250, MAX_SECONDS_FOR_NAMES = 180, MAX_DECODED_BYTES = 512 * 1024 * 1024 };

static struct {
    const char *namespace, *service, *type, *since, *scale, *output;
    double threshold, top;
    struct link_options link;
} settings = {.type = "cpu", .since = "7d", .scale = "time", .output = "table", .threshold = INFINITY, .top = 15};

static const struct usage usage = {
    .command = "podprof diff",
    .synopsis = "[options] BASE NEW",
    .summary = "Lists the functions that changed most. BASE and NEW are pprof files or, with --service, versions.",
    .takes_operands = true,
    .options =
        (struct option_spec[]){
            {"service", "NAME", "Compare two of this service's versions in the collector", .text = &settings.service},
            {"namespace", "NAME", "The service's namespace, if several have such a service", 'n',
             .text = &settings.namespace},
            {"type", "TYPE", "The versions' profile type (cpu)", .text = &settings.type},
            {"since", "TIME", "How far back to take the versions' profiles (7d)", .text = &settings.since},
            {"scale", "time|share|none", "Compare for each second or snapshot, by share, or as is (time)",
             .text = &settings.scale},
            {"threshold", "PERCENT", "Exit 1 if the whole, or one function, grew by more than this share of BASE",
             .number = &settings.threshold},
            {"top", "COUNT", "How many functions to list; 0 is all (15)", .number = &settings.top},
            {"output", "table|json", "The form of the report (table)", 'o', .text = &settings.output},
            LINK_OPTIONS(&settings.link),
            {0},
        },
};

struct comparison {
    char *const *names; /* of the two sides */
    struct pprof profiles[SIDE_COUNT];
    size_t profile_counts[SIDE_COUNT];
    double factors[SIDE_COUNT];
    bool is_rate;
    struct changes changes;
};

static void release_comparison(struct comparison *comparison) {
    for (enum side side = 0; side < SIDE_COUNT; side++)
        pprof_release(&comparison->profiles[side]);
    changes_release(&comparison->changes);
}

static void warn_if_left_out(const char *name, size_t count, const char *reason) {
    if (count)
        log_warning("%s: left out %zu profile%s %s", name, count, count == 1 ? "" : "s", reason);
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* The collector's note on names that it has not got yet, or NULL. */
static const char *pending_names(const struct pprof *profile) {
    for (uint32_t i = 0; i < profile->comments.count; i++)
        if (starts_with(pprof_comment(profile, i), SYMBOLS_PENDING_NOTE))
            return pprof_comment(profile, i);
    return NULL;
}

static void warn_of_missing_names(const char *name, const struct pprof *profile) {
    for (uint32_t i = 0; i < profile->comments.count; i++)
        if (starts_with(pprof_comment(profile, i), SYMBOLS_NOTE))
            log_warning("%s: %s", name, pprof_comment(profile, i) + strlen(SYMBOLS_NOTE));
}

static bool load(struct comparison *comparison, enum side side, const struct buffer *file, struct error *err) {
    const struct pprof_merging how = {.amount_only = true,
                                      .names_only = true,
                                      .without_root = FRAME_BEYOND_HEAP,
                                      .max_decoded_bytes = MAX_DECODED_BYTES};
    pprof_release(&comparison->profiles[side]);
    return pprof_merge(&comparison->profiles[side], file->data, file->length, &how, err) ||
           error_wrap(err, "%s", comparison->names[side]);
}

static bool has_folded_stacks(const struct pprof *profile) {
    return table_find(&profile->strings, FRAME_FOLDED, strlen(FRAME_FOLDED)) != TABLE_NONE;
}

static void read_comments(struct comparison *comparison, enum side side) {
    const struct pprof *profile = &comparison->profiles[side];
    const struct pprof_origin origin = pprof_origin_read(profile);
    comparison->profile_counts[side] = origin.merged;
    warn_if_left_out(comparison->names[side], origin.untimed, "with no duration");
    warn_if_left_out(comparison->names[side], origin.unusable, "that could not be read or had other units");
    warn_of_missing_names(comparison->names[side], profile);
    if (has_folded_stacks(profile))
        log_warning("%s: some stacks are folded into " FRAME_FOLDED
                    ", so small functions may look smaller than they are",
                    comparison->names[side]);
}

static bool load_files(struct comparison *comparison, struct error *err) {
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        AUTO(buffer_release) struct buffer file = {0};
        if (!file_read(comparison->names[side], PPROF_MAX_BYTES, &file, err))
            return err->code == ENOENT && error_wrap(err, "without --service, BASE and NEW are files");
        if (!load(comparison, side, &file, err))
            return false;
        read_comments(comparison, side);
    }
    return true;
}

static bool find_namespace(struct link *link, struct buffer *namespace, struct error *err) {
    AUTO(http_reply_release) struct http_reply reply = {0};
    if (!link_get(link, "/api/services", &reply, err) || !link_check_reply(&reply, err))
        return false;
    AUTO(release_json) cJSON *services = json_parse(reply.body.data, reply.body.length, err);
    size_t found = 0;
    const cJSON *each;
    cJSON_ArrayForEach (each, services) {
        if (strcmp(json_text(each, "service", ""), settings.service) == 0)
            buffer_printf(namespace, "%s%s", found++ ? ", " : "", json_text(each, "namespace", ""));
    }
    if (found > 1)
        return error_set(err, EINVAL, "choose with --namespace: %s is in %s", settings.service, buffer_text(namespace));
    return found ||
           (services && error_set(err, ENOENT, "the collector has no service %s that you may read", settings.service));
}

/* A side whose names are still coming would differ from the other in every function. */
static bool load_version(struct comparison *comparison, enum side side, struct link *link, const char *path,
                         struct error *err) {
    const struct pprof *profile = &comparison->profiles[side];
    for (int64_t deadline = clock_steady() + MAX_SECONDS_FOR_NAMES * SECOND;; sleep(1)) {
        AUTO(http_reply_release) struct http_reply reply = {0};
        if (!link_get(link, path, &reply, err) || !link_check_reply(&reply, err))
            return error_wrap(err, "%s profiles of %s %s since %s", settings.type, settings.service,
                              comparison->names[side], settings.since);
        if (!load(comparison, side, &reply.body, err))
            return false;
        if (!pending_names(profile))
            return true;
        if (clock_steady() > deadline)
            return error_set(err, ETIMEDOUT, "%s: %s", comparison->names[side], pending_names(profile));
    }
}

/* Folding hides part of a function on one side, which would pass for a change. A sample of single profiles does not. */
static bool load_unfolded(struct comparison *comparison, enum side side, struct link *link, struct buffer *path,
                          struct error *err) {
    if (!load_version(comparison, side, link, buffer_text(path), err))
        return false;
    if (!has_folded_stacks(&comparison->profiles[side]))
        return true;
    buffer_printf(path, "&limit=%d", SAMPLED_PROFILES);
    return load_version(comparison, side, link, buffer_text(path), err) || err->code == ENOENT /* only sums are left */;
}

static bool load_versions(struct comparison *comparison, struct error *err) {
    int64_t from = times_option(&usage, "since", settings.since, 0);
    AUTO(link_close) struct link link = {.options = &settings.link};
    AUTO(buffer_release) struct buffer namespace = {0};
    if (!link_open(&link, err) || (!settings.namespace && !find_namespace(&link, &namespace, err)))
        return false;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        AUTO(buffer_release) struct buffer path = {0};
        buffer_printf(&path, "/api/profile?from=%" PRId64, from / MILLISECOND);
        link_add_parameter(&path, "namespace", settings.namespace ?: buffer_text(&namespace));
        link_add_parameter(&path, "service", settings.service);
        link_add_parameter(&path, "type", settings.type);
        link_add_parameter(&path, "version", comparison->names[side]);
        if (!load_unfolded(comparison, side, &link, &path, err))
            return false;
        read_comments(comparison, side);
        if (comparison->profile_counts[side] < FEW_PROFILES)
            log_warning("%s has only %zu of the %d profiles that a steady comparison needs", comparison->names[side],
                        comparison->profile_counts[side], FEW_PROFILES);
    }
    return true;
}

static const char *unit_of(const struct pprof *profile) {
    return pprof_text(profile, profile->columns[0].unit);
}

/* A file does not say whether it is a snapshot, and some snapshots carry a duration. Times and allocations accrue. */
static bool accrues(const struct pprof *profile) {
    const char *type = pprof_text(profile, profile->columns[0].type);
    return profile->duration_nanos > 0 &&
           (strcmp(unit_of(profile), "nanoseconds") == 0 || strncmp(type, "alloc", strlen("alloc")) == 0 ||
            strcmp(type, "samples") == 0);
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

static double factor_of(const struct comparison *comparison, enum side side) {
    const struct pprof *profile = &comparison->profiles[side];
    if (comparison->is_rate)
        return SECOND / (double)profile->duration_nanos;
    if (strcmp(settings.scale, "time") == 0)
        return 1 / (double)comparison->profile_counts[side];
    if (strcmp(settings.scale, "share") == 0)
        return (double)pprof_total(&comparison->profiles[SIDE_BASE]) / (double)pprof_total(profile);
    return 1;
}

static bool choose_factors(struct comparison *comparison, struct error *err) {
    const struct pprof *base = &comparison->profiles[SIDE_BASE], *new = &comparison->profiles[SIDE_NEW];
    if (strcmp(unit_of(base), unit_of(new)) != 0)
        return error_set(err, EDOM, "%s is in %s and %s in %s, so they cannot be compared",
                         comparison->names[SIDE_BASE], unit_of(base), comparison->names[SIDE_NEW], unit_of(new));
    const char *base_measure = measure_of(base), *new_measure = measure_of(new);
    if (!settings.service && base_measure && new_measure && strcmp(base_measure, new_measure) != 0)
        return error_set(err, EDOM, "%s measures %s and %s measures %s, so they cannot be compared",
                         comparison->names[SIDE_BASE], base_measure, comparison->names[SIDE_NEW], new_measure);
    bool by_time = strcmp(settings.scale, "time") == 0;
    comparison->is_rate = by_time && accrues(base) && accrues(new);
    if (by_time && (base->duration_nanos > 0) != (new->duration_nanos > 0) && accrues(base) != accrues(new))
        log_warning("%s has no duration, so amounts are for each profile, not each second",
                    comparison->names[accrues(base) ? SIDE_NEW : SIDE_BASE]);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct pprof *profile = &comparison->profiles[side];
        /* An empty side would pass any gate, or fail it, for no reason in the code. */
        if (pprof_total(profile) <= 0)
            return error_set(err, EINVAL, "%s has no samples", comparison->names[side]);
        comparison->factors[side] = factor_of(comparison, side);
    }
    return true;
}

static void print_amount(const struct comparison *comparison, double amount, bool is_signed) {
    static const char *const times[] = {"ns", "us", "ms", "s"}, *const sizes[] = {"B", "KiB", "MiB", "GiB"};
    const char *unit = unit_of(&comparison->profiles[SIDE_BASE]);
    const char *const *names = strcmp(unit, "nanoseconds") == 0 ? times : strcmp(unit, "bytes") == 0 ? sizes : NULL;
    size_t step = 0;
    for (double base = names == sizes ? 1024 : 1000; names && step + 1 < COUNT_OF(times) && fabs(amount) >= base;
         step++)
        amount /= base;
    char text[64] = "0";
    if (amount != 0)
        snprintf(text, sizeof text, "%s%.1f %s%s", is_signed && amount > 0 ? "+" : "", amount, names ? names[step] : "",
                 comparison->is_rate ? "/s" : "");
    printf("%14s", text);
}

/* Names come from the profiled program, and must not steer the terminal. */
static void print_name(FILE *out, const char *name) {
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool is_c1_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        fputc(*at < ' ' || *at == 0x7f || is_c1_control ? '?' : *at, out);
        at += is_c1_control;
    }
    fputc('\n', out);
}

static void print_row(const struct comparison *comparison, const double amounts[SIDE_COUNT], const char *name) {
    print_amount(comparison, amounts[SIDE_NEW] - amounts[SIDE_BASE], true);
    printf("%+9.1f%%", changes_percent(&comparison->changes, amounts));
    print_amount(comparison, amounts[SIDE_BASE], false);
    print_amount(comparison, amounts[SIDE_NEW], false);
    printf("  ");
    print_name(stdout, name);
}

static void print_table(const struct comparison *comparison, size_t rows) {
    const struct changes *changes = &comparison->changes;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        size_t count = comparison->profile_counts[side];
        printf("%-5s %s (%zu profile%s", side ? "New:" : "Base:", comparison->names[side], count,
               count == 1 ? "" : "s");
        if (accrues(&comparison->profiles[side]))
            printf(", %.1f s", (double)comparison->profiles[side].duration_nanos / SECOND);
        printf(")\n");
    }
    printf("\n%14s%10s%14s%14s  %s\n", "SELF CHANGE", "OF BASE", "BASE", "NEW", "FUNCTION");
    for (const struct change *change = changes->items; change < changes->items + rows; change++)
        if (change->self[SIDE_NEW] != change->self[SIDE_BASE])
            print_row(comparison, change->self, change->function);
    print_row(comparison, changes->all, "(everything)");
}

static cJSON *add_pair(cJSON *object, const char *name, const struct changes *changes,
                       const double amounts[SIDE_COUNT]) {
    cJSON *pair = cJSON_AddObjectToObject(object, name);
    cJSON_AddNumberToObject(pair, "base", amounts[SIDE_BASE]);
    cJSON_AddNumberToObject(pair, "new", amounts[SIDE_NEW]);
    return cJSON_AddNumberToObject(pair, "percent", changes_percent(changes, amounts));
}

static bool print_json(const struct comparison *comparison, size_t rows, bool is_over, struct error *err) {
    const struct changes *changes = &comparison->changes;
    AUTO(release_json) cJSON *report = cJSON_CreateObject();
    cJSON_AddStringToObject(report, "unit", unit_of(&comparison->profiles[SIDE_BASE]));
    cJSON_AddBoolToObject(report, "perSecond", comparison->is_rate);
    cJSON_AddBoolToObject(report, "overThreshold", is_over);
    cJSON *profiles = cJSON_AddObjectToObject(report, "profiles");
    cJSON_AddNumberToObject(profiles, "base", (double)comparison->profile_counts[SIDE_BASE]);
    cJSON_AddNumberToObject(profiles, "new", (double)comparison->profile_counts[SIDE_NEW]);
    bool is_whole = add_pair(report, "all", changes, changes->all);
    cJSON *functions = cJSON_AddArrayToObject(report, "functions");
    for (const struct change *change = changes->items; is_whole && change < changes->items + rows; change++) {
        cJSON *row = cJSON_CreateObject();
        is_whole = cJSON_AddItemToArray(functions, row) && cJSON_AddStringToObject(row, "function", change->function) &&
                   add_pair(row, "self", changes, change->self) && add_pair(row, "total", changes, change->total);
    }
    AUTO(release_memory) char *text = is_whole ? cJSON_Print(report) : NULL;
    if (!text)
        return error_no_memory(err);
    puts(text);
    return true;
}

/* What grew most, if that is past the threshold; else NULL. */
static const char *over_threshold(const struct changes *changes, double *percent) {
    for (const struct change *change = changes->items; change < changes->items + changes->count; change++)
        if ((*percent = changes_percent(changes, change->self)) > settings.threshold)
            return change->function;
    return (*percent = changes_percent(changes, changes->all)) > settings.threshold ? "(everything)" : NULL;
}

static int compare(char *const *names, struct error *err) {
    AUTO(release_comparison) struct comparison comparison = {.names = names};
    if (!(settings.service ? load_versions(&comparison, err) : load_files(&comparison, err)) ||
        !choose_factors(&comparison, err) ||
        !changes_find(comparison.profiles, comparison.factors, &comparison.changes, err))
        return EXIT_BAD_INPUT;
    size_t rows = comparison.changes.count;
    if (settings.top >= 1 && settings.top < (double)rows)
        rows = (size_t)settings.top;
    double percent;
    const char *culprit = over_threshold(&comparison.changes, &percent);
    if (strcmp(settings.output, "table") == 0)
        print_table(&comparison, rows);
    else if (!print_json(&comparison, rows, culprit, err))
        return EXIT_BAD_INPUT;
    if (!culprit)
        return EXIT_FINE;
    output_flush(); /* so that the report comes first in a log of both streams */
    fprintf(stderr, "podprof: over the threshold of %g%%: %.1f%% more in ", settings.threshold, percent);
    print_name(stderr, culprit);
    return EXIT_FINDING;
}

int command_diff(int argc, char **argv) {
    int first = options_parse(&usage, argc, argv);
    if (argc - first != SIDE_COUNT)
        options_refuse(&usage, "name two files, or with --service two versions");
    if (strcmp(settings.scale, "time") != 0 && strcmp(settings.scale, "share") != 0 &&
        strcmp(settings.scale, "none") != 0)
        options_refuse(&usage, "--scale must be time, share or none");
    if (strcmp(settings.output, "table") != 0 && strcmp(settings.output, "json") != 0)
        options_refuse(&usage, "--output must be table or json");
    struct error err;
    int status = compare(argv + first, &err);
    if (status == EXIT_BAD_INPUT)
        log_error("%s", err.text);
    return status;
}
