#include "common/log.h"

#include <stdarg.h>
#include <string.h>

#include "common/clock.h"
#include "common/json.h"

enum { MESSAGE_MAX_BYTES = 2048 };

static const char *plain_prefix;
static enum log_level least_level;

void log_plainly(const char *prefix, enum log_level least) {
    plain_prefix = prefix;
    least_level = least;
}

static void append_field(struct buffer *line, const char *name, const char *value) {
    buffer_printf(line, ",\"%s\":", name);
    json_append_string(line, value, strlen(value));
}

static void format_json(struct buffer *line, enum log_level level, const char *const *fields, const char *message) {
    static const char *const severities[] = {"INFO", "WARNING", "ERROR"}; /* as Cloud Logging spells them */
    int64_t now = clock_calendar();
    char stamp[32];
    strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&(time_t){now / SECOND}, &(struct tm){0}));
    buffer_printf(line, "{\"time\":\"%s.%03dZ\"", stamp, (int)(now % SECOND / MILLISECOND));
    append_field(line, "severity", severities[level]);
    append_field(line, "message", message);
    for (; fields && fields[0] && fields[1]; fields += 2)
        append_field(line, fields[0], fields[1]);
    buffer_append_text(line, "}");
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
