#include "common/yaml/scalar.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { NUMBER_MAX_BYTES = 128 };

static bool is_one_of(const char *text, const char *const *words) {
    while (*words)
        if (strcmp(text, *words++) == 0)
            return true;
    return false;
}

static bool drop_underscores(const char *text, char digits[static NUMBER_MAX_BYTES]) {
    if (!*text || !strchr("+-.0123456789", *text) || strlen(text) >= NUMBER_MAX_BYTES)
        return false;
    for (; *text; text++)
        if (*text != '_')
            *digits++ = *text;
    *digits = '\0';
    return true;
}

bool yaml_scalar_integer(const char *text, long long *value) {
    char digits[NUMBER_MAX_BYTES], *end;
    if (!drop_underscores(text, digits))
        return false;
    const char *start = digits;
    int base = 0;
    if (digits[0] == '0' && (digits[1] == 'o' || digits[1] == 'b') && digits[2] >= '0') {
        base = digits[1] == 'o' ? 8 : 2;
        start += 2;
    }
    errno = 0;
    *value = strtoll(start, &end, base);
    return end != start && !*end && errno == 0;
}

enum yaml_scalar_kind yaml_scalar_resolve(const char *text, double *number) {
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
    static const char *const trues[] = {"y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON", NULL};
    static const char *const falses[] = {"n",     "N",     "no",  "No",  "NO",  "false",
                                         "False", "FALSE", "off", "Off", "OFF", NULL};
    if (is_one_of(text, nulls))
        return SCALAR_NULL;
    if (is_one_of(text, trues))
        return SCALAR_TRUE;
    if (is_one_of(text, falses))
        return SCALAR_FALSE;
    long long integer;
    if (yaml_scalar_integer(text, &integer)) {
        *number = (double)integer;
        return SCALAR_NUMBER;
    }
    char digits[NUMBER_MAX_BYTES], *end;
    if (!drop_underscores(text, digits) || digits[strspn(digits, "+-.eE0123456789")])
        return SCALAR_STRING;
    *number = strtod(digits, &end);
    return end != digits && !*end && isfinite(*number) ? SCALAR_NUMBER : SCALAR_STRING;
}
