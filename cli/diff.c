/* podprof diff: compares two versions or two files, and can fail a release. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/profiles/files.h"
#include "cli/profiles/service.h"
#include "cli/profiles/times.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/statistics/assessment.h"

#define EVERYTHING "(everything)"

static struct {
    const char *namespace, *service, *type, *since, *scale, *output;
    double threshold, top;
    struct link_options link;
} settings = {.type = "cpu", .since = "7d", .output = "table", .threshold = INFINITY, .top = 15};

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
            {"scale", "time|share|none",
             "Compare for each second or snapshot, by share, or as is (time; none for two runs of a job)",
             .text = &settings.scale},
            {"threshold", "PERCENT",
             "Exit 1 if the whole, or one function, grew by more than this share of BASE, and beyond the noise",
             .number = &settings.threshold},
            {"top", "COUNT", "How many functions to list; 0 is all (15)", .number = &settings.top},
            {"output", "table|json", "The form of the report (table)", 'o', .text = &settings.output},
            LINK_OPTIONS(&settings.link),
            {0},
        },
};

/* ---- Versions ---- */

static double of_side(const cJSON *report, enum side side, const char *key) {
    return json_number(json_at(report, "sides", side_name(side)), key, 0);
}

static double profiles_of(const cJSON *report, enum side side) {
    return json_number(json_get(report, "profiles"), side_name(side), 0);
}

/* An empty side would pass any gate, or fail it, for no reason in the code. */
static bool check_side(const cJSON *report, enum side side, const char *name, struct error *err) {
    if (!of_side(report, side, "matched"))
        return error_set(err, ENOENT, "%s profiles of %s %s since %s: no profile matches", settings.type,
                         settings.service, name, settings.since);
    return of_side(report, side, "whole") > 0 || error_set(err, EINVAL, "%s has no samples", name);
}

static cJSON *compare_versions(char *const *names, struct error *err) {
    int64_t from = times_option(&usage, "since", settings.since, 0) / MILLISECOND;
    AUTO(link_close) struct link link = {.options = &settings.link};
    AUTO(buffer_release) struct buffer path = {0};
    if (!link_open(&link, err) ||
        !service_begin_path(&link, "/api/comparison", settings.namespace, settings.service, &path, err))
        return NULL;
    buffer_printf(&path, "&from=%" PRId64 "&base.from=%" PRId64 "&prefersSingles=true", from, from);
    link_add_parameter(&path, "type", settings.type);
    link_add_parameter(&path, "scale", settings.scale);
    link_add_parameter(&path, "base.version", names[SIDE_BASE]);
    link_add_parameter(&path, "version", names[SIDE_NEW]);
    AUTO(release_json) cJSON *report = service_ask(&link, buffer_text(&path), err);
    if (!report || !check_side(report, SIDE_BASE, names[SIDE_BASE], err) ||
        !check_side(report, SIDE_NEW, names[SIDE_NEW], err))
        return NULL;
    service_warn_of_sides(report, names[SIDE_BASE], names[SIDE_NEW]);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (profiles_of(report, side) < ASSESSMENT_FEWEST_TO_PASS)
            log_warning("%s has only %.0f of the %d profiles that a steady comparison needs", names[side],
                        profiles_of(report, side), ASSESSMENT_FEWEST_TO_PASS);
    return TAKE(report);
}

/* ---- The table ---- */

static void print_amount(const cJSON *report, double amount, bool is_signed) {
    static const char *const times[] = {"ns", "us", "ms", "s"}, *const sizes[] = {"B", "KiB", "MiB", "GiB"};
    const char *unit = json_text(report, "unit", "");
    const char *const *names = strcmp(unit, "nanoseconds") == 0 ? times : strcmp(unit, "bytes") == 0 ? sizes : NULL;
    size_t step = 0;
    for (double base = names == sizes ? 1024 : 1000; names && step + 1 < COUNT_OF(times) && fabs(amount) >= base;
         step++)
        amount /= base;
    char text[64] = "0";
    if (amount != 0)
        snprintf(text, sizeof text, "%s%.1f %s%s", is_signed && amount > 0 ? "+" : "", amount, names ? names[step] : "",
                 json_flag(report, "perSecond", false) ? "/s" : "");
    printf("%14s", text);
}

/* These take NULL for the row of the whole. */
static const cJSON *change_of(const cJSON *report, const cJSON *row) {
    return row ? json_get(row, "self") : json_get(report, "all");
}

static const cJSON *interval_of(const cJSON *report, const cJSON *row) {
    return row ? json_get(row, "selfInterval") : json_get(report, "allInterval");
}

/* Amounts that were not sampled have no intervals to show. */
static bool has_intervals(const cJSON *report) {
    for (const cJSON *row = json_get(report, "functions")->child;; row = row->next) {
        const cJSON *interval = interval_of(report, row);
        if (json_number(interval, "low", 0) != json_number(interval, "high", 0) ||
            strcmp(json_text(interval, "outcome", ""), change_outcome_name(OUTCOME_MOVED)) == 0)
            return true;
        if (!row)
            return false;
    }
}

/* Marks the rows whose name another function has too, so that they are shown with their file. */
static void mark_namesakes(cJSON *report) {
    AUTO(table_release) struct table counts = {.value_size = sizeof(size_t)};
    cJSON *row;
    cJSON_ArrayForEach (row, json_get(report, "functions")) {
        const char *name = json_text(row, "function", "");
        uint32_t id = table_add(&counts, name, strlen(name), NULL);
        if (id == TABLE_NONE)
            return;
        ++*(size_t *)table_value(&counts, id);
    }
    cJSON_ArrayForEach (row, json_get(report, "functions")) {
        const char *name = json_text(row, "function", "");
        if (*(size_t *)table_value(&counts, table_find(&counts, name, strlen(name))) > 1)
            cJSON_AddTrueToObject(row, "hasNamesake");
    }
}

static void print_function(FILE *out, const cJSON *row) {
    const char *file = json_text(row, "file", "");
    output_foreign_text(out, json_text(row, "function", EVERYTHING));
    if (json_flag(row, "hasNamesake", false) && *file) {
        fputs(" in ", out);
        output_foreign_text(out, file);
    }
    fputc('\n', out);
}

static void print_row(const cJSON *report, const cJSON *row, bool shows_interval) {
    const cJSON *change = change_of(report, row), *interval = interval_of(report, row);
    double base = json_number(change, "base", 0), new = json_number(change, "new", 0);
    if (row && json_number(change, "percent", 0) == 0)
        return;
    print_amount(report, new - base, true);
    printf("%+9.1f%%", json_number(change, "percent", 0));
    print_amount(report, base, false);
    print_amount(report, new, false);
    if (shows_interval)
        output_interval(json_number(interval, "low", NAN), json_number(interval, "high", NAN),
                        json_text(interval, "outcome", ""));
    printf("  ");
    print_function(stdout, row);
}

static void print_table(const cJSON *report, char *const *names, int rows) {
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        double count = profiles_of(report, side), matched = of_side(report, side, "matched");
        printf("%-5s %s (%.0f", side ? "New:" : "Base:", names[side], count);
        if (matched > count)
            printf(" of %.0f", matched);
        printf(" profile%s", fmax(count, matched) == 1 ? "" : "s");
        if (of_side(report, side, "seconds") > 0)
            printf(", %.1f s", of_side(report, side, "seconds"));
        printf(")\n");
    }
    bool shows_intervals = has_intervals(report);
    printf("\n%14s%10s%14s%14s%s  %s\n", "SELF CHANGE", "OF BASE", "BASE", "NEW",
           shows_intervals ? OUTPUT_INTERVAL_TITLES : "", "FUNCTION");
    for (const cJSON *row = json_get(report, "functions")->child; row && rows--; row = row->next)
        print_row(report, row, shows_intervals);
    print_row(report, NULL, shows_intervals);
}

static bool print_json(const cJSON *report, int rows, bool is_over, struct error *err) {
    AUTO(release_json) cJSON *copy = cJSON_Duplicate(report, true);
    cJSON *functions = json_get(copy, "functions");
    for (cJSON *extra = cJSON_GetArrayItem(functions, rows), *next; extra; extra = next) {
        next = extra->next;
        cJSON_Delete(cJSON_DetachItemViaPointer(functions, extra));
    }
    AUTO(release_memory) char *text = cJSON_AddBoolToObject(copy, "overThreshold", is_over) ? cJSON_Print(copy) : NULL;
    if (!text)
        return error_no_memory(err);
    puts(text);
    return true;
}

/* ---- The gate ---- */

struct excess {
    const cJSON *row; /* NULL for the whole */
    double percent;   /* 0 if there is none */
};

/* The first function, or else the whole, that has that outcome and is past the threshold by what did not just move. */
static struct excess find_excess(const cJSON *report, enum outcome outcome) {
    for (const cJSON *row = json_get(report, "functions")->child;; row = row->next) {
        const cJSON *interval = interval_of(report, row);
        double percent = json_number(change_of(report, row), "percent", 0) - json_number(interval, "moved", 0);
        if (percent > settings.threshold &&
            strcmp(json_text(interval, "outcome", ""), change_outcome_name(outcome)) == 0)
            return (struct excess){row, percent};
        if (!row)
            return (struct excess){0};
    }
}

static void tell_excess(struct excess excess, const char *caveat) {
    output_flush(); /* so that the report comes first in a log of both streams */
    fprintf(stderr, "podprof: over the threshold of %g%%%s: %.1f%% more in ", settings.threshold, caveat,
            excess.percent);
    print_function(stderr, excess.row);
}

static void warn(const cJSON *report, char *const *names) {
    const cJSON *note;
    cJSON_ArrayForEach (note, json_get(report, "notes"))
        log_warning("%s", cJSON_GetStringValue(note) ?: "");
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (!of_side(report, side, "seconds") && of_side(report, !side, "seconds") &&
            strcmp(json_text(report, "scale", ""), scale_name(SCALE_TIME)) == 0)
            log_warning("%s has no duration, so amounts are for each profile, not each second", names[side]);
}

static int compare(char *const *names, struct error *err) {
    AUTO(release_json)
    cJSON *report =
        settings.service ? compare_versions(names, err) : files_compare(names, scale_find(settings.scale ?: ""), err);
    if (!report || !(cJSON_IsArray(json_get(report, "functions")) || error_set(err, EIO, "the reply is no comparison")))
        return EXIT_BAD_INPUT;
    warn(report, names);
    mark_namesakes(report);
    int rows = settings.top >= 1 && settings.top < INT32_MAX ? (int)settings.top : INT32_MAX;
    const struct excess sure = find_excess(report, OUTCOME_GREW), unsure = find_excess(report, OUTCOME_NOISE);
    if (strcmp(settings.output, "table") == 0)
        print_table(report, names, rows);
    else if (!print_json(report, rows, sure.percent > 0, err))
        return EXIT_BAD_INPUT;
    if (sure.percent > 0)
        tell_excess(sure, "");
    else if (unsure.percent > 0)
        tell_excess(unsure, ", but within the noise");
    return sure.percent > 0 ? EXIT_FINDING : EXIT_FINE;
}

int command_diff(int argc, char **argv) {
    int first = options_parse(&usage, argc, argv);
    if (argc - first != SIDE_COUNT)
        options_refuse(&usage, "name two files, or with --service two versions");
    if (settings.scale && scale_find(settings.scale) > SCALE_NONE)
        options_refuse(&usage, "--scale must be time, share or none");
    if (strcmp(settings.output, "table") != 0 && strcmp(settings.output, "json") != 0)
        options_refuse(&usage, "--output must be table or json");
    struct error err;
    int status = compare(argv + first, &err);
    if (status == EXIT_BAD_INPUT)
        log_error("%s", err.text);
    return status;
}
