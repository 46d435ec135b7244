#include "contract/backends.h"

#include <string.h>

#define FACTS(backend, ...) {.name = #backend, __VA_ARGS__},
static const struct backend_facts backends[] = {BACKEND_TABLE(FACTS)};

const struct backend_facts *backend_facts_at(size_t index) {
    return index < sizeof backends / sizeof *backends ? &backends[index] : NULL;
}

const char *backend_name_at(size_t index) {
    return backend_facts_at(index) ? backends[index].name : NULL;
}

const struct backend_facts *backend_facts_find(const char *name) {
    for (size_t i = 0; backend_facts_at(i); i++)
        if (strcmp(backends[i].name, name) == 0)
            return &backends[i];
    return NULL;
}
