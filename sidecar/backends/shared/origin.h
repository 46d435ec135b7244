/* origin.h: whose profiles these are, and the labels that say so. */
#pragma once

#include "contract/labels.h"
#include "sidecar/backends/shared/parcel.h"
#include "sidecar/config.h"

/* Configured or discovered; "" where unknown. */
struct origin {
    const struct sidecar_config *config;
    const char *namespace;
    char project[SETTING_MAX_NAME_BYTES + 1], zone[SETTING_MAX_NAME_BYTES + 1];
    char account[256];       /* the back end's name for the caller */
    const char *credentials; /* their type */
};

struct labels {
    struct label {
        const char *name, *value;
    } items[LABEL_COUNT];
    size_t count, bytes;
};

/* With what the settings say. Keeps the pointer. */
void origin_init(struct origin *origin, const struct sidecar_config *config);
/* Leaves out what is empty, and what would pass the total. The result borrows from its arguments. */
struct labels origin_labels(const struct origin *origin, size_t container, const char *language);
struct labels origin_labels_of_profile(const struct origin *origin, const struct envelope *envelope);
