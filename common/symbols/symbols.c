#include "common/symbols/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/auxv.h>

#include "common/symbols/debug_files.h"
#include "common/symbols/symbol_file.h"
#include "common/utf8.h"

void symbol_file_note(struct symbol_file *file, enum loss loss, const char *format, ...) {
    if (loss <= file->loss)
        return;
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    free(file->problem);
    file->loss = loss;
    if (asprintf(&file->problem, "%s: %s", file->path, cause) < 0)
        file->problem = NULL;
}

static void note_other_build(struct symbol_file *file) {
    symbol_file_note(file, LOSS_SOME_NAMES,
                     "its debug file is of another build and is not used; ship the matching one");
}

struct symbols *symbols_new(size_t budget_bytes) {
    struct symbols *symbols = calloc(1, sizeof *symbols);
    if (symbols)
        *symbols = (struct symbols){.budget = budget_bytes, .time_factor = 1};
    return symbols;
}

void symbols_allow_more_time(struct symbols *symbols, unsigned factor) {
    symbols->time_factor = factor;
}

static struct elf_file *keep_elf(struct elf_file *elf) {
    struct elf_file *kept = malloc(sizeof *kept);
    if (kept)
        *kept = *elf;
    else
        elf_file_close(elf);
    return kept;
}

static void drop_elf(struct elf_file **elf) {
    if (*elf)
        elf_file_close(*elf);
    free(TAKE(*elf));
}

static void drop_debug_files(struct symbol_file *file) {
    if (file->lines)
        source_lines_forget(file->lines);
    free(TAKE(file->lines));
    drop_elf(&file->debug);
    drop_elf(&file->shared_debug);
}

static void free_file(struct symbol_file *file) {
    LIST_REMOVE(file, link);
    drop_debug_files(file);
    elf_file_close(&file->elf);
    free(file->path);
    free(file->problem);
    free(file);
}

void symbols_free(struct symbols *symbols) {
    while (symbols && !LIST_EMPTY(&symbols->files))
        free_file(LIST_FIRST(&symbols->files));
    free(symbols);
}

struct symbol_file *symbol_file_hold(struct symbol_file *file) {
    file->users++;
    return file;
}

void symbol_file_close(struct symbol_file *file) {
    if (file && --file->users == 0)
        free_file(file);
}

/* Takes `elf`. */
static struct symbol_file *add_file(struct symbols *symbols, struct elf_file *elf, const char *path,
                                    struct error *err) {
    AUTO(release_memory) struct symbol_file *file = calloc(1, sizeof *file);
    if (!file || !(file->path = strndup(path, 256))) {
        elf_file_close(elf);
        error_no_memory(err);
        return NULL;
    }
    utf8_mend(file->path, strlen(file->path));
    file->owner = symbols, file->elf = *elf, file->users = 1;
    LIST_INSERT_HEAD(&symbols->files, file, link);
    if (elf->damaged)
        symbol_file_note(file, LOSS_SOME_NAMES, "the file is cut short or damaged, so some functions have no name");
    return TAKE(file);
}

static struct symbol_file *share_file(struct symbols *symbols, const struct stat *status, const void *memory) {
    struct symbol_file *file;
    LIST_FOREACH (file, &symbols->files, link) {
        const struct stat *known = &file->elf.status;
        if (file->elf.memory == memory && known->st_ino == status->st_ino && known->st_dev == status->st_dev &&
            !elf_file_changed(&file->elf))
            return symbol_file_hold(file);
    }
    return NULL;
}

/* Done on opening, because the container may be gone by the time that names are wanted. */
static void look_for_debug_file(struct symbol_file *file, int root_fd, const char *path) {
    if (root_fd < 0 || file->looked_for_debug)
        return;
    file->looked_for_debug = true;
    struct elf_file found;
    bool mismatch = false;
    drop_debug_files(file);
    if (!file->elf.parts[ELF_DEBUG_INFO].size && debug_file_find(&file->elf, root_fd, path, &found, &mismatch))
        file->debug = keep_elf(&found);
    if (debug_file_find_shared(file->debug ?: &file->elf, root_fd, &found))
        file->shared_debug = keep_elf(&found);
    if (mismatch)
        note_other_build(file);
}

struct symbol_file *symbols_open(struct symbols *symbols, int fd, int root_fd, const char *path, struct error *err) {
    struct stat status;
    struct symbol_file *file = fstat(fd, &status) == 0 ? share_file(symbols, &status, NULL) : NULL;
    if (!file) {
        struct elf_file elf;
        int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        if (!(own_fd >= 0 ? elf_file_open(&elf, own_fd, err) : error_errno(err, "keep it open"))) {
            error_wrap(err, "%s", path);
            return NULL;
        }
        file = add_file(symbols, &elf, path, err);
    }
    if (file)
        look_for_debug_file(file, root_fd, path);
    return file;
}

struct symbol_file *symbols_open_vdso(struct symbols *symbols, struct error *err) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header) {
        error_set(err, ENOENT, "this kernel has no vDSO");
        return NULL;
    }
    struct elf_file elf;
    struct symbol_file *file = share_file(symbols, &(struct stat){0}, header);
    if (file || !elf_file_open_memory(&elf, header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr), err))
        return file;
    return add_file(symbols, &elf, "[vdso]", err);
}

const char *symbol_file_build_id(const struct symbol_file *file) {
    return file->elf.build_id;
}

void symbol_file_soname(const struct symbol_file *file, char *out, size_t size) {
    elf_file_soname(&file->elf, out, size);
}

const char *symbol_file_problem(const struct symbol_file *file) {
    return file->problem;
}

void symbol_file_check(struct symbol_file *file) {
    if (elf_file_changed(&file->elf))
        symbol_file_note(
            file, LOSS_ALL_NAMES,
            "the file was rewritten while in use, so its names no longer apply; replace files by renaming");
    if (file->shared_debug && elf_file_changed(file->shared_debug)) {
        drop_debug_files(file);
        note_other_build(file);
    }
    if (file->debug &&
        (elf_file_changed(file->debug) || (!file->verified_debug && !debug_file_verify(&file->elf, file->debug)))) {
        drop_debug_files(file);
        note_other_build(file);
    }
    file->verified_debug = file->debug != NULL;
}
