/* variables.h: where a Go program keeps the runtime's variables. Stripping takes their symbols away, but leaves the
 * names of the functions that use them. A variable is the one address that two such functions share.
 * It reads only the file. Addresses are the file's own, and 0 for what was not found. */
#pragma once

#include "agent/launcher/go/program.h"

enum { GO_MAX_REFERENCES = 96 };

struct go_references {
    size_t count;
    uint64_t addresses[GO_MAX_REFERENCES]; /* in the order of the code, each once */
};

struct go_variables {
    uint64_t sampling_rate;  /* MemProfileRate */
    uint64_t sampler_is_off; /* disableMemoryProfiling, which the linker sets */
    uint64_t buckets;        /* mbuckets */
    uint64_t goroutines[2];  /* allglen and allgptr, in either order */
    /* Only their values tell these from the other addresses that their functions use. */
    struct go_references near_goroutine_type, near_wait_reasons, near_version;
};

void go_variables_find(const struct go_program *program, struct go_variables *variables);

/* Whether any code but the runtime's can change the variable. It reads all of the program's code. */
bool go_variable_is_set_by_app(const struct go_program *program, uint64_t variable);
