#include "common/identity/identity.h"

#include "common/identity/stable_name.h"
#include "common/identity/stable_path.h"

/* Code with no name is called `server+0x1a2b0` or `[server]` after its binary. Gives `server`, or else nothing. */
static struct span binary_in(struct span name, struct span file) {
    struct span base = span_after_last(file, '/'), offset = span_after_last(name, '+');
    if (offset.length < name.length && span_starts(offset, "0x") && span_is_all(span_after(offset, 2), HEX_DIGITS))
        return span_first(name, name.length - offset.length - 1);
    bool is_bracketed = span_starts(name, "[") && span_equals(span_after(span_first(name, name.length - 1), 1), base);
    bool is_address = span_starts(name, "0x") && span_is_all(span_after(name, 2), HEX_DIGITS);
    if (is_address && !base.length)
        return span_of("unknown code");
    return is_address || (is_bracketed && span_ends(name, "]")) ? base : span_of("");
}

/* All of a binary's nameless code is one function, since no address lasts to the next build. */
static void find_nameless(struct function_identity *out, struct span binary, struct span file) {
    stable_path_write(&out->file, span_equals(binary, span_after_last(file, '/')) ? file : binary);
    struct span stable = span_after_last(span_of(buffer_text(&out->file)), '/');
    bool is_bracketed = span_starts(stable, "[");
    buffer_append_text(&out->name, is_bracketed ? "" : "[");
    span_write(&out->name, stable);
    buffer_append_text(&out->name, is_bracketed ? "" : "]");
    if (!file.length)
        buffer_clear(&out->file);
}

/* A Go function's name has its import path, which says more than the folder where that was built. */
static bool has_import_path(struct span name, struct span file) {
    struct span package = go_package_of(name);
    struct span folders = span_first(file, file.length - span_after_last(file, '/').length);
    if (span_has(package, "/"))
        return true;
    struct span folder = span_first(folders, folders.length - 1), last = span_after_last(folder, '/');
    struct span above = span_first(folder, folder.length - last.length);
    bool is_standard = span_equals(last, package) && (!above.length || span_ends(above, "/src/"));
    return is_standard && !span_is(package, "main");
}

bool function_identity_find(struct function_identity *out, const char *name_text, const char *file_text) {
    buffer_clear(&out->name);
    buffer_clear(&out->file);
    struct span name = span_of(name_text), file = span_of(file_text), binary = binary_in(name, file);
    if (binary.length) {
        find_nameless(out, binary, file);
    } else {
        enum name_style style = name_style_of(name, file);
        stable_name_write(&out->name, name, style);
        bool needs_folder = style != NAME_STYLE_GO || !has_import_path(name, file);
        stable_path_write(&out->file, needs_folder ? file : span_after_last(file, '/'));
    }
    /* Each text is there even if it is empty. */
    return buffer_append_text(&out->name, "") && buffer_append_text(&out->file, "");
}

void function_identity_release(struct function_identity *identity) {
    buffer_release(&identity->name);
    buffer_release(&identity->file);
}
