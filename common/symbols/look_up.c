/* Asks each source of names in turn: Go's table, symbol tables, stubs and unwind data, and then DWARF for lines. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/binary/go_binary.h"
#include "common/symbols/confined.h"
#include "common/symbols/debug_files.h"
#include "common/symbols/demangle.h"
#include "common/symbols/go_names.h"
#include "common/symbols/symbol_file.h"
#include "common/symbols/symbols.h"
#include "common/utf8.h"

enum { BATCH_ADDRESSES = 8192, GO_ADDRESSES_PER_CLOCK_CHECK = 4 };
/* The CPU time for one batch, and as much again for its DWARF. */
#define BATCH_ALLOWANCE SECOND
/* Many slow files must not hold the worker up either. Past this debt, a batch gets only what ordinary tables need. */
#define MAX_CPU_DEBT (5 * SECOND)
#define HURRIED_ALLOWANCE (50 * MILLISECOND)
/* Nor must readers of DWARF that wait for a disk or for a CPU. Past this debt, lines are left for a later profile. */
#define MAX_STALL_DEBT (2 * SECOND)
enum { SECONDS_TO_FORGIVE_ONE = 10 };

struct batch {
    struct symbol_file *file;
    struct symbol_search search;
    symbols_found *found;
    void *context;
    size_t first; /* its place among the caller's addresses */
    bool hurried, searched_tables, skip_demangling;
    struct demangling demangling;
    struct buffer mini_bytes;
    struct elf_file mini;
    /* The latest name, which the next address often shares. */
    struct symbol_match named;
    char system_name[SYMBOL_MAX_NAME], name[DEMANGLED_MAX_BYTES + sizeof "@plt"];
};

static int64_t allowed(const struct symbol_file *file, int64_t usual_time) {
    return usual_time * file->owner->time_factor;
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
        symbol_file_note(file, LOSS_SOME_NAMES, "%s, so only exported functions have names; ship it unstripped",
                         err.text);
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

static bool is_same_function(const struct symbol_match *one, const struct symbol_match *other) {
    return one->start == other->start && one->size == other->size;
}

static void read_system_name(const struct symbol_match *match, char name[SYMBOL_MAX_NAME]) {
    symbol_name_read(&match->name, name);
    utf8_mend(name, strlen(name));
}

static void note_mangled_names(struct batch *batch, int code) {
    struct symbol_file *file = batch->file;
    batch->skip_demangling = true;
    file->skip_demangling = code == ETIMEDOUT || code == EBADMSG; /* it would only happen again */
    if (file->skip_demangling)
        symbol_file_note(file, LOSS_SOME_NAMES, "one of its names takes too long to demangle, so they stay mangled");
    else
        symbol_file_note(file, LOSS_SOME_NAMES,
                         "some names stayed mangled, for want of CPU, memory or processes; raise "
                         "podprof.dev/sidecar-cpu or podprof.dev/sidecar-memory");
}

/* A child costs far more than a name, so it is given those of the next addresses too. */
static void demangle_ahead(struct batch *batch, size_t index) {
    struct symbol_search *search = &batch->search;
    demangling_release(&batch->demangling);
    bool has_room = demangling_add(&batch->demangling, batch->system_name);
    for (size_t next = index + 1; has_room && next < search->count; next++) {
        const struct symbol_match *match = &search->matches[next];
        if (!match->name.file || is_same_function(match, match - 1))
            continue;
        char name[SYMBOL_MAX_NAME];
        read_system_name(match, name);
        has_room = !name_may_be_mangled(name) || demangling_add(&batch->demangling, name);
    }
    struct error err;
    if (!demangling_run(&batch->demangling, &err))
        note_mangled_names(batch, err.code);
    if (!batch->skip_demangling) /* or many slow names could each have a child */
        search->deadline -= batch->demangling.cpu_used;
}

static void demangle(struct batch *batch, size_t index) {
    const char *mangled = batch->system_name;
    bool is_wanted = name_may_be_mangled(mangled) && !batch->file->skip_demangling && !batch->skip_demangling;
    if (is_wanted && !demangling_result(&batch->demangling, mangled))
        demangle_ahead(batch, index);
    const char *result = is_wanted ? demangling_result(&batch->demangling, mangled) : NULL;
    if (result)
        snprintf(batch->name, DEMANGLED_MAX_BYTES, "%s", result);
    else
        name_copy_plain(mangled, batch->name);
    utf8_mend(batch->name, strlen(batch->name));
}

/* False if there is no name to be had. */
static bool read_name(struct batch *batch, size_t index) {
    const struct symbol_match *match = &batch->search.matches[index];
    if (!match->name.file)
        return false;
    if (!batch->named.name.file || !is_same_function(&batch->named, match)) {
        if (search_overran(&batch->search))
            return false;
        batch->named = *match;
        read_system_name(match, batch->system_name);
        demangle(batch, index);
        if (match->stub)
            memcpy(strchr(batch->name, '\0'), "@plt", sizeof "@plt");
    }
    return batch->system_name[0];
}

static void open_lines(struct symbol_file *file) {
    const struct elf_file *dwarf = file->debug ?: &file->elf;
    /* Go's DWARF repeats its table, and is far too large to read for the sake of some C code. */
    if (!dwarf->parts[ELF_DEBUG_INFO].size || dwarf->fd < 0 || file->go.function_count)
        return;
    file->lines = malloc(sizeof *file->lines);
    if (!file->lines)
        return;
    *file->lines = (struct source_lines){.file = dwarf,
                                         .shared = file->shared_debug,
                                         .budget = file->owner->budget,
                                         .cpu_seconds = file->owner->time_factor};
    if (dwarf->parts[ELF_DEBUG_ALT_LINK].size && !file->shared_debug)
        symbol_file_note(file, LOSS_LINES,
                         "the DWARF that it shares through .gnu_debugaltlink is not at hand, so inlined frames "
                         "are missing; ship that file too");
}

static void prepare_lines(struct symbol_file *file) {
    if (!file->lines)
        open_lines(file);
    if (!file->lines)
        return;

    /* All files share one allowance for what they remember. */
    size_t kept = source_lines_bytes(file->lines);
    struct symbol_file *other;
    LIST_FOREACH (other, &file->owner->files, link) {
        if (other == file || !other->lines)
            continue;
        kept += source_lines_bytes(other->lines);
        if (kept > file->owner->budget / 4)
            source_lines_forget(other->lines);
    }
}

static size_t find_native_frames(struct batch *batch, size_t index, struct symbol_frame *frames) {
    if (!batch->searched_tables) {
        search_tables(batch);
        prepare_lines(batch->file);
        if (batch->file->lines) {
            batch->file->lines->cpu_left = batch->hurried ? 0 : allowed(batch->file, BATCH_ALLOWANCE);
            batch->file->lines->patience = allowed(batch->file, MAX_STALL_DEBT) - batch->file->owner->stall_debt;
        }
        batch->searched_tables = true;
    }
    const struct symbol_match *match = &batch->search.matches[index];
    struct source_lines *lines = batch->file->lines;
    if (batch->search.overran) /* a match may not be the best one */
        return 0;
    size_t count = lines && !match->stub ? source_lines_find(lines, &batch->search, index, frames) : 0;
    if (!read_name(batch, index))
        return count && frames[count - 1].name[0] ? count : 0;
    if (!count)
        frames[count++] = (struct symbol_frame){.source = ""};
    frames[count - 1].name = batch->name;
    frames[count - 1].system_name = match->stub ? batch->name : batch->system_name;
    return count;
}

static bool is_go_program(const struct symbol_file *file) {
    struct binary_source source = elf_file_source(&file->elf);
    return file->go.function_count || go_binary_is_file(&source);
}

static bool begin_go(struct symbol_file *file, struct go_names *names) {
    if (file->skip_go || !is_go_program(file)) {
        file->skip_go = true;
        return false;
    }
    if (!go_names_begin(names, &file->go)) {
        file->skip_go = true;
        symbol_file_note(file, LOSS_SOME_NAMES, "its Go function table cannot be read; build it with Go 1.18 to 1.26");
        return false;
    }
    if (!file->go.function_data)
        symbol_file_note(file, LOSS_LINES,
                         "its Go is newer than podprof, so inlined frames are missing; upgrade podprof");
    return true;
}

static const char *cure_for_lost_lines(int code) {
    if (code == EFBIG)
        return "; ship it uncompressed, or raise podprof.dev/sidecar-memory";
    if (code == EBUSY)
        return "; unless the node's disk is slow, raise podprof.dev/sidecar-cpu";
    return code == ENOMEM ? "; build with -g1, or raise podprof.dev/sidecar-memory" : "";
}

static void note_lost_lines(struct symbol_file *file) {
    const struct error *problem = &file->lines->problem;
    symbol_file_note(file, LOSS_LINES, "its DWARF %s, so lines and inlined frames are missing%s", problem->text,
                     cure_for_lost_lines(problem->code));
}

static void look_up_batch(struct batch *batch) {
    struct symbol_file *file = batch->file;
    struct symbol_search *search = &batch->search;
    for (size_t i = 0; i < search->count; i++)
        search->matches[i] = (struct symbol_match){.start = search->addresses[i]};
    AUTO(go_names_end) struct go_names go = {.reader.file = &file->elf};
    bool is_go = begin_go(file, &go);
    for (size_t i = 0; i < search->count; i++) {
        struct symbol_frame frames[SYMBOL_MAX_FRAMES];
        uint64_t start;
        if (is_go && i % GO_ADDRESSES_PER_CLOCK_CHECK == 0)
            search_overran(search);
        size_t count = is_go && !search->overran ? go_names_find(&go, search->addresses[i], frames, &start) : 0;
        if (!count) {
            count = find_native_frames(batch, i, frames);
            start = search->matches[i].start;
        }
        batch->found(batch->context, batch->first + i, frames, count, start);
    }
    if (search->overran && batch->hurried)
        symbol_file_note(file, LOSS_SOME_NAMES,
                         "some names were left out, as other files had used up the time for naming");
    else if (search->overran)
        symbol_file_note(file, LOSS_ALL_NAMES, "its tables are too large or too tangled to read in time");
    if (file->lines && file->lines->problem.code)
        note_lost_lines(file);
    if (file->lines && batch->searched_tables)
        file->owner->stall_debt = allowed(file, MAX_STALL_DEBT) - file->lines->patience;
    demangling_release(&batch->demangling);
    buffer_release(&batch->mini_bytes);
}

static int64_t cpu_time_with_children(void) {
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    return clock_read(CLOCK_THREAD_CPUTIME_ID) + confined_cpu_time(&children);
}

static void add_debt(struct symbols *symbols, int64_t cpu_time) {
    int64_t now = clock_steady(), forgiven = (now - symbols->debt_at) / SECONDS_TO_FORGIVE_ONE;
    symbols->cpu_debt = MAX(symbols->cpu_debt - forgiven, 0) + cpu_time;
    symbols->stall_debt = MAX(symbols->stall_debt - forgiven, 0);
    symbols->debt_at = now;
}

void symbol_file_look_up(struct symbol_file *file, const uint64_t *addresses, size_t count, symbols_found *found,
                         void *context) {
    if (!count)
        return;
    int64_t mark = cpu_time_with_children();
    add_debt(file->owner, 0);
    symbol_file_check(file);
    AUTO(release_memory) struct symbol_match *matches = malloc(MIN(count, BATCH_ADDRESSES) * sizeof *matches);
    size_t done = 0;
    while (matches && done < count && file->loss != LOSS_ALL_NAMES) {
        bool hurried = file->owner->cpu_debt > allowed(file, MAX_CPU_DEBT);
        struct batch batch = {.file = file,
                              .found = found,
                              .context = context,
                              .first = done,
                              .hurried = hurried,
                              .search = {.addresses = addresses + done,
                                         .matches = matches,
                                         .count = MIN(count - done, BATCH_ADDRESSES),
                                         .deadline = clock_read(CLOCK_THREAD_CPUTIME_ID) +
                                                     allowed(file, hurried ? HURRIED_ALLOWANCE : BATCH_ALLOWANCE)}};
        look_up_batch(&batch);
        done += batch.search.count;
        int64_t now = cpu_time_with_children();
        add_debt(file->owner, now - mark);
        mark = now;
    }
    if (!matches)
        symbol_file_note(file, LOSS_SOME_NAMES,
                         "the sidecar ran out of memory for names; raise podprof.dev/sidecar-memory");
    for (; done < count; done++)
        found(context, done, NULL, 0, addresses[done]);
}
