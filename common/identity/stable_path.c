#include "common/identity/stable_path.h"

#include <limits.h>

#include "common/identity/serials.h"

#define TEMPORARY_FOLDERS "/tmp/ /var/tmp/ /dev/shm/"
enum { MKSTEMP_LETTERS = 6, BUNDLER_LETTERS = 8, NIX_HASH_BYTES = 33 };

/* ---- Folders ---- */

/* A folder that says what is below it, so that where it is itself does not matter. */
static const struct {
    const char *parents; /* NULL for any */
    const char *name, *stable;
    bool has_serial_child; /* a hash or a version, which goes too */
} LANDMARKS[] = {
    {NULL, "site-packages", "site-packages/", false},
    {NULL, "dist-packages", "site-packages/", false},
    {"lib lib64", "python", "lib/python/", false}, /* once its version is gone */
    {NULL, "node_modules", "node_modules/", false},
    {"pkg", "mod", "", false},
    {"registry", "src", "", true},
    {"", "rustc", "rust/", true},
    {"include", "c++", "c++/", true},
    {"lib lib64", "jvm", "jvm/", true},
    {NULL, "execroot", "", true},
};

static bool is_temporary_name(struct span name) {
    if (span_starts(name, "_MEI") || span_starts(name, ".mount_")) /* PyInstaller, AppImage */
        return true;
    bool is_pythons = name.length == strlen("tmp") + 8 && span_is_all(name, SMALL_LETTERS DIGITS "_");
    return span_starts(name, "tmp") && (is_pythons || (span_at(name, 3) == '.' && name.length > 3 + MKSTEMP_LETTERS));
}

/* build-12, release_7, PR-3 */
static bool is_numbered_build(struct span name) {
    struct span word = span_until(name, "-_");
    return span_is_all(span_after(name, word.length + 1), DIGITS) &&
           span_is_among(word, "build release deploy rev job run pipeline PR pr MR");
}

/* `before` is the stable path so far, and `parent` its last folder. */
static bool is_made_for_one_build(struct span before, struct span parent, struct span name) {
    if (is_temporary_name(name) || is_numbered_build(name) || span_is(parent, "bazel-out"))
        return true;
    if (span_is_among(before, TEMPORARY_FOLDERS))
        return name.length >= MKSTEMP_LETTERS && !span_is_all(name, SMALL_LETTERS);
    if (span_is_among(parent, "releases builds deploys deployments revisions"))
        return span_has_any(name, DIGITS) || serials_look_random(name);
    if (span_is(before, "/build/") && span_at(span_last(name, MKSTEMP_LETTERS + 1), 0) == '-') /* Debian's builders */
        return serials_look_random(span_last(name, MKSTEMP_LETTERS));
    bool is_runners_slot = span_ends(before, "/builds/*/"); /* GitLab's */
    return span_is_all(name, DIGITS) &&
           (is_runners_slot || span_is_among(parent, "build release _work workspace jobs proc clang"));
}

static struct span written(const struct buffer *out) {
    return (struct span){buffer_text(out), out->length};
}

/* `path` is empty, or ends with a slash. */
static struct span last_folder(struct span path) {
    return span_after_last(span_first(path, path.length - (path.length > 0)), '/');
}

static void cut(struct buffer *out, size_t length) {
    if (length < out->length)
        out->data[out->length = length] = '\0';
}

/* Where a path has got to. Keeping the last folder's length spares reading it again for each "..". */
struct descent {
    struct buffer *out;
    size_t parent_length;
    bool skips_next;
};

static void enter_folder(struct descent *descent, struct span name) {
    struct buffer *out = descent->out;
    size_t start = out->length;
    struct span parent = span_first(span_last(written(out), descent->parent_length + 1), descent->parent_length);
    if (span_is(name, "..") && parent.length && !span_is(parent, "..")) {
        cut(out, start - parent.length - 1);
        descent->parent_length = last_folder(span_last(written(out), NAME_MAX + 1)).length;
        return;
    }
    if (span_is(written(out), "/nix/store/") && span_at(name, NIX_HASH_BYTES - 1) == '-')
        name = span_after(name, NIX_HASH_BYTES);
    if (is_made_for_one_build(written(out), parent, name))
        buffer_append_text(out, "*");
    else
        serials_write_without(out, name, PART_FOLDER);

    struct span stable = span_after(written(out), start);
    parent = span_first(span_last(span_first(written(out), start), parent.length + 1), parent.length);
    for (size_t i = 0; i < COUNT_OF(LANDMARKS); i++) {
        const char *parents = LANDMARKS[i].parents;
        if (!span_is(stable, LANDMARKS[i].name) ||
            (parents && !span_is(parent, parents) && !span_is_among(parent, parents)))
            continue;
        buffer_clear(out);
        buffer_append_text(out, LANDMARKS[i].stable);
        *descent = (struct descent){out, last_folder(written(out)).length, LANDMARKS[i].has_serial_child};
        return;
    }
    descent->parent_length = stable.length;
    buffer_append_text(out, "/");
}

static void write_folders(struct buffer *out, struct span folders) {
    struct descent descent = {.out = out};
    buffer_append_text(out, span_starts(folders, "/") ? "/" : "");
    for (struct span name; folders.length && !out->failed; folders = span_after(folders, name.length + 1)) {
        name = span_until(folders, "/");
        if (!name.length || span_is(name, "."))
            continue;
        if (descent.skips_next)
            descent.skips_next = false;
        else
            enter_folder(&descent, name);
    }
}

/* ---- The file's own name ---- */

/* All of the name but its stem: ".so.1.2" or ".cpython-311-x86_64-linux-gnu.so". Empty if it is no shared library. */
static struct span library_ending(struct span name) {
    struct span stem = span_before(name, ".so.");
    if (stem.length < name.length && !is_one_of(span_at(name, stem.length + strlen(".so.")), DIGITS))
        stem = name;
    if (stem.length == name.length && span_ends(name, ".so"))
        stem.length -= strlen(".so");
    if (stem.length < name.length)
        stem = span_before(span_before(span_before(stem, ".cpython-"), ".abi3"), ".pypy");
    return span_after(name, stem.length);
}

/* With its dot. The 3 of app-1.2.3 is none. */
static struct span extension_of(struct span name) {
    struct span last = span_after_last(name, '.');
    bool is_one = last.length < name.length && span_is_all(last, SMALL_LETTERS CAPITALS "+");
    return span_last(name, is_one ? last.length + 1 : 0);
}

static bool is_mkstemps(struct span letters) {
    struct span from_digit = span_after(letters, span_until(letters, DIGITS).length);
    return span_is_all(letters, ALPHANUMERICS) &&
           (span_has_any(letters, CAPITALS) || span_has_any(from_digit, SMALL_LETTERS));
}

/* What was there before a loader made the name unique. */
static struct span stem_of_copy(struct span stem) {
    struct span last = span_after_last(stem, '-');
    if (last.length < stem.length && span_starts(last, "lib")) /* sqlite-3.45.1.0-UUID-libsqlitejdbc */
        return last;
    struct span word = span_after_last(span_after_last(last, '_'), '.');
    bool is_hash = word.length > MKSTEMP_LETTERS && span_is_all(word, HEX_DIGITS);
    if (is_hash || stem.length < MKSTEMP_LETTERS || !is_mkstemps(span_last(stem, MKSTEMP_LETTERS)))
        return stem;
    stem.length -= MKSTEMP_LETTERS;
    stem.length -= is_one_of(span_at(span_last(stem, 1), 0), "-_.");
    return stem.length ? stem : span_of("*");
}

static void write_binary(struct buffer *out, struct span stem, struct span ending, bool is_temporary) {
    bool is_library = library_ending(ending).length > 0;
    /* A name that ends with a version or an ABI is the library's own. */
    bool is_copy = is_temporary && (!is_library || span_is(ending, ".so"));
    serials_write_without(out, is_copy ? stem_of_copy(stem) : stem, PART_BINARY);
    span_write(out, is_library ? span_of(".so") : ending);
}

/* esbuild's chunk-5FQZ2B7K and Rollup's index-Bx_3k9aZ. */
static bool has_bundlers_hash(struct span stem) {
    struct span hash = span_last(stem, BUNDLER_LETTERS), before = span_first(stem, stem.length - hash.length);
    return is_one_of(span_at(span_last(before, 1), 0), "-.") && span_is_all(hash, ALPHANUMERICS "-_") &&
           (serials_look_random(hash) || span_is(before, "chunk-"));
}

static void write_source(struct buffer *out, struct span stem, struct span extension, bool is_temporary) {
    if (is_temporary && is_temporary_name(stem)) {
        buffer_append_text(out, "*");
    } else if (span_is_among(extension, ".js .mjs .cjs") && has_bundlers_hash(stem)) {
        serials_write_without(out, span_first(stem, stem.length - BUNDLER_LETTERS), PART_SOURCE);
        buffer_append_text(out, "*");
    } else {
        serials_write_without(out, stem, PART_SOURCE);
    }
    span_write(out, extension);
}

/* Code that Python compiled from a string: <decorator-gen-12>, <attrs generated init shop.Cart-2>. */
static void write_made_up(struct buffer *out, struct span name) {
    struct span inside = span_first(name, name.length - 1), last = span_after_last(inside, '-');
    if (last.length < inside.length && span_is_all(last, DIGITS))
        inside.length -= last.length + 1;
    serials_write_without(out, inside, PART_SOURCE);
    buffer_append_text(out, ">");
}

/* ---- The whole ---- */

static bool is_descriptor(struct span path) {
    struct span number = span_after_last(path, '/');
    return span_is_all(number, DIGITS) && span_ends(span_first(path, path.length - number.length), "/fd/");
}

bool path_is_temporary(struct span path) {
    struct span folders = span_first(path, path.length - span_after_last(path, '/').length);
    struct span parent = last_folder(folders), above = span_first(folders, folders.length - parent.length - 1);
    return is_descriptor(path) || span_starts(path, "/memfd:") || span_is_among(folders, TEMPORARY_FOLDERS) ||
           span_is_among(parent, "tmp temp .tmp") || is_temporary_name(parent) ||
           span_is_among(above, TEMPORARY_FOLDERS);
}

/* The loader finds a library in any of these, so which one does not matter. */
static bool is_system_folder(struct span folders) {
    struct span last = last_folder(folders);
    if (span_has(last, "-linux-"))
        folders.length -= last.length + 1;
    return span_is_among(folders, "/lib/ /lib64/ /usr/lib/ /usr/lib64/ /usr/local/lib/");
}

static struct span without_wrapping(struct span path) {
    if (span_starts(path, "file://"))
        path = span_until(span_after(path, strlen("file://")), "?#");
    if (span_starts(path, "/proc/self/cwd/")) /* Bazel's name for its build folder */
        path = span_after(path, strlen("/proc/self/cwd/"));
    if (span_ends(path, " (deleted)"))
        path.length -= strlen(" (deleted)");
    struct span unasked = span_until(path, "?");
    return span_is_among(extension_of(unasked), ".js .mjs .cjs .ts") ? unasked : path;
}

void stable_path_write(struct buffer *out, struct span path) {
    path = without_wrapping(path);
    if (span_starts(path, "<") && span_ends(path, ">")) {
        write_made_up(out, path);
        return;
    }
    if (is_descriptor(path)) {
        buffer_append_text(out, "(descriptor)");
        return;
    }
    bool is_temporary = path_is_temporary(path);
    struct span name = span_after_last(path, '/'), folders = span_first(path, path.length - name.length);
    if (span_starts(name, "memfd:"))
        name = span_after(name, strlen("memfd:"));
    struct span library = library_ending(name), ending = library.length ? library : extension_of(name);
    struct span stem = span_first(name, name.length - ending.length);
    if (!library.length && ending.length && !span_is_among(ending, ".jar .war .node .tmp .bin .exe")) {
        write_folders(out, folders);
        write_source(out, stem, ending, is_temporary);
        return;
    }
    write_folders(out, folders);
    if (span_is_among(written(out), "/ /tmp/*/ " TEMPORARY_FOLDERS) ? is_temporary
                                                                    : library.length && is_system_folder(folders))
        buffer_clear(out);
    write_binary(out, stem, ending, is_temporary);
}
