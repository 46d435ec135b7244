#include "sidecar/supervisor/agent_copy.h"

#include <libelf.h>
#include <string.h>

#include "contract/protocol.h"

static const struct {
    const char *section;
    unsigned types;
} GROUPS[] = {{SECTION_OF_MEMORY_HOOKS, PROFILE_MEMORY_TYPES},
              {SECTION_OF_WAIT_HOOKS, PROFILE_THREAD_STATE_TYPES},
              {SECTION_OF_LOCK_HOOKS, PROFILE_BIT(PROFILE_CONTENTION)}};

unsigned agent_copy_variant(unsigned types) {
    unsigned served = 0;
    for (size_t i = 0; i < COUNT_OF(GROUPS); i++)
        if (types & GROUPS[i].types)
            served |= GROUPS[i].types;
    return served;
}

static bool is_needless(Elf *elf, size_t section, unsigned types) {
    size_t names;
    const Elf64_Shdr *header = elf64_getshdr(elf_getscn(elf, section));
    const char *name = header && elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) : NULL;
    for (size_t i = 0; name && i < COUNT_OF(GROUPS); i++)
        if (strcmp(name, GROUPS[i].section) == 0)
            return !(types & GROUPS[i].types);
    return false;
}

/* A weak symbol that is undefined offers nothing to the loader, and asks nothing of it. */
static Elf64_Sym withdrawn(const Elf64_Sym *symbol) {
    return (Elf64_Sym){.st_name = symbol->st_name, .st_info = ELF64_ST_INFO(STB_WEAK, STT_FUNC)};
}

void agent_copy_trim(struct buffer *library, unsigned types) {
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(library->data, library->length);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || header->sh_type != SHT_DYNSYM || header->sh_offset + header->sh_size > library->length)
            continue;
        Elf64_Sym *symbols = (Elf64_Sym *)(library->data + header->sh_offset);
        for (Elf64_Sym *symbol = symbols; symbol < symbols + header->sh_size / sizeof *symbol; symbol++)
            if (is_needless(elf, symbol->st_shndx, types))
                *symbol = withdrawn(symbol);
    }
    elf_end(elf);
}
