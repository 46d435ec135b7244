#include "common/symbols/dwarf_reader.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/param.h>

#include "common/symbols/confined.h"
#include "common/symbols/dwarf_names.h"
#include "common/symbols/rust_modules.h"
#include "common/utf8.h"

enum { MAX_NESTING = 256 };

struct reader {
    const struct dwarf_request *request;
    FILE *out;
    Dwarf *dwarf, *shared;
    size_t spans_left;
    enum span_state { SPAN_WANTED, SPAN_IN_UNIT, SPAN_DONE } * states;

    /* The unit in hand. */
    Dwarf_Die *unit;
    size_t unit_spans_left, line_count;
    Dwarf_Lines *lines;
    Dwarf_Files *files;
    const char *folder, *last_path;
    uint32_t last_path_id;
    struct table scope_names; /* a declaration -> where in `scope_texts` its "shop::Basket::" is */
    struct buffer scope_texts;

    /* The span in hand: the innermost scope of each byte. */
    struct dwarf_span span;
    uint32_t scope_at[DWARF_SPAN_BYTES];
};

static __attribute__((noreturn)) void out_of_memory(void) {
    _exit(CONFINED_OUT_OF_MEMORY);
}

static _Noreturn void give_up(void) {
    _exit(errno == ENOMEM ? CONFINED_OUT_OF_MEMORY : EXIT_FAILURE);
}

static void send(struct reader *reader, int kind, uint64_t subject, const void *bytes, size_t size) {
    fwrite(&(struct dwarf_message){kind, size, subject}, sizeof(struct dwarf_message), 1, reader->out);
    fwrite(bytes, 1, size, reader->out);
}

static uint32_t intern(struct reader *reader, struct table *table, int kind, const void *key, size_t size) {
    bool added;
    uint32_t id = table_add(table, key, size, &added);
    if (id == TABLE_NONE)
        out_of_memory();
    if (added)
        send(reader, kind, 0, key, size);
    return id + 1;
}

static uint32_t intern_text(struct reader *reader, const char *folder, const char *text) {
    char whole[DWARF_MAX_TEXT];
    if (!text || !*text)
        return 0;
    snprintf(whole, sizeof whole, "%s%s%s", folder ?: "", folder ? "/" : "", text);
    utf8_mend(whole, strlen(whole));
    return intern(reader, reader->request->texts, DWARF_TEXT, whole, strlen(whole));
}

static uint32_t intern_path(struct reader *reader, const char *path) {
    if (path != reader->last_path) {
        bool relative = path && path[0] != '/' && reader->folder && reader->folder[0] == '/';
        reader->last_path_id = intern_text(reader, relative ? reader->folder : NULL, path);
        reader->last_path = path;
    }
    return reader->last_path_id;
}

struct ranges {
    Dwarf_Die *die;
    ptrdiff_t position;
    Dwarf_Addr base, start, end;
};

/* Code that the linker dropped is left at address 0 or 1, where it would cover real code. */
static bool next_range(struct ranges *at) {
    while ((at->position = dwarf_ranges(at->die, at->position, &at->base, &at->start, &at->end)) > 0)
        if (at->start > 1)
            return true;
    return false;
}

static uint64_t line_address(const struct reader *reader, size_t index) {
    Dwarf_Addr address;
    return dwarf_lineaddr(dwarf_onesrcline(reader->lines, index), &address) == 0 ? address : UINT64_MAX;
}

static size_t lines_up_to(const struct reader *reader, uint64_t address) {
    size_t low = 0, high = reader->line_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (line_address(reader, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The file that a call is in, or NULL. */
static const char *call_file_of(const struct reader *reader, Dwarf_Die *call) {
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    bool is_known = dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0;
    return is_known ? dwarf_filesrc(reader->files, number, NULL, NULL) : NULL;
}

/* The file that holds a function's own code: where it makes its first inlined call, or else has its first line. */
static const char *file_of_code(const struct reader *reader, Dwarf_Die *function) {
    Dwarf_Die child = *function;
    for (unsigned nesting = 0; nesting < MAX_NESTING && dwarf_child(&child, &child) == 0; nesting++)
        if (dwarf_tag(&child) == DW_TAG_inlined_subroutine)
            return call_file_of(reader, &child);
    struct ranges range = {.die = function};
    size_t count = next_range(&range) ? lines_up_to(reader, range.start) : 0;
    return count ? dwarf_linesrc(dwarf_onesrcline(reader->lines, count - 1), NULL, NULL) : NULL;
}

static const char *scopes_of(struct reader *reader, Dwarf_Die *declaration) {
    bool is_new;
    uint32_t id = table_add(&reader->scope_names, &declaration->addr, sizeof declaration->addr, &is_new);
    if (id == TABLE_NONE)
        out_of_memory();
    size_t *place = table_value(&reader->scope_names, id);
    if (is_new) {
        char text[DEMANGLED_MAX_BYTES];
        dwarf_write_scopes(declaration, text);
        *place = reader->scope_texts.length;
        if (!buffer_append(&reader->scope_texts, text, strlen(text) + 1))
            out_of_memory();
    }
    return reader->scope_texts.data + *place;
}

static bool has_namespaces(int language) {
    return language == DW_LANG_Rust || language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* For an inlined function with no linkage name. One that is not inlined gets its name from the symbol table. */
static void qualify_name(struct reader *reader, Dwarf_Die *die, const char *bare, char out[DEMANGLED_MAX_BYTES]) {
    Dwarf_Die declaration = dwarf_declaration_of(die), unit = *reader->unit;
    int language = dwarf_diecu(&declaration, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    language = language < 0 ? dwarf_srclang(reader->unit) : language; /* what dwz shares has none */
    char qualified[DWARF_MAX_TEXT] = "";
    if (language == DW_LANG_Rust && !dwarf_hasattr(&declaration, DW_AT_decl_line)) /* it has only line tables */
        rust_module_of_file(file_of_code(reader, die) ?: "", dwarf_diename(&unit) ?: "", reader->folder, qualified,
                            DEMANGLED_MAX_BYTES);
    else if (has_namespaces(language))
        snprintf(qualified, sizeof qualified, "%s", scopes_of(reader, &declaration));
    snprintf(qualified + strlen(qualified), sizeof qualified - strlen(qualified), "%s", bare);
    name_copy_plain(qualified, out);
}

static uint32_t intern_scope(struct reader *reader, Dwarf_Die *die, uint32_t caller) {
    char system_name[DWARF_MAX_TEXT], name[DEMANGLED_MAX_BYTES];
    const char *linkage_name = dwarf_linkage_name_of(die);
    snprintf(system_name, sizeof system_name, "%s", linkage_name ?: dwarf_text_of(die, DW_AT_name) ?: "");
    if (caller && !linkage_name && system_name[0])
        qualify_name(reader, die, system_name, name);
    else
        demangle_while_confined(system_name, name);
    struct dwarf_scope scope = {.caller = caller,
                                .name = intern_text(reader, NULL, name),
                                .system_name = intern_text(reader, NULL, system_name)};
    scope.call_file = intern_path(reader, call_file_of(reader, die));
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    if (dwarf_formudata(dwarf_attr(die, DW_AT_call_line, &attribute), &number) == 0)
        scope.call_line = number;
    return intern(reader, reader->request->scopes, DWARF_SCOPE, &scope, sizeof scope);
}

/* Marks the bytes of a function or inlined call, then lets the calls inside it mark theirs over them. */
static void mark_scopes(struct reader *reader, Dwarf_Die *die, uint32_t caller, unsigned nesting) {
    const struct dwarf_span *span = &reader->span;
    bool is_block = dwarf_tag(die) == DW_TAG_lexical_block;
    uint32_t scope = is_block ? caller : 0;
    for (struct ranges range = {.die = die}; !is_block && next_range(&range);) {
        for (uint64_t at = MAX(range.start, span->start); at < MIN(range.end, span->end); at++) {
            scope = scope ?: intern_scope(reader, die, caller);
            reader->scope_at[at - span->start] = scope;
        }
    }
    Dwarf_Die child;
    for (int more = scope && nesting < MAX_NESTING ? dwarf_child(die, &child) : 1; more == 0;
         more = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_inlined_subroutine || dwarf_tag(&child) == DW_TAG_lexical_block)
            mark_scopes(reader, &child, scope, nesting + 1);
}

static void read_line(struct reader *reader, size_t index, struct dwarf_row *row) {
    Dwarf_Line *line = dwarf_onesrcline(reader->lines, index);
    bool ends;
    int number;
    bool known = dwarf_lineendsequence(line, &ends) == 0 && !ends && dwarf_lineno(line, &number) == 0;
    row->file = known ? intern_path(reader, dwarf_linesrc(line, NULL, NULL)) : 0;
    row->line = known ? (uint32_t)number : 0;
}

/* `function` is NULL for code that has lines and nothing else, as assembly does. */
static void send_span(struct reader *reader, size_t index, Dwarf_Die *function) {
    struct dwarf_span span = reader->span = reader->request->spans[index];
    memset(reader->scope_at, 0, sizeof reader->scope_at);
    if (function)
        mark_scopes(reader, function, 0, 0);
    struct dwarf_row rows[DWARF_SPAN_BYTES], row = {0};
    size_t count = 0, next = lines_up_to(reader, span.start), read = 0;
    for (; row.offset < span.end - span.start; row.offset++) {
        while (next < reader->line_count && line_address(reader, next) <= span.start + row.offset)
            next++;
        if (next != read)
            read_line(reader, (read = next) - 1, &row);
        row.scope = reader->scope_at[row.offset];
        const struct dwarf_row *last = &rows[count ? count - 1 : 0];
        if (!count || last->scope != row.scope || last->file != row.file || last->line != row.line)
            rows[count++] = row;
    }
    send(reader, DWARF_ROWS, index, rows, count * sizeof *rows);
    reader->states[index] = SPAN_DONE;
    reader->unit_spans_left--, reader->spans_left--;
}

static size_t first_span_from(const struct dwarf_request *request, uint64_t address) {
    size_t low = 0, high = request->span_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (request->spans[middle].start < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void visit_function(struct reader *reader, Dwarf_Die *function) {
    const struct dwarf_request *request = reader->request;
    for (struct ranges range = {.die = function}; next_range(&range);)
        for (size_t i = first_span_from(request, range.start);
             i < request->span_count && request->spans[i].start < range.end; i++)
            if (reader->states[i] == SPAN_IN_UNIT)
                send_span(reader, i, function);
}

/* Few functions are described inside others, so that costlier search is made only if the first leaves some over. */
static void find_functions(struct reader *reader, Dwarf_Die *parent, bool everywhere, unsigned nesting) {
    Dwarf_Die die;
    for (int more = dwarf_child(parent, &die); more == 0 && reader->unit_spans_left;
         more = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            visit_function(reader, &die);
        if ((everywhere || tag == DW_TAG_namespace) && nesting < MAX_NESTING)
            find_functions(reader, &die, everywhere, nesting + 1);
    }
}

static bool claim_spans(struct reader *reader, Dwarf_Die *unit) {
    const struct dwarf_request *request = reader->request;
    for (size_t i = 0; i < request->bad_unit_count; i++)
        if (request->bad_units[i] == dwarf_dieoffset(unit))
            return false;
    for (struct ranges range = {.die = unit}; next_range(&range);) {
        for (size_t i = first_span_from(request, range.start);
             i < request->span_count && request->spans[i].start < range.end; i++) {
            if (reader->states[i] == SPAN_WANTED) {
                reader->states[i] = SPAN_IN_UNIT;
                reader->unit_spans_left++;
            }
        }
    }
    return reader->unit_spans_left;
}

static void announce_unit(struct reader *reader, uint64_t offset) {
    send(reader, DWARF_UNIT, offset, "", 0);
    fflush(reader->out);
}

static void read_unit(struct reader *reader, Dwarf_Die *unit) {
    announce_unit(reader, dwarf_dieoffset(unit));
    errno = 0;
    if (dwarf_getsrclines(unit, &reader->lines, &reader->line_count) != 0 ||
        dwarf_getsrcfiles(unit, &reader->files, NULL) != 0)
        give_up();
    reader->unit = unit;
    reader->folder = dwarf_text_of(unit, DW_AT_comp_dir);
    reader->last_path = NULL, reader->last_path_id = 0;
    find_functions(reader, unit, false, 0);
    find_functions(reader, unit, true, 0);
    for (size_t i = 0; reader->unit_spans_left; i++)
        if (reader->states[i] == SPAN_IN_UNIT)
            send_span(reader, i, NULL);
    table_release(&reader->scope_names);
    buffer_clear(&reader->scope_texts);
    announce_unit(reader, 0);
}

/* libdw would inflate every compressed section, and those about variables are often the largest. */
static Elf *open_elf(const struct elf_file *file) {
    Elf *elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        give_up();
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && header.sh_flags & SHF_COMPRESSED && !elf_section_serves_lines(name)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
    return elf;
}

static Dwarf *open_dwarf(Elf *elf) {
    errno = 0;
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!dwarf || errno == ENOMEM)
        give_up();
    dwarf_new_oom_handler(dwarf, out_of_memory);
    return dwarf;
}

static size_t allocated_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* libdw frees nothing until it is closed. Returns the number of the unit to go on from, or 0 when done. */
static size_t read_units(struct reader *reader, size_t first) {
    size_t number = 0, allocated = 0;
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    int status = 0;
    while (reader->spans_left && (status = dwarf_get_units(reader->dwarf, unit, &unit, NULL, NULL, &die, NULL)) == 0) {
        if (dwarf_tag(&die) == DW_TAG_invalid)
            give_up();
        if (number++ < first || !claim_spans(reader, &die))
            continue;
        allocated = allocated ?: allocated_bytes();
        read_unit(reader, &die);
        if (allocated_bytes() > allocated + reader->request->memory / 8)
            return reader->spans_left ? number : 0;
    }
    if (status < 0)
        give_up();
    return 0;
}

void dwarf_read(const struct dwarf_request *request, FILE *out) {
    struct reader reader = {
        .request = request, .out = out, .spans_left = request->span_count, .scope_names.value_size = sizeof(size_t)};
    if (!(reader.states = calloc(request->span_count, sizeof *reader.states)))
        out_of_memory();
    elf_version(EV_CURRENT);
    Elf *elf = open_elf(request->file);
    reader.shared = request->shared ? open_dwarf(open_elf(request->shared)) : NULL;
    size_t next = 0;
    do {
        dwarf_end(reader.dwarf);
        reader.dwarf = open_dwarf(elf);
        if (reader.shared)
            dwarf_setalt(reader.dwarf, reader.shared);
    } while ((next = read_units(&reader, next)));
}
