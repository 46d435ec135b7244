/* demangle.h: turns a linker's name into the one that its author wrote. A short name can keep libiberty busy for years,
 * and nothing stops it safely but the end of its process. So it runs only in a confined child. */
#pragma once

#include "common/error.h"
#include "common/table.h"

/* Longer results end in "...". */
enum { DEMANGLED_MAX_BYTES = 1024 };

bool name_may_be_mangled(const char *name);
/* Copies a name without the suffixes that change from build to build, such as ".isra.0". */
void name_copy_plain(const char *name, char out[DEMANGLED_MAX_BYTES]);
/* Writes a C++ or Rust name with no parameters or hash, or else a plain copy. It may never return. */
void demangle_while_confined(const char *name, char out[DEMANGLED_MAX_BYTES]);

/* Names that one child demangles together. Start from {0}. */
struct demangling {
    int64_t cpu_used; /* by the child */
    /* private */
    struct table names; /* a value is the result's place, plus one */
    struct buffer results;
};

/* False if there is no room for it. */
bool demangling_add(struct demangling *demangling, const char *name);
/* Gives results to the names in order, up to one that is too slow. It fails, as confined_run does, only if the first
 * gets none. */
MUST_USE bool demangling_run(struct demangling *demangling, struct error *err);
/* NULL if it has none. */
const char *demangling_result(const struct demangling *demangling, const char *name);
/* Leaves it empty and usable. */
void demangling_release(struct demangling *demangling);
