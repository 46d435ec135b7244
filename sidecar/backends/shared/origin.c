#include "sidecar/backends/shared/origin.h"

#include <string.h>

void origin_init(struct origin *origin, const struct sidecar_config *config) {
    *origin = (struct origin){.config = config, .namespace = config->namespace, .credentials = ""};
    snprintf(origin->project, sizeof origin->project, "%s", config->backend.project);
    snprintf(origin->zone, sizeof origin->zone, "%s", config->backend.zone);
}

static void add(struct labels *labels, const char *name, const char *value) {
    size_t length = strlen(value), bytes = labels->bytes + strlen(name) + length;
    if (!length || length > LABEL_MAX_VALUE_BYTES || bytes > LABELS_MAX_TOTAL_BYTES)
        return;
    labels->items[labels->count++] = (struct label){name, value};
    labels->bytes = bytes;
}

/* The deployment's come first, so that a long name of a pod or node cannot push one of them out. */
struct labels origin_labels(const struct origin *origin, size_t container, const char *language) {
    const struct sidecar_config *config = origin->config;
    struct labels labels = {0};
    add(&labels, LABEL_LANGUAGE, language);
    add(&labels, LABEL_VERSION, config->containers[container].version);
    add(&labels, LABEL_ZONE, origin->zone);
    add(&labels, LABEL_NAMESPACE, origin->namespace);
    add(&labels, LABEL_CONTAINER, config->containers[container].name);
    add(&labels, LABEL_POD, config->pod);
    add(&labels, LABEL_NODE, config->node);
    return labels;
}

struct labels origin_labels_of_profile(const struct origin *origin, const struct envelope *envelope) {
    struct labels labels = origin_labels(origin, envelope->container, envelope->language);
    add(&labels, LABEL_ENDED, process_end_name(envelope->ended));
    add(&labels, LABEL_CAPTURE, envelope->captured ? "true" : "");
    return labels;
}
