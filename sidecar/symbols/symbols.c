#include "sidecar/symbols/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "common/utf8.h"
#include "sidecar/symbols/debug_files.h"
#include "sidecar/symbols/demangle.h"
#include "sidecar/symbols/search.h"

enum { BATCH_ADDRESSES = 8192 };
/* The CPU time for one batch. The largest real tables need a tenth of it. */
#define BATCH_ALLOWANCE SECOND

/* What a problem costs. The worst one is reported. */
enum loss { LOSS_NONE, LOSS_LINES, LOSS_SOME_NAMES, LOSS_ALL_NAMES };

struct symbols {
    size_t budget;
    LIST_HEAD(, symbol_file) files;
};

struct symbol_file {
    LIST_ENTRY(symbol_file) link;
    struct symbols *owner;
    size_t users;
    struct elf_file elf;
    struct elf_file *debug; /* or NULL */
    bool looked_for_debug, verified_debug, skip_mini_debug, skip_demangling;
    enum loss loss;
    char *path, *problem;
};

PRINTF_LIKE(3) static void note_problem(struct symbol_file *file, enum loss loss, const char *format, ...);
static void note_problem(struct symbol_file *file, enum loss loss, const char *format, ...) {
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
    note_problem(file, LOSS_SOME_NAMES, "its debug file is of another build and is not used; ship the matching one");
}

struct symbols *symbols_new(size_t budget_bytes) {
    struct symbols *symbols = calloc(1, sizeof *symbols);
    if (symbols)
        symbols->budget = budget_bytes;
    return symbols;
}

static void drop_debug_file(struct symbol_file *file) {
    if (file->debug)
        elf_file_close(file->debug);
    free(TAKE(file->debug));
}

static void free_file(struct symbol_file *file) {
    LIST_REMOVE(file, link);
    drop_debug_file(file);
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
        note_problem(file, LOSS_SOME_NAMES, "the file is cut short or damaged, so some functions have no name");
    return TAKE(file);
}

static struct symbol_file *share_file(struct symbols *symbols, const struct stat *status, const void *memory) {
    struct symbol_file *file;
    LIST_FOREACH (file, &symbols->files, link) {
        const struct stat *known = &file->elf.status;
        if (file->elf.memory == memory && known->st_ino == status->st_ino && known->st_dev == status->st_dev &&
            !elf_file_changed(&file->elf)) {
            file->users++;
            return file;
        }
    }
    return NULL;
}

/* Done on opening, because the container may be gone by the time that names are wanted. */
static void look_for_debug_file(struct symbol_file *file, int root_fd, const char *path) {
    if (root_fd < 0 || file->looked_for_debug)
        return;
    file->looked_for_debug = true;
    struct elf_file debug;
    bool mismatch = false;
    if (!file->elf.parts[ELF_DEBUG_INFO].size && debug_file_find(&file->elf, root_fd, path, &debug, &mismatch)) {
        if ((file->debug = malloc(sizeof debug)))
            *file->debug = debug;
        else
            elf_file_close(&debug);
    }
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

const char *symbol_file_problem(const struct symbol_file *file) {
    return file->problem;
}

/* ---- Looking up ---- */

struct batch {
    struct symbol_file *file;
    struct symbol_search search;
    struct buffer mini_bytes;
    struct elf_file mini;
    /* The latest name, which the next address often shares. */
    struct symbol_match named;
    char system_name[SYMBOL_MAX_NAME], name[DEMANGLED_MAX_BYTES + sizeof "@plt"];
};

static void check_files(struct symbol_file *file) {
    if (elf_file_changed(&file->elf))
        note_problem(file, LOSS_ALL_NAMES,
                     "the file was rewritten while in use, so its names no longer apply; replace files by renaming");
    if (file->debug &&
        (elf_file_changed(file->debug) || (!file->verified_debug && !debug_file_verify(&file->elf, file->debug)))) {
        drop_debug_file(file);
        note_other_build(file);
    }
    file->verified_debug = file->debug != NULL;
}

static bool any_nameless(const struct symbol_search *search) {
    for (size_t i = 0; i < search->count; i++)
        if (!search->matches[i].name.file)
            return true;
    return false;
}

static void search_mini_debug(struct batch *batch) {
    struct symbol_file *file = batch->file;
    struct error err;
    if (!file->elf.parts[ELF_MINI_DEBUG].size || file->skip_mini_debug || !any_nameless(&batch->search))
        return;
    if (debug_file_unpack_mini(&file->elf, file->owner->budget, &batch->mini_bytes, &err) &&
        elf_file_open_memory(&batch->mini, batch->mini_bytes.data, batch->mini_bytes.length, &err)) {
        search_symbol_table(&batch->search, &batch->mini, ELF_SYMTAB);
    } else {
        file->skip_mini_debug = true;
        note_problem(file, LOSS_SOME_NAMES, "%s, so only exported functions have names; ship it unstripped", err.text);
    }
}

static void search_tables(struct batch *batch) {
    struct symbol_search *search = &batch->search;
    const struct elf_file *elf = &batch->file->elf, *debug = batch->file->debug;
    const struct elf_file *full = debug && debug->parts[ELF_SYMTAB].size ? debug : elf;
    search_symbol_table(search, full, ELF_SYMTAB);
    search_stubs(search, elf);
    if (any_nameless(search))
        search_symbol_table(search, elf, ELF_DYNSYM);
    if (full == elf)
        search_mini_debug(batch);
    if (any_nameless(search))
        search_unwind_data(search, elf);
    search_labels(search);
}

static void demangle(struct symbol_file *file, const char *system_name, char *name) {
    if (file->skip_demangling) {
        snprintf(name, DEMANGLED_MAX_BYTES, "%.*s", DEMANGLED_MAX_BYTES - 1, system_name);
    } else if (!symbol_demangle(system_name, name)) {
        file->skip_demangling = true;
        note_problem(file, LOSS_SOME_NAMES, "one of its names takes too long to demangle, so they stay mangled");
    }
    utf8_mend(name, strlen(name));
}

/* False if there is no name to be had. */
static bool read_name(struct batch *batch, const struct symbol_match *match) {
    if (!match->name.file)
        return false;
    if (!batch->named.name.file || batch->named.start != match->start || batch->named.size != match->size) {
        if (search_overran(&batch->search))
            return false;
        batch->named = *match;
        symbol_name_read(&match->name, batch->system_name);
        utf8_mend(batch->system_name, strlen(batch->system_name));
        demangle(batch->file, batch->system_name, batch->name);
        if (match->stub)
            memcpy(strchr(batch->name, '\0'), "@plt", sizeof "@plt");
    }
    return batch->system_name[0];
}

static void look_up_batch(struct batch *batch, size_t first, symbols_found *found, void *context) {
    struct symbol_search *search = &batch->search;
    for (size_t i = 0; i < search->count; i++)
        search->matches[i] = (struct symbol_match){.start = search->addresses[i]};
    search_tables(batch);
    for (size_t i = 0; i < search->count; i++) {
        const struct symbol_match *match = &search->matches[i];
        struct symbol_frame frame = {batch->name, match->stub ? batch->name : batch->system_name, "", 0};
        found(context, first + i, &frame, !search->overran && read_name(batch, match), match->start);
    }
    if (search->overran)
        note_problem(batch->file, LOSS_ALL_NAMES, "its tables are too large or too tangled to read in time");
    buffer_release(&batch->mini_bytes);
}

void symbol_file_look_up(struct symbol_file *file, const uint64_t *addresses, size_t count, symbols_found *found,
                         void *context) {
    if (!count)
        return;
    check_files(file);
    AUTO(release_memory) struct symbol_match *matches = malloc(MIN(count, BATCH_ADDRESSES) * sizeof *matches);
    size_t done = 0;
    while (matches && done < count && file->loss != LOSS_ALL_NAMES) {
        struct batch batch = {.file = file,
                              .search = {.addresses = addresses + done,
                                         .matches = matches,
                                         .count = MIN(count - done, BATCH_ADDRESSES),
                                         .deadline = clock_read(CLOCK_THREAD_CPUTIME_ID) + BATCH_ALLOWANCE}};
        look_up_batch(&batch, done, found, context);
        done += batch.search.count;
    }
    if (!matches)
        note_problem(file, LOSS_SOME_NAMES,
                     "the sidecar ran out of memory for names; raise podprof.dev/sidecar-memory");
    for (; done < count; done++)
        found(context, done, NULL, 0, addresses[done]);
}
