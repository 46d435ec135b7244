/* Any bytes as a C++ or Rust name. */
#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "sidecar/symbols/demangle.h"
#include "sidecar/symbols/search.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char mangled[SYMBOL_MAX_NAME] = "_Z", name[DEMANGLED_MAX_BYTES];
    memcpy(mangled + 1, data, MIN(size, sizeof mangled - 2));
    symbol_demangle(mangled, name);
    assert(name[0] && strnlen(name, sizeof name) < sizeof name);
    return 0;
}
