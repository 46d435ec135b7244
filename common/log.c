#include "common/log.h"

#include <stdarg.h>

#include "common/clock.h"
#include "common/json_writer.h"

enum { MESSAGE_MAX_BYTES = 2048 };

static const char *plain_prefix;
static enum log_level least_level;

void log_plainly(const char *prefix, enum log_level least) {
    plain_prefix = prefix;
    least_level = least;
}

static void format_json(struct buffer *line, enum log_level level, const char *const *fields, const char *message) {
    static const char *const severities[] = {"INFO", "WARNING", "ERROR"}; /* as Cloud Logging spells them */
    const struct timestamp now = clock_timestamp(clock_calendar());
    struct json_writer json = {.out = line};
    json_begin_object(&json, NULL);
    json_write_text(&json, "time", now.text);
    json_write_text(&json, "severity", severities[level]);
    json_write_text(&json, "message", message);
    for (; fields && fields[0] && fields[1]; fields += 2)
        json_write_text(&json, fields[0], fields[1]);
    json_end_object(&json);
}

void log_line(enum log_level level, const char *const *fields, const char *format, ...) {
    if (level < least_level)
        return;
    char message[MESSAGE_MAX_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    AUTO(buffer_release) struct buffer line = {0};
    if (plain_prefix) {
        for (char *at = message; *at; at++)
            if ((unsigned char)*at < ' ' || *at == 0x7f)
                *at = ' '; /* outside text must not steer a terminal */
        buffer_printf(&line, "%s: %s", plain_prefix, message);
    } else {
        format_json(&line, level, fields, message);
    }
    fprintf(stderr, "%s\n", line.failed ? "out of memory while logging" : line.data);
}
