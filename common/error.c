#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void compose(struct error *err, const char *cause, const char *format,
                                                          va_list args) {
    char text[sizeof err->text]; /* an argument may be err->text itself */
    vsnprintf(text, sizeof text, format, args);
    size_t length = strlen(text);
    if (cause)
        snprintf(text + length, sizeof text - length, ": %.*s", (int)(sizeof text - length), cause);
    memcpy(err->text, text, strlen(text) + 1);
}

bool error_set(struct error *err, int code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    compose(err, NULL, format, args);
    va_end(args);
    err->code = code;
    return false;
}

bool error_errno(struct error *err, const char *format, ...) {
    err->code = errno;
    va_list args;
    va_start(args, format);
    compose(err, strerror(err->code), format, args);
    va_end(args);
    return false;
}

bool error_wrap(struct error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    compose(err, err->text, format, args);
    va_end(args);
    return false;
}

bool error_no_memory(struct error *err) {
    return error_set(err, ENOMEM, "out of memory");
}
