/* An x86-64 stub jumps through a slot of the global offset table, and the slot's relocation names the target. */
#include <string.h>
#include <sys/param.h>

#include "common/symbols/search.h"

enum { RELOCATIONS_PER_READ = 512, MAX_STUBS = 512 };

struct stub {
    uint64_t slot, start, size;
};

static int by_slot(const void *left, const void *right) {
    uint64_t a = ((const struct stub *)left)->slot, b = ((const struct stub *)right)->slot;
    return (a > b) - (a < b);
}

static bool decode_stub(const struct elf_file *file, const struct elf_span *section, struct stub *stub) {
    unsigned char code[16] = {0};
    if (!elf_file_read(file, section->offset + (stub->start - section->address), code, stub->size))
        return false;
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
    at += code[at] == 0xf2;                                       /* bnd */
    int32_t distance;
    memcpy(&distance, code + at + 2, sizeof distance);
    stub->slot = stub->start + at + 6 + (uint64_t)distance;
    return code[at] == 0xff && code[at + 1] == 0x25; /* jmp *distance(%rip) */
}

static size_t find_stubs(const struct symbol_search *search, const struct elf_file *file, struct stub *stubs) {
    size_t count = 0;
    for (enum elf_part part = ELF_PLT; part <= ELF_PLT_GOT; part++) {
        const struct elf_span *section = &file->parts[part];
        uint64_t size = section->entry_size == 8 ? 8 : 16;
        for (size_t i = search_first_from(search, section->address);
             i < search->count && search->addresses[i] - section->address < section->size && count < MAX_STUBS; i++) {
            uint64_t start = search->addresses[i] - (search->addresses[i] - section->address) % size;
            stubs[count] = (struct stub){.start = start, .size = size};
            if (!(count && stubs[count - 1].start == start) && decode_stub(file, section, &stubs[count]))
                count++;
        }
    }
    return count;
}

static struct symbol_name target_of(struct symbol_search *search, const struct elf_file *file,
                                    const Elf64_Rela *relocation) {
    if (ELF64_R_TYPE(relocation->r_info) == R_X86_64_IRELATIVE) {
        /* The function that picks an implementation at load time bears the public name. */
        uint64_t chooser = (uint64_t)relocation->r_addend;
        struct symbol_match match = {0};
        struct symbol_search one = {&chooser, &match, 1, search->deadline, search->overran};
        search_symbol_table(&one, file, file->parts[ELF_DYNSYM].size > sizeof(Elf64_Sym) ? ELF_DYNSYM : ELF_SYMTAB);
        return match.start == chooser ? match.name : (struct symbol_name){0};
    }
    Elf64_Sym symbol;
    uint64_t at = ELF64_R_SYM(relocation->r_info) * sizeof symbol;
    if (at >= file->parts[ELF_DYNSYM].size ||
        !elf_file_read(file, file->parts[ELF_DYNSYM].offset + at, &symbol, sizeof symbol) || !symbol.st_name)
        return (struct symbol_name){0};
    return (struct symbol_name){.file = file, .table = ELF_DYNSTR, .index = symbol.st_name};
}

static void name_stub(struct symbol_search *search, const struct stub *stub, struct symbol_name name) {
    for (size_t i = search_first_from(search, stub->start);
         i < search->count && search->addresses[i] - stub->start < stub->size; i++)
        search->matches[i] =
            (struct symbol_match){.name = name, .start = stub->start, .size = stub->size, .stub = true};
}

void search_stubs(struct symbol_search *search, const struct elf_file *file) {
    struct stub stubs[MAX_STUBS];
    Elf64_Rela relocations[RELOCATIONS_PER_READ];
    size_t stub_count = file->machine == EM_X86_64 ? find_stubs(search, file, stubs) : 0, left = stub_count;
    qsort(stubs, stub_count, sizeof *stubs, by_slot);
    for (enum elf_part part = ELF_RELA_PLT; part <= ELF_RELA_DYN; part++) {
        const struct elf_span *span = &file->parts[part];
        for (uint64_t at = 0, total = span->size / sizeof *relocations; left && at < total;
             at += RELOCATIONS_PER_READ) {
            size_t count = MIN(RELOCATIONS_PER_READ, total - at);
            if (search_overran(search) ||
                !elf_file_read(file, span->offset + at * sizeof *relocations, relocations, count * sizeof *relocations))
                return;
            for (size_t i = 0; left && i < count; i++) {
                const struct stub key = {.slot = relocations[i].r_offset};
                const struct stub *stub = bsearch(&key, stubs, stub_count, sizeof key, by_slot);
                if (stub) {
                    name_stub(search, stub, target_of(search, file, &relocations[i]));
                    left--;
                }
            }
        }
    }
}
