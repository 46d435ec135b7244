#include "sidecar/supervisor/inert_library.h"

#include <elf.h>
#include <stddef.h>
#include <string.h>

#include "common/file.h"

enum { LARGEST_PAGE = 64 * 1024 };

/* The least that both glibc's loader and musl's accept. */
struct library {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Dyn dynamic[6];
    Elf64_Sym no_symbol;
    struct {
        uint32_t bucket_count, symbol_count, bucket, chain;
    } hash;
    char no_strings[8];
};

#define PLACE_OF(part) offsetof(struct library, part)

/* The linker's name for this program's own header. */
extern const Elf64_Ehdr own_header __asm__("__ehdr_start");

static Elf64_Phdr segment(uint32_t type, size_t place, size_t size, size_t alignment) {
    return (Elf64_Phdr){.p_type = type,
                        .p_flags = PF_R | PF_W, /* glibc writes to the dynamic section */
                        .p_offset = place,
                        .p_vaddr = place,
                        .p_filesz = size,
                        .p_memsz = size,
                        .p_align = alignment};
}

static Elf64_Dyn entry(int64_t tag, uint64_t value) {
    return (Elf64_Dyn){.d_tag = tag, .d_un.d_val = value};
}

bool inert_library_write(const char *path, struct error *err) {
    struct library library = {
        .header = {.e_type = ET_DYN,
                   .e_machine = own_header.e_machine,
                   .e_version = EV_CURRENT,
                   .e_phoff = PLACE_OF(segments),
                   .e_flags = own_header.e_flags,
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = COUNT_OF(library.segments)},
        .segments = {segment(PT_LOAD, 0, sizeof library, LARGEST_PAGE),
                     segment(PT_DYNAMIC, PLACE_OF(dynamic), sizeof library.dynamic, sizeof(uint64_t)),
                     segment(PT_GNU_STACK, 0, 0, 0)}, /* without it, the app's stacks would become executable */
        .dynamic = {entry(DT_HASH, PLACE_OF(hash)), entry(DT_SYMTAB, PLACE_OF(no_symbol)),
                    entry(DT_SYMENT, sizeof(Elf64_Sym)), entry(DT_STRTAB, PLACE_OF(no_strings)), entry(DT_STRSZ, 1),
                    entry(DT_NULL, 0)},
        .hash = {.bucket_count = 1, .symbol_count = 1}};
    memcpy(library.header.e_ident, own_header.e_ident, EI_OSABI);
    return file_replace(path, &library, sizeof library, 0555, err);
}
