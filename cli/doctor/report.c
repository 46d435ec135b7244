/* Prints one line for each link as it is checked, or all of them at the end as JSON. */
#include <ctype.h>
#include <stdarg.h>

#include "cli/doctor/doctor.h"
#include "cli/output.h"
#include "common/log.h"
#include "common/utf8.h"
#include "common/yaml/yaml.h"
#include "webhook/decisions/text/words.h"

enum { LINE_MAX_BYTES = 2048 };

static struct {
    bool has_notes, is_broken, is_json, failed;
    cJSON *links, *last_link;
    const char *namespace;
    char workload[320];
} report;

static void add_member(cJSON *object, const char *key, const char *text) {
    report.failed |= text && *text && !cJSON_AddStringToObject(object, key, text);
}

static void gather(const char *mark, const char *link, const char *text) {
    if (text_is(mark, "cure")) {
        add_member(report.last_link, "cure", text);
        return;
    }
    report.last_link = cJSON_CreateObject();
    report.failed |= !cJSON_AddItemToArray(report.links, report.last_link);
    add_member(report.last_link, "namespace", report.namespace);
    add_member(report.last_link, "workload", report.workload);
    add_member(report.last_link, "link", link);
    add_member(report.last_link, "state", text_is(mark, "BROKEN") ? "broken" : mark);
    add_member(report.last_link, "message", text);
}

__attribute__((format(printf, 3, 0))) static void print_line(const char *mark, const char *link, const char *format,
                                                             va_list arguments) {
    char text[LINE_MAX_BYTES];
    vsnprintf(text, sizeof text, format, arguments);
    utf8_mend(text, strlen(text));
    for (char *next = text; *next; next++)
        if (iscntrl((unsigned char)*next))
            *next = ' ';
    if (report.is_json)
        gather(mark, link, text);
    else
        printf("%-8s%-17s%s\n", mark, link, text);
    output_flush();
}

#define PRINT_LINE(mark, link)                                                                                         \
    do {                                                                                                               \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        print_line(mark, link, format, arguments);                                                                     \
        va_end(arguments);                                                                                             \
    } while (0)

bool doctor_ok(const char *link, const char *format, ...) {
    PRINT_LINE("ok", link);
    return true;
}

bool doctor_note(const char *link, const char *format, ...) {
    report.has_notes = true;
    PRINT_LINE("note", link);
    return true;
}

void doctor_warn(const char *link, const char *format, ...) {
    PRINT_LINE("warning", link);
}

bool doctor_broken(const char *link, const char *format, ...) {
    report.is_broken = true;
    PRINT_LINE("BROKEN", link);
    return false;
}

bool doctor_cure(const char *format, ...) {
    PRINT_LINE("cure", "");
    return false;
}

bool doctor_unknown(const char *link, const struct error *err) {
    return doctor_note(link, "Not checked: %s", err->text);
}

void doctor_heading(const char *namespace) {
    if (!report.is_json)
        printf("\nNamespace %s\n", namespace);
}

void doctor_blank_line(void) {
    if (!report.is_json)
        putchar('\n');
}

void doctor_report_as_json(void) {
    report.is_json = true;
    report.links = cJSON_CreateArray();
}

void doctor_turn_to(const char *namespace, const cJSON *workload) {
    report.namespace = namespace;
    *report.workload = '\0';
    if (workload)
        snprintf(report.workload, sizeof report.workload, "%s/%s", kube_kind(workload), kube_name(workload));
}

static void print_json(const struct error *failure) {
    AUTO(release_json) cJSON *whole = cJSON_CreateObject();
    const char *sound = report.has_notes ? "notes" : "ok", *checked = report.is_broken ? "broken" : sound;
    add_member(whole, "verdict", failure ? "error" : checked);
    add_member(whole, "error", failure ? failure->text : NULL);
    report.failed |= !cJSON_AddItemToObject(whole, "links", TAKE(report.links));
    AUTO(buffer_release) struct buffer out = {.failed = report.failed};
    yaml_append_as_json(&out, whole);
    report.failed = output_result(&out, false) != EXIT_FINE;
}

int doctor_conclude(const struct error *failure) {
    if (failure)
        log_error("%s", failure->text);
    if (report.is_json)
        print_json(failure);
    else if (!failure && !report.is_broken)
        puts(report.has_notes ? "\nFound no broken link, but see the notes." : "\nAll is well.");
    if (failure || report.failed)
        return EXIT_BAD_INPUT;
    return report.is_broken ? EXIT_FINDING : EXIT_FINE;
}
