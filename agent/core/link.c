#include "agent/core/link.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent/arch/system.h"

enum { VERSION_HIDDEN = 0x8000 };

#define FOR_EACH_HEADER(part, info, type)                                                                              \
    for (const ElfW(Phdr) * (part) = (info)->dlpi_phdr; (part) < (info)->dlpi_phdr + (info)->dlpi_phnum; (part)++)     \
        if ((part)->p_type == (type))

struct dynamic {
    uintptr_t bias;
    const ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash, *old_hash;
    const uint16_t *versions;
    const ElfW(Rela) * relocations[2];
    size_t relocation_bytes[2];
};

static void note_entry(struct dynamic *dynamic, const ElfW(Dyn) * entry) {
    /* glibc adds the bias to these in place; musl and the vDSO do not. */
    uintptr_t value = entry->d_un.d_ptr;
    const void *pointer = (const void *)(value < dynamic->bias ? value + dynamic->bias : value);
    if (entry->d_tag == DT_SYMTAB)
        dynamic->symbols = pointer;
    else if (entry->d_tag == DT_STRTAB)
        dynamic->strings = pointer;
    else if (entry->d_tag == DT_GNU_HASH)
        dynamic->gnu_hash = pointer;
    else if (entry->d_tag == DT_HASH)
        dynamic->old_hash = pointer;
    else if (entry->d_tag == DT_VERSYM)
        dynamic->versions = pointer;
    else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
        dynamic->relocations[entry->d_tag == DT_JMPREL] = pointer;
    else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
        dynamic->relocation_bytes[entry->d_tag == DT_PLTRELSZ] = value;
}

static bool read_dynamic(const struct dl_phdr_info *info, struct dynamic *dynamic) {
    *dynamic = (struct dynamic){.bias = info->dlpi_addr};
    FOR_EACH_HEADER (part, info, PT_DYNAMIC) {
        for (const ElfW(Dyn) *entry = (const void *)(info->dlpi_addr + part->p_vaddr); entry->d_tag; entry++)
            note_entry(dynamic, entry);
    }
    return dynamic->symbols && dynamic->strings;
}

static void *definition(const struct dynamic *dynamic, uint32_t index, const char *name) {
    const ElfW(Sym) *symbol = &dynamic->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || (dynamic->versions && dynamic->versions[index] & VERSION_HIDDEN) ||
        strcmp(dynamic->strings + symbol->st_name, name) != 0)
        return NULL;
    void *address = (void *)(dynamic->bias + symbol->st_value);
    bool is_chooser = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
    return is_chooser ? ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP)) : address;
}

static void *look_up(const struct dynamic *dynamic, const char *name) {
    const uint32_t *table = dynamic->gnu_hash;
    void *found = NULL;
    if (!table) {
        for (uint32_t index = 1; dynamic->old_hash && index < dynamic->old_hash[1] && !found; index++)
            found = definition(dynamic, index, name);
        return found;
    }
    uint32_t hash = 5381, bucket_count = table[0], first_hashed = table[1];
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    const uint32_t *buckets = table + 4 + 2 * table[2], *hashes = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index && index >= first_hashed; index++) {
        uint32_t entry = hashes[index - first_hashed];
        if (((entry | 1) == (hash | 1) && (found = definition(dynamic, index, name))) || entry & 1)
            break;
    }
    return found;
}

static struct link_object describe(const struct dl_phdr_info *info) {
    struct link_object object = {info->dlpi_name, info->dlpi_addr, UINTPTR_MAX, 0, info->dlpi_phdr, info->dlpi_phnum};
    FOR_EACH_HEADER (part, info, PT_LOAD) {
        object.high = info->dlpi_addr + part->p_vaddr + part->p_memsz;
        if (object.low == UINTPTR_MAX)
            object.low = info->dlpi_addr + part->p_vaddr;
    }
    return object;
}

static bool holds(const struct dl_phdr_info *info, uintptr_t address) {
    struct link_object object = describe(info);
    return address >= object.low && address < object.high;
}

struct search {
    const char *name;
    uintptr_t after, within; /* addresses that pick objects out, or 0 */
    void *found;
};

static int search_object(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    struct dynamic dynamic;
    if (search->after)
        search->after = holds(info, search->after) ? 0 : search->after;
    else if ((!search->within || holds(info, search->within)) && read_dynamic(info, &dynamic))
        search->found = look_up(&dynamic, search->name);
    return search->found != NULL;
}

static void *run_search(struct search search) {
    dl_iterate_phdr(search_object, &search);
    return search.found;
}

void *link_find(const char *name) {
    return run_search((struct search){.name = name});
}

void *link_find_next(const char *name) {
    return run_search((struct search){.name = name, .after = (uintptr_t)link_find_next});
}

void *link_find_in_vdso(const char *name) {
    uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);
    return vdso ? run_search((struct search){.name = name, .within = vdso}) : NULL;
}

static int match_object(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct link_object *object = context;
    if (!holds(info, object->low))
        return 0;
    *object = describe(info);
    return 1;
}

bool link_object_at(const void *address, struct link_object *object) {
    object->low = (uintptr_t)address;
    return dl_iterate_phdr(match_object, object);
}

static int match_note(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    size_t length = strlen(context) + 1;
    FOR_EACH_HEADER (part, info, PT_NOTE) {
        uintptr_t at = info->dlpi_addr + part->p_vaddr, end = at + part->p_filesz;
        while (holds(info, at) && at + sizeof(ElfW(Nhdr)) + length <= end) {
            const ElfW(Nhdr) *note = (const void *)at;
            if (note->n_namesz >= length && memcmp(note + 1, context, length) == 0)
                return 1;
            at += sizeof *note + ((note->n_namesz + 3UL) & ~3UL) + ((note->n_descsz + 3UL) & ~3UL);
        }
    }
    return -1; /* the program comes first, and is the only one to be looked at */
}

bool link_program_has_note(const char *owner) {
    return dl_iterate_phdr(match_note, (void *)owner) == 1;
}

static void overwrite(const struct dl_phdr_info *info, void **slot, void *value) {
    uintptr_t page_size = getauxval(AT_PAGESZ), page = (uintptr_t)slot & -page_size;
    bool sealed = false;
    FOR_EACH_HEADER (part, info, PT_GNU_RELRO) {
        uintptr_t start = info->dlpi_addr + part->p_vaddr;
        sealed = page >= (start & -page_size) && page < ((start + part->p_memsz) & -page_size);
    }
    if (sealed && system_call(SYS_mprotect, page, page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    *slot = value;
    if (sealed)
        system_call(SYS_mprotect, page, page_size, PROT_READ);
}

struct redirects {
    const struct link_redirect *items;
    size_t count;
};

static int redirect_object(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
#if defined(__x86_64__)
    enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT };
#else
    enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT };
#endif
    const struct redirects *redirects = context;
    struct dynamic dynamic;
    for (size_t table = 0; table < 2 && read_dynamic(info, &dynamic); table++) {
        for (size_t i = 0; i < dynamic.relocation_bytes[table] / sizeof(ElfW(Rela)); i++) {
            const ElfW(Rela) *relocation = &dynamic.relocations[table][i];
            unsigned type = ELF64_R_TYPE(relocation->r_info);
            if (type != CALL_SLOT && type != ADDRESS_SLOT)
                continue;
            const char *name = dynamic.strings + dynamic.symbols[ELF64_R_SYM(relocation->r_info)].st_name;
            for (const struct link_redirect *each = redirects->items; each < redirects->items + redirects->count;
                 each++)
                if (each->original && name[0] == each->name[0] && strcmp(name, each->name) == 0 &&
                    (each->within ? holds(info, (uintptr_t)each->within) : !holds(info, (uintptr_t)each->original)))
                    overwrite(info, (void **)(info->dlpi_addr + relocation->r_offset), each->replacement);
        }
    }
    return 0;
}

void link_redirect(const struct link_redirect *redirects, size_t count) {
    dl_iterate_phdr(redirect_object, &(struct redirects){redirects, count});
}
