#include "sidecar/profiling/code_files.h"

#include <errno.h>
#include <string.h>

#include "common/identity/stable_path.h"
#include "sidecar/profiling/names.h"

enum { MAX_FILES = 256 }; /* past it, all are closed, and opened again as needed */

void code_file_drop(struct code_file *file) {
    if (!file || --file->holders)
        return;
    if (file->symbols)
        symbol_file_close(file->symbols);
    free(file);
}

/* As libz.so.1.3 is of libz.so.1, and of itself. */
static bool is_version_of(struct span longer, struct span name) {
    struct span rest = span_after(longer, name.length);
    return span_equals(span_first(longer, name.length), name) &&
           (!rest.length || (span_starts(rest, ".") && span_is_all(rest, DIGITS ".")));
}

const char *code_file_name(const struct code_file *file, char room[NAME_MAX + 1]) {
    if (file->is_program || !file->symbols || !path_is_temporary(span_of(file->path)))
        return file->path;
    symbol_file_soname(file->symbols, room, NAME_MAX + 1);
    struct span name = span_of(basename(file->path)), soname = span_of(room);
    bool is_own_name = !soname.length || is_version_of(name, soname) || is_version_of(soname, name);
    return is_own_name ? file->path : room;
}

void code_files_release(struct code_files *files) {
    for (uint32_t id = 0; id < files->by_place.count; id++)
        code_file_drop(*(struct code_file **)table_value(&files->by_place, id));
    table_release(&files->by_place);
}

static void name_program(const struct code_files *files, struct name_pair *name) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", files->program_fd);
    ssize_t length = readlink(link, name->first, NAME_MAX_BYTES);
    if (length > 0)
        name->first[length] = '\0';
    else
        snprintf(name->first, sizeof name->first, "%s", files->command);
}

static struct symbol_file *open_symbols(const struct code_files *files, const struct code_file *file, uint32_t flags,
                                        struct error *err) {
    if (flags & MODULE_IS_VDSO)
        return symbols_open_vdso(files->symbols, err);
    int root = files->root_fd;
    if ((file->is_program ? files->program_fd : root) < 0) {
        error_set(err, EBADF,
                  "%s could not pass its files on; raise its limit on open files (ulimit -n), and let it read /proc "
                  "and its program",
                  files->command);
        return NULL;
    }
    if (file->is_program)
        return symbols_open(files->symbols, files->program_fd, root, file->path, err);
    AUTO(release_fd) int fd = open_beneath(root, file->path, err);
    return fd < 0 ? NULL : symbols_open(files->symbols, fd, root, file->path, err);
}

static struct symbol_file *open_kept(const struct code_files *files, const struct code_file *file) {
    return files->kept && !file->is_program ? kept_libraries_open(files->kept, file->path, file->build_id) : NULL;
}

void code_files_mend(struct code_files *files) {
    for (uint32_t id = 0; id < files->by_place.count; id++) {
        struct code_file *file = *(struct code_file **)table_value(&files->by_place, id);
        if (file && !file->symbols)
            file->symbols = open_kept(files, file);
    }
}

void code_files_forget(struct code_files *files, const struct symbol_file *symbols) {
    for (uint32_t id = 0; id < files->by_place.count; id++) {
        struct code_file **file = table_value(&files->by_place, id);
        if (*file && (*file)->symbols == symbols)
            code_file_drop(TAKE(*file));
    }
}

static struct code_file *open_code_file(const struct code_files *files, struct name_pair *name) {
    if (name->flags & MODULE_IS_VDSO)
        snprintf(name->first, sizeof name->first, "[vdso]");
    else if (name->flags & MODULE_IS_PROGRAM && !name->first[0])
        name_program(files, name);
    size_t path_size = strlen(name->first) + 1;
    struct code_file *file = calloc(1, sizeof *file + path_size);
    if (!file)
        return NULL;
    file->holders = 1;
    file->is_program = name->flags & MODULE_IS_PROGRAM;
    memcpy(file->path, name->first, path_size);
    for (size_t i = 0; i < name->second_length && i < sizeof file->build_id / 2; i++)
        sprintf(file->build_id + 2 * i, "%02x", (unsigned char)name->second[i]);

    struct error err;
    file->symbols = open_symbols(files, file, name->flags, &err);
    if (file->symbols && !file->build_id[0])
        snprintf(file->build_id, sizeof file->build_id, "%s", symbol_file_build_id(file->symbols));
    if (file->symbols && strcmp(file->build_id, symbol_file_build_id(file->symbols)) != 0) {
        error_set(&err, ESTALE, "it was replaced after the app loaded it");
        symbol_file_close(TAKE(file->symbols));
    }
    if (!file->symbols && !(file->symbols = open_kept(files, file)))
        problems_note(files->problems, "%s has no function names%s: %s", file->path,
                      err.code == EACCES ? "; make it readable by all users in the image" : "", err.text);
    return file;
}

struct code_file *code_files_at(struct code_files *files, uint32_t place) {
    uint32_t id = table_find(&files->by_place, &place, sizeof place);
    struct code_file *known = id == TABLE_NONE ? NULL : *(struct code_file **)table_value(&files->by_place, id);
    if (known)
        return known;
    if (files->by_place.count == MAX_FILES)
        code_files_release(files);
    struct name_pair name;
    if (!names_read(files->segment_fd, place, &name))
        return NULL;
    id = table_add(&files->by_place, &place, sizeof place, NULL);
    if (id == TABLE_NONE)
        return NULL;
    struct code_file *file = open_code_file(files, &name);
    *(struct code_file **)table_value(&files->by_place, id) = file;
    return file;
}
