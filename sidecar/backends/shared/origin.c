#include "sidecar/backends/origin.h"

#include <string.h>

static void add(struct labels *labels, const char *name, const char *value) {
    size_t length = strlen(value), bytes = labels->bytes + strlen(name) + length;
    if (!length || length > CONFIG_MAX_LABEL_BYTES || bytes > LABELS_MAX_TOTAL_BYTES)
        return;
    labels->items[labels->count].name = name;
    labels->items[labels->count++].value = value;
    labels->bytes = bytes;
}

struct labels origin_labels(const struct origin *origin, size_t container, const char *language) {
    const struct sidecar_config *config = origin->config;
    struct labels labels = {0};
    add(&labels, "language", language);
    add(&labels, "version", config->containers[container].version);
    add(&labels, "zone", origin->zone);
    /* Google has a daily quota of new deployments, and keeps projects, not namespaces, apart. */
    if (config->backend.kind != BACKEND_GOOGLE)
        add(&labels, "namespace", config->namespace);
    labels.deployment_count = labels.count;
    add(&labels, "container", config->containers[container].name);
    add(&labels, "pod", config->pod);
    add(&labels, "instance", config->node);
    return labels;
}
