/* foreign_templates.h: finds the containers in an object of a kind that podprof does not know, such as a custom
 * resource. Its operator decides what pods come of them, so they cannot be judged from the manifest. */
#pragma once

#include "common/json.h"

/* `path` leads to what holds the container, as in spec.template.spec. */
typedef void foreign_container_visitor(void *context, const char *path, const cJSON *container);

void foreign_templates_visit(const cJSON *object, foreign_container_visitor *visit, void *context);
