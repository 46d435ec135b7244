#include "sidecar/profiling/allocator_names.h"

#include <fnmatch.h>
#include <stddef.h>

/* A call of malloc often ends in a jump, so each allocator's inner functions are here too. */
// clang-format off
static const char *const patterns[] = {
    "malloc", "calloc", "realloc", "memalign", "posix_memalign", "aligned_alloc", "operator new*",
    "je_*alloc*", "_rjem_*", "mallocx", "rallocx", "malloc_default", /* jemalloc */
    "mi_*alloc*", "mi_new*", "_mi_*",                                /* mimalloc */
    "tc_*alloc", "tc_new*", "tcmalloc::*",
    "__rust_*alloc*", "__rg_*alloc*",                                /* Rust's global allocator */
};
// clang-format on

bool name_is_of_allocator(const char *function) {
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (fnmatch(patterns[i], function, 0) == 0)
            return true;
    return false;
}
