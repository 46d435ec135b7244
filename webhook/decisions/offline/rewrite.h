/* rewrite.h: writes manifests out with their injection, a piece at a time. */
#pragma once

#include "webhook/decisions/offline/manifests.h"

enum rewrite_format {
    REWRITE_YAML, /* documents that did not change are copied as they were written, comments and all */
    REWRITE_JSON, /* one List */
};

/* Is given the output in order. */
typedef void rewrite_sink(void *context, const char *bytes, size_t count);

/* First visit the manifests with manifest_inject. That finds the errors before anything is written, and which documents
 * change. */
MUST_USE bool manifests_rewrite(struct manifests *manifests, enum rewrite_format format, rewrite_sink *sink,
                                void *context, struct error *err);
