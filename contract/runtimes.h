/* runtimes.h: the language runtimes that podprof tells apart, and what each is called. */
#pragma once

enum runtime_id { RUNTIME_NATIVE, RUNTIME_PYTHON, RUNTIME_JAVA, RUNTIME_NODE, RUNTIME_GO, RUNTIME_COUNT };

struct runtime_facts {
    const char *name;       /* in status */
    const char *language;   /* Cloud Profiler's label, which also decides the names of a profile's sample types */
    const char *aliases[4]; /* what else people call it; ends with NULL */
};

extern const struct runtime_facts runtimes[RUNTIME_COUNT];
