#include "sidecar/config_reader.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

static const struct {
    cJSON_bool (*matches)(const cJSON *item);
    const char *rule;
} types[] = {
    [SETTING_IS_TEXT] = {cJSON_IsString, "a string"},    [SETTING_IS_NUMBER] = {cJSON_IsNumber, "a number"},
    [SETTING_IS_FLAG] = {cJSON_IsBool, "true or false"}, [SETTING_IS_LIST] = {cJSON_IsArray, "a list"},
    [SETTING_IS_OBJECT] = {cJSON_IsObject, "an object"},
};

void config_refuse(const struct config_reader *reader, enum setting_id id, const char *rule_format, ...) {
    if (reader->err->code)
        return;
    char rule[sizeof reader->err->text];
    va_list args;
    va_start(args, rule_format);
    vsnprintf(rule, sizeof rule, rule_format, args);
    va_end(args);
    const struct setting_facts *section = sidecar_settings[id].section;
    if (!section)
        error_set(reader->err, EINVAL, "%s must be %s", setting_key(id), rule);
    else if (section->type == SETTING_IS_LIST)
        error_set(reader->err, EINVAL, "%s[%zu].%s must be %s", section->key, reader->index, setting_key(id), rule);
    else
        error_set(reader->err, EINVAL, "%s.%s must be %s", section->key, setting_key(id), rule);
}

cJSON *config_read_item(const struct config_reader *reader, enum setting_id id, const char *rule) {
    cJSON *item = json_get(reader->object, setting_key(id));
    bool is_absent = !item || cJSON_IsNull(item) || (cJSON_IsString(item) && !*item->valuestring);
    if (is_absent)
        return NULL;
    enum setting_type type = sidecar_settings[id].type;
    if (types[type].matches(item))
        return item;
    config_refuse(reader, id, "%s", rule ?: types[type].rule);
    return NULL;
}

struct config_reader config_read_section(const struct config_reader *reader, enum setting_id id) {
    return (struct config_reader){.object = config_read_item(reader, id, NULL), .err = reader->err};
}

bool config_read_flag(const struct config_reader *reader, enum setting_id id) {
    return cJSON_IsTrue(config_read_item(reader, id, NULL));
}

const char *config_read_text_or(const struct config_reader *reader, enum setting_id id, const char *fallback) {
    const char *given = cJSON_GetStringValue(config_read_item(reader, id, NULL));
    if (!given)
        return fallback ?: "";
    size_t longest = (size_t)sidecar_settings[id].most;
    if (longest && strlen(given) > longest) {
        config_refuse(reader, id, "at most %zu bytes long", longest);
        return "";
    }
    return given;
}

const char *config_read_text(const struct config_reader *reader, enum setting_id id) {
    return config_read_text_or(reader, id, sidecar_settings[id].default_text);
}

double config_read_number_or(const struct config_reader *reader, enum setting_id id, double fallback, double most) {
    double least = sidecar_settings[id].least;
    char rule[80];
    snprintf(rule, sizeof rule, "a number from %.15g to %.15g", least, most);
    const cJSON *item = config_read_item(reader, id, rule);
    if (!item)
        return fallback;
    if (item->valuedouble >= least && item->valuedouble <= most)
        return item->valuedouble;
    config_refuse(reader, id, "%s", rule);
    return fallback;
}

double config_read_number(const struct config_reader *reader, enum setting_id id) {
    return config_read_number_or(reader, id, sidecar_settings[id].default_number, sidecar_settings[id].most);
}

/* Gives the index past the last if `text` is none of them. */
static size_t find_choice(name_at *choices, const char *text) {
    size_t index = 0;
    while (choices(index) && strcmp(choices(index), text) != 0)
        index++;
    return index;
}

size_t config_read_choice_or(const struct config_reader *reader, enum setting_id id, const char *fallback) {
    name_at *choices = sidecar_settings[id].choices;
    size_t index = find_choice(choices, config_read_text_or(reader, id, fallback));
    if (choices(index))
        return index;
    config_refuse(reader, id, "%s", phrase_of(choices, " or ").text);
    return find_choice(choices, fallback);
}

size_t config_read_choice(const struct config_reader *reader, enum setting_id id) {
    return config_read_choice_or(reader, id, sidecar_settings[id].default_text);
}
