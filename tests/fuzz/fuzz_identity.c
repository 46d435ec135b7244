/* Any bytes as a function's name, a newline, and its file. */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "common/identity/identity.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(release_memory) char *name = strndup((const char *)data, size);
    char *file = strchrnul(name, '\n');
    if (*file)
        *file++ = '\0';
    AUTO(function_identity_release) struct function_identity found = {0};
    bool is_found = function_identity_find(&found, name, file);
    assert(is_found && strlen(found.name.data) == found.name.length && strlen(found.file.data) == found.file.length);
    assert(found.name.length + found.file.length <= 5 * size + 32);
    return 0;
}
