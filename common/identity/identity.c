#include "common/identity/identity.h"

bool identity_find(struct identity *out, const char *name, const char *file) {
    buffer_clear(&out->name);
    buffer_clear(&out->file);
    buffer_append_text(&out->name, name);
    buffer_append_text(&out->file, file);
    return !out->name.failed && !out->file.failed;
}

void identity_release(struct identity *identity) {
    buffer_release(&identity->name);
    buffer_release(&identity->file);
}
