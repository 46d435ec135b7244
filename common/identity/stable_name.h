/* stable_name.h: a function's name, less what its compiler or runtime made up. */
#pragma once

#include "common/identity/span.h"

enum name_style {
    NAME_STYLE_NATIVE, /* C, C++ and Rust */
    NAME_STYLE_GO,
    NAME_STYLE_JVM,
    NAME_STYLE_SCRIPT, /* Python and JavaScript, whose names are all their authors' own */
};

enum name_style name_style_of(struct span name, struct span file);
void stable_name_write(struct buffer *out, struct span name, enum name_style style);
/* `net/http` of `net/http.(*conn).serve`. */
struct span go_package_of(struct span name);
