/* Prints one line for each link. */
#include <ctype.h>
#include <stdarg.h>

#include "cli/doctor/doctor.h"
#include "cli/output.h"

enum { LINE_MAX_BYTES = 2048 };

static bool has_notes;

__attribute__((format(printf, 3, 0))) static void print_line(const char *mark, const char *link, const char *format,
                                                             va_list arguments) {
    char text[LINE_MAX_BYTES];
    vsnprintf(text, sizeof text, format, arguments);
    for (char *next = text; *next; next++)
        if (iscntrl((unsigned char)*next))
            *next = ' ';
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
    has_notes = true;
    PRINT_LINE("note", link);
    return true;
}

void doctor_warn(const char *link, const char *format, ...) {
    PRINT_LINE("warning", link);
}

bool doctor_broken(const char *link, const char *format, ...) {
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

bool doctor_has_notes(void) {
    return has_notes;
}
