/* podprof verdict: asks the collector to judge a release, and waits until it can. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/profiles/service.h"
#include "cli/profiles/times.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/statistics/assessment.h"

enum { EXIT_UNDECIDED = 3 };
#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (20 * SECOND)

static struct {
    const char *namespace, *service, *type, *wait, *output, *base, *new;
    double threshold;
    struct link_options link;
} settings = {.type = "cpu", .output = "table", .threshold = ASSESSMENT_DEFAULT_THRESHOLD};

static const struct usage usage = {
    .command = "podprof verdict",
    .synopsis = "--service NAME [[BASE] NEW] [options]",
    .summary = "Judges the version NEW, or the newest, against BASE, or the one before it.\n"
               "It exits 0 if that is unchanged or improved, 1 if it has regressed, and 3 if it is undecided.",
    .takes_operands = true,
    .options =
        (struct option_spec[]){
            {"service", "NAME", "The service", .text = &settings.service},
            {"namespace", "NAME", "Its namespace, if several have such a service", 'n', .text = &settings.namespace},
            {"type", "TYPE", "The profile type (cpu)", .text = &settings.type},
            {"threshold", "PERCENT", "The growth, as a share of the whole, that `unchanged` must rule out (5)",
             .number = &settings.threshold},
            {"wait", "DURATION", "Ask again until it is decided, for up to so long: 90s, 30m, 2h",
             .text = &settings.wait},
            {"output", "table|json", "The form of the report (table)", 'o', .text = &settings.output},
            LINK_OPTIONS(&settings.link),
            {0},
        },
};

static bool has_ruling(const cJSON *reply, enum ruling ruling) {
    return strcmp(json_text(reply, "verdict", ""), ruling_name(ruling)) == 0;
}

/* ---- Asking ---- */

/* A link that cannot be opened is left closed, for another try. */
static bool open_once(struct link *link, struct error *err) {
    if (link->client || link_open(link, err))
        return true;
    link_close(link);
    *link = (struct link){.options = &settings.link};
    return false;
}

static cJSON *ask(struct link *link, struct error *err) {
    AUTO(buffer_release) struct buffer path = {0};
    if (!service_begin_path(link, "/api/verdict", settings.namespace, settings.service, &path, err))
        return NULL;
    buffer_printf(&path, "&threshold=%.9f", settings.threshold);
    link_add_parameter(&path, "type", settings.type);
    link_add_parameter(&path, "base.version", settings.base);
    link_add_parameter(&path, "version", settings.new);
    return service_ask(link, buffer_text(&path), err);
}

/* A new release has no profiles at first, and a collector may be restarting. */
static bool is_passing(const struct error *err) {
    return err->code == ENOENT || err->code == EAGAIN || err->code == EHOSTUNREACH || err->code == ECONNRESET ||
           err->code == ETIMEDOUT;
}

static cJSON *await_verdict(int64_t patience, struct error *err) {
    AUTO(link_close) struct link link = {.options = &settings.link};
    char told[sizeof err->text] = "";
    for (int64_t deadline = clock_steady() + patience, pause = FIRST_PAUSE;;
         pause = MIN(pause * 5 / 4, LONGEST_PAUSE)) {
        bool is_open = open_once(&link, err);
        AUTO(release_json) cJSON *reply = is_open ? ask(&link, err) : NULL;
        int64_t left = deadline - clock_steady();
        bool may_pass = is_open ? is_passing(err) : err->code == EHOSTUNREACH;
        if (left <= 0 || !(reply ? has_ruling(reply, RULING_UNDECIDED) : may_pass))
            return TAKE(reply);
        const char *reason = reply ? json_text(reply, "summary", "") : err->text;
        if (strncmp(reason, told, sizeof told - 1) != 0)
            log_info("waiting: %s", reason);
        snprintf(told, sizeof told, "%s", reason);
        usleep((useconds_t)(MIN(pause, left) / 1000));
    }
}

/* ---- Telling ---- */

static void print_line(const char *text) {
    output_foreign_text(stdout, text);
    putchar('\n');
}

static void print_change(const cJSON *change) {
    double percent = json_number(change, "change", 0);
    const char *outcome = change_outcome_name(percent > 0 ? OUTCOME_GREW : OUTCOME_SHRANK);
    printf("%+9.1f%%", percent);
    output_interval(json_number(change, "low", NAN), json_number(change, "high", NAN),
                    json_flag(change, "isChanged", false) ? outcome : "-");
    printf("  ");
}

static void print_functions(const cJSON *reply) {
    printf("\n%10s" OUTPUT_INTERVAL_TITLES "  FUNCTION\n", "OF BASE");
    const cJSON *function;
    cJSON_ArrayForEach (function, json_get(reply, "functions")) {
        const char *file = json_text(function, "file", "");
        print_change(function);
        output_foreign_text(stdout, json_text(function, "name", ""));
        fputs(strcmp(json_text(function, "of", ""), "total") == 0 ? " and what it calls" : "", stdout);
        fputs(*file ? "  " : "", stdout);
        print_line(file);
    }
    print_change(json_get(reply, "whole"));
    puts(json_get(reply, "traffic") ? "(everything, with its traffic)" : "(everything)");
}

static void print_table(const cJSON *reply) {
    const cJSON *profiles = json_get(reply, "profiles"), *note;
    AUTO(buffer_release) struct buffer headline = {0};
    buffer_printf(&headline, "%s: %s %s against %s, in %s (%.0f profiles against %.0f)",
                  json_text(reply, "verdict", ""), settings.service, json_text(reply, "new", ""),
                  json_text(reply, "base", ""), json_text(reply, "type", ""), json_number(profiles, "new", 0),
                  json_number(profiles, "base", 0));
    print_line(buffer_text(&headline));
    print_line(json_text(reply, "summary", ""));
    if (json_get(reply, "whole"))
        print_functions(reply);
    if (cJSON_GetArraySize(json_get(reply, "notes")))
        putchar('\n');
    cJSON_ArrayForEach (note, json_get(reply, "notes"))
        print_line(cJSON_GetStringValue(note) ?: "");
}

static int report(const cJSON *reply) {
    service_warn_of_sides(reply, json_text(reply, "base", ""), json_text(reply, "new", ""));
    if (strcmp(settings.output, "table") == 0) {
        print_table(reply);
    } else {
        AUTO(release_memory) char *text = cJSON_Print(reply);
        if (!text) {
            log_error("out of memory");
            return EXIT_BAD_INPUT;
        }
        puts(text);
    }
    if (has_ruling(reply, RULING_UNCHANGED) || has_ruling(reply, RULING_IMPROVED))
        return EXIT_FINE;
    return has_ruling(reply, RULING_REGRESSED) ? EXIT_FINDING : EXIT_UNDECIDED;
}

int command_verdict(int argc, char **argv) {
    int operands = argc - options_parse(&usage, argc, argv);
    if (!settings.service)
        options_refuse(&usage, "--service is required");
    if (operands > SIDE_COUNT)
        options_refuse(&usage, "name at most two versions");
    if (settings.threshold < 1e-6 || settings.threshold > ASSESSMENT_MOST_THRESHOLD)
        options_refuse(&usage, "--threshold must be above 0, and at most %d", ASSESSMENT_MOST_THRESHOLD);
    if (strcmp(settings.output, "table") != 0 && strcmp(settings.output, "json") != 0)
        options_refuse(&usage, "--output must be table or json");
    int64_t patience = 0;
    if (settings.wait && !times_parse_duration(settings.wait, &patience))
        options_refuse(&usage, "--wait needs a duration such as 90s, 30m or 1h30m, not \"%s\"", settings.wait);
    settings.new = operands ? argv[argc - 1] : NULL;
    settings.base = operands == SIDE_COUNT ? argv[argc - 2] : NULL;
    struct error err = {0};
    AUTO(release_json) cJSON *reply = await_verdict(patience, &err);
    if (reply)
        return report(reply);
    log_error("%s", err.text);
    return EXIT_BAD_INPUT;
}
