/* config_reader.h: reads single settings out of one JSON object, and holds each to its row in
 * contract/sidecar_settings.h. A null or "" counts as absent, because charts write them. A setting that is absent or
 * wrong gives its default, and only the first mistake is kept, so that a run of reads needs one check at its end. */
#pragma once

#include "common/json.h"
#include "contract/sidecar_settings.h"

struct config_reader {
    const cJSON *object; /* may be NULL */
    size_t index;        /* of the object, if it is in a list */
    struct error *err;   /* start from {0} */
};

/* Notes that the setting "must be" what the format says. */
PRINTF_LIKE(3) void config_refuse(const struct config_reader *reader, enum setting_id id, const char *rule_format, ...);

/* NULL unless it has the row's type. `rule` says what it must be, or is NULL for the name of that type. */
cJSON *config_read_item(const struct config_reader *reader, enum setting_id id, const char *rule);
struct config_reader config_read_section(const struct config_reader *reader, enum setting_id id);
bool config_read_flag(const struct config_reader *reader, enum setting_id id);

/* The forms with _or take a default that follows from other settings. A text is never NULL, and lasts as long as the
 * object. */
const char *config_read_text(const struct config_reader *reader, enum setting_id id);
const char *config_read_text_or(const struct config_reader *reader, enum setting_id id, const char *fallback);
double config_read_number(const struct config_reader *reader, enum setting_id id);
double config_read_number_or(const struct config_reader *reader, enum setting_id id, double fallback, double most);
/* These give an index into the row's choices. */
size_t config_read_choice(const struct config_reader *reader, enum setting_id id);
size_t config_read_choice_or(const struct config_reader *reader, enum setting_id id, const char *fallback);
