#include <string.h>
#include <sys/param.h>

#include "common/symbols/search.h"

enum { SYMBOLS_PER_READ = 512, USUAL_NAME_BYTES = 256, MAX_TABLE_BYTES = 512 << 20 };

void symbol_name_read(const struct symbol_name *name, char *out) {
    const struct elf_span *table = &name->file->parts[name->table];
    elf_file_string(name->file, table, name->index, out, USUAL_NAME_BYTES);
    if (strlen(out) == USUAL_NAME_BYTES - 1)
        elf_file_string(name->file, table, name->index, out, SYMBOL_MAX_NAME);
    *strchrnul(out, '@') = '\0';
}

/* Of several names for one function, people know the plainest: malloc, not __libc_malloc. */
static uint16_t rank_of(struct symbol_name *name) {
    if (!name->rank) {
        char text[USUAL_NAME_BYTES];
        elf_file_string(name->file, &name->file->parts[name->table], name->index, text, sizeof text);
        name->rank = text[0] ? 1 + MIN(strspn(text, "_"), 8) * sizeof text + strcspn(text, "@") : UINT16_MAX;
    }
    return name->rank;
}

static void match_sized(struct symbol_search *search, size_t first, const Elf64_Sym *symbol, struct symbol_name name) {
    struct symbol_name rival = {0};
    for (size_t i = first; i < search->count && search->addresses[i] - symbol->st_value < symbol->st_size; i++) {
        struct symbol_match *match = &search->matches[i];
        if (match->name.file && match->size == symbol->st_size) {
            if (rival.file != match->name.file || rival.table != match->name.table || rival.index != match->name.index)
                rival = match->name;
            match->name.rank = rank_of(&rival);
            if (match->name.rank <= rank_of(&name))
                continue;
        } else if (match->name.file && match->size < symbol->st_size) {
            continue;
        }
        match->name = name, match->start = symbol->st_value, match->size = symbol->st_size;
    }
}

static void match_symbol(struct symbol_search *search, const Elf64_Sym *symbol, struct symbol_name name) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    bool function = type == STT_FUNC || type == STT_GNU_IFUNC;
    if ((!function && type != STT_NOTYPE) || !symbol->st_name || symbol->st_shndx == SHN_UNDEF ||
        symbol->st_shndx == SHN_ABS)
        return;
    size_t first = search_first_from(search, symbol->st_value);
    if (first == search->count)
        return;
    struct symbol_match *next = &search->matches[first];
    if (symbol->st_size)
        match_sized(search, first, symbol, name);
    else if (function && symbol->st_value >= next->label_start)
        next->label = name, next->label_start = symbol->st_value;
}

void search_symbol_table(struct symbol_search *search, const struct elf_file *file, enum elf_part table) {
    const struct elf_span *span = &file->parts[table];
    struct symbol_name name = {.file = file, .table = table == ELF_SYMTAB ? ELF_STRTAB : ELF_DYNSTR};
    Elf64_Sym symbols[SYMBOLS_PER_READ];
    search->overran |= span->size > MAX_TABLE_BYTES;
    for (uint64_t at = 0, total = span->size / sizeof *symbols; at < total; at += SYMBOLS_PER_READ) {
        size_t count = MIN(SYMBOLS_PER_READ, total - at);
        if (search_overran(search) ||
            !elf_file_read(file, span->offset + at * sizeof *symbols, symbols, count * sizeof *symbols))
            return;
        for (size_t i = 0; i < count; i++) {
            name.index = symbols[i].st_name;
            match_symbol(search, &symbols[i], name);
        }
    }
}

void search_labels(struct symbol_search *search) {
    const struct symbol_match *latest = NULL;
    for (struct symbol_match *match = search->matches; match < search->matches + search->count; match++) {
        latest = match->label.file ? match : latest;
        if (!match->name.file && latest && latest->label_start == match->start)
            match->name = latest->label;
    }
}
