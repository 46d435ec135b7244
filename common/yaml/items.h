/* items.h: takes the items of a list one at a time, so that they are never in memory together. */
#pragma once

#include "common/json.h"

struct yaml_items {
    /* The item lasts for the call, and may be changed. A NULL function drops them all. */
    bool (*take)(void *context, cJSON *item, struct error *err);
    void *context;
    unsigned lists; /* how many it has emptied */
};
