#include "collector/model.h"

#include <stdlib.h>
#include <strings.h>

/* For any type but PEAK_HEAP. */
static enum profile_type made_type(enum api_type type) {
    for (enum profile_type made = 0; made < PROFILE_TYPE_COUNT; made++)
        if (profile_type_api_number(made) == (int)type)
            return made;
    return PROFILE_CPU;
}

const char *api_type_name(enum api_type type) {
    return type == API_TYPE_PEAK_HEAP ? "PEAK_HEAP" : profile_type_api_name(made_type(type));
}

const char *api_type_short_name(enum api_type type) {
    return type == API_TYPE_PEAK_HEAP ? "peak_heap" : profile_type_name(made_type(type));
}

enum api_type api_type_find(const char *name) {
    for (enum api_type type = API_TYPE_FIRST; type < API_TYPE_END; type++)
        if (strcasecmp(name, api_type_name(type)) == 0 || strcasecmp(name, api_type_short_name(type)) == 0)
            return type;
    return API_TYPE_NONE;
}

bool api_type_is_snapshot(enum api_type type) {
    return type == API_TYPE_PEAK_HEAP || profile_type_is_snapshot(made_type(type));
}

void upload_release(struct upload *upload) {
    buffer_release(&upload->deployment.labels);
    buffer_release(&upload->labels);
    buffer_release(&upload->bytes);
}

void model_random_id(char *id, size_t size) {
    arc4random_buf(id, size);
    for (size_t i = 0; i < size; i++)
        id[i] = "0123456789abcdef"[id[i] & 15];
    id[size - 1] = '\0';
}
