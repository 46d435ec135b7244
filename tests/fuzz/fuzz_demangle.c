/* Any bytes as a C++ or Rust name. */
#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/symbols/demangle.h"
#include "common/symbols/search.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char mangled[SYMBOL_MAX_NAME] = "_Z";
    memcpy(mangled + 1, data, MIN(size, sizeof mangled - 2));
    AUTO(demangling_release) struct demangling demangling = {0};
    struct error err = {0};
    if (demangling_add(&demangling, mangled) && demangling_run(&demangling, &err)) {
        const char *name = demangling_result(&demangling, mangled);
        assert(name[0] && strlen(name) < DEMANGLED_MAX_BYTES);
    }
    assert(err.code != EBADMSG); /* the child crashed */
    return 0;
}
