#include "webhook/decisions/workload/quantity.h"

#include <math.h>
#include <string.h>

#include "common/yaml/yaml.h"

enum { MAX_EXPONENT = 100 };

/* What a unit or an exponent multiplies by; negative if it is neither. */
static long double factor_of(const char *suffix) {
    static const struct {
        const char *suffix;
        long double factor;
    } units[] = {{"", 1},         {"m", 1e-3L},    {"Mi", 0x1p20L}, {"Gi", 0x1p30L}, {"Ki", 0x1p10L}, {"Ti", 0x1p40L},
                 {"Pi", 0x1p50L}, {"Ei", 0x1p60L}, {"n", 1e-9L},    {"u", 1e-6L},    {"k", 1e3L},     {"M", 1e6L},
                 {"G", 1e9L},     {"T", 1e12L},    {"P", 1e15L},    {"E", 1e18L}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(suffix, units[i].suffix) == 0)
            return units[i].factor;
    if ((*suffix != 'e' && *suffix != 'E') || suffix[1] <= ' ')
        return -1;
    char *end;
    long exponent = strtol(suffix + 1, &end, 10);
    return *end || exponent < -MAX_EXPONENT || exponent > MAX_EXPONENT ? -1 : powl(10, exponent);
}

bool quantity_parse(const char *text, int64_t *thousandths) {
    long double value = 0, divisor = 1;
    bool has_digit = false, has_point = false;
    if (*text == '+')
        text++;
    for (; (*text >= '0' && *text <= '9') || (*text == '.' && !has_point); text++) {
        if (*text == '.') {
            has_point = true;
            continue;
        }
        has_digit = true;
        value = value * 10 + (*text - '0');
        divisor *= has_point ? 10 : 1;
    }
    long double factor = factor_of(text);
    if (!has_digit || factor < 0)
        return false;
    /* The allowance keeps a rounding error, as in 0.1 * 1000, from being rounded up. */
    long double scaled = value * factor * 1000 / divisor;
    *thousandths = scaled < 0x1p62L ? (int64_t)ceill(scaled * (1 - 0x1p-60L)) : INT64_MAX;
    return true;
}

int64_t quantity_of(const cJSON *node) {
    const char *text = yaml_scalar_text(node);
    char number[32];
    if (!text && cJSON_IsNumber(node)) {
        snprintf(number, sizeof number, "%.15g", node->valuedouble);
        text = number;
    }
    int64_t thousandths;
    return text && quantity_parse(text, &thousandths) ? thousandths : 0;
}
