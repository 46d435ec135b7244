#include "webhook/decisions/text/schema.h"

#include <errno.h>
#include <stdarg.h>

#include "webhook/decisions/text/remarks.h"

enum { COUNT_MAX = 1000000000 };

bool schema_refuse(const cJSON *node, struct error *err, const char *format, ...) {
    char text[sizeof err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return error_set(err, EINVAL, "line %d: %s", yaml_line(node), text);
}

bool schema_mapping(const cJSON *node, const char *what, const char *const *keys, struct error *err) {
    if (!cJSON_IsObject(node))
        return schema_refuse(node, err, "%s must be a mapping of keys to values", what);
    for (const cJSON *member = node->child; member; member = member->next) {
        int position = words_find(keys, span_of(member->string));
        if (position < 0 || !text_is(keys[position], member->string))
            return schema_refuse(member, err, "unknown key " QUOTED " in %s; did you mean \"%s\"?", member->string,
                                 what, words_nearest(keys, span_of(member->string)));
    }
    return true;
}

bool schema_list(const cJSON *node, struct error *err) {
    if (node && !cJSON_IsArray(node))
        return schema_refuse(node, err, "%s must be a list, such as [a, b]", node->string);
    for (const cJSON *item = node ? node->child : NULL; item; item = item->next)
        if (!yaml_scalar_text(item))
            return schema_refuse(item, err, "each item of %s must be text", node->string);
    return true;
}

const cJSON *schema_member(const cJSON *mapping, const char *key) {
    const cJSON *member = json_get(mapping, key);
    return cJSON_IsNull(member) ? NULL : member;
}

bool schema_text(const cJSON *node, const char **out, struct error *err) {
    if (node && !yaml_scalar_text(node))
        return schema_refuse(node, err, "%s must be text; put it in quotes", node->string);
    *out = yaml_scalar_text(node) ?: *out;
    return true;
}

bool schema_count(const cJSON *node, unsigned *out, struct error *err) {
    if (!node)
        return true;
    char *end = "";
    double value = cJSON_IsNumber(node) ? node->valuedouble : -1;
    if (cJSON_IsString(node) && *node->valuestring)
        value = strtod(node->valuestring, &end);
    if (*end || !(value >= 0 && value <= COUNT_MAX) || value != (unsigned)value)
        return schema_refuse(node, err, "%s must be a whole number from 0 to %d", node->string, COUNT_MAX);
    *out = (unsigned)value;
    return true;
}

bool schema_choice(const cJSON *node, const char *const *choices, int *out, struct error *err) {
    if (!node)
        return true;
    const char *text = yaml_scalar_text(node) ?: "";
    int position = words_find(choices, span_trim(span_of(text)));
    if (position >= 0) {
        *out = position;
        return true;
    }
    AUTO(buffer_release) struct buffer all = {0};
    for (size_t i = 0; choices[i]; i++)
        buffer_printf(&all, "%s%s", i ? ", " : "", choices[i]);
    return schema_refuse(node, err, QUOTED " is not one of %s; did you mean \"%s\"?", text, buffer_text(&all),
                         words_nearest(choices, span_of(text)));
}
