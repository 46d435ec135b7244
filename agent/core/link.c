#include "agent/core/link.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent/arch/abi.h"
#include "agent/arch/system.h"

enum { VERSION_HIDDEN = 0x8000 };

#define FOR_EACH_HEADER(part, info, type)                                                                              \
    for (const ElfW(Phdr) * (part) = (info)->dlpi_phdr; (part) < (info)->dlpi_phdr + (info)->dlpi_phnum; (part)++)     \
        if ((part)->p_type == (type))

/* ---- One object ---- */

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

enum { DATA_RELOCATIONS, CALL_RELOCATIONS, RELOCATION_TABLES };

/* What its dynamic section points to. */
struct dynamic {
    uintptr_t bias;
    const ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash, *old_hash;
    const uint16_t *versions;
    const ElfW(Rela) * relocations[RELOCATION_TABLES];
    size_t relocation_bytes[RELOCATION_TABLES];
};

/* glibc adds the bias to the addresses in a writable dynamic section, and musl does not. Ours shows which this is. */
static bool loader_adds_bias(void) {
    extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
    const ElfW(Dyn) *entry = _DYNAMIC;
    while (entry->d_tag != DT_STRTAB)
        entry++;
    return entry->d_un.d_ptr > (uintptr_t)&__ehdr_start;
}

static void note_entry(struct dynamic *dynamic, const ElfW(Dyn) * entry, uintptr_t missing_bias) {
    uintptr_t value = entry->d_un.d_ptr;
    const void *pointer = (const void *)(value + missing_bias);
    switch (entry->d_tag) {
    case DT_SYMTAB:
        dynamic->symbols = pointer;
        break;
    case DT_STRTAB:
        dynamic->strings = pointer;
        break;
    case DT_GNU_HASH:
        dynamic->gnu_hash = pointer;
        break;
    case DT_HASH:
        dynamic->old_hash = pointer;
        break;
    case DT_VERSYM:
        dynamic->versions = pointer;
        break;
    case DT_RELA:
        dynamic->relocations[DATA_RELOCATIONS] = pointer;
        break;
    case DT_RELASZ:
        dynamic->relocation_bytes[DATA_RELOCATIONS] = value;
        break;
    case DT_JMPREL:
        dynamic->relocations[CALL_RELOCATIONS] = pointer;
        break;
    case DT_PLTRELSZ:
        dynamic->relocation_bytes[CALL_RELOCATIONS] = value;
        break;
    }
}

static bool read_dynamic(const struct dl_phdr_info *info, struct dynamic *dynamic) {
    *dynamic = (struct dynamic){.bias = info->dlpi_addr};
    FOR_EACH_HEADER (part, info, PT_DYNAMIC) {
        bool has_bias = part->p_flags & PF_W && loader_adds_bias() && !holds(info, getauxval(AT_SYSINFO_EHDR));
        for (const ElfW(Dyn) *entry = (const void *)(info->dlpi_addr + part->p_vaddr); entry->d_tag; entry++)
            note_entry(dynamic, entry, has_bias ? 0 : info->dlpi_addr);
    }
    return holds(info, (uintptr_t)dynamic->symbols) && holds(info, (uintptr_t)dynamic->strings);
}

/* The address of symbol `index`, if it is the default definition of `name`. */
static void *definition(const struct dynamic *dynamic, uint32_t index, const char *name) {
    const ElfW(Sym) *symbol = &dynamic->symbols[index];
    bool is_old_version = dynamic->versions && dynamic->versions[index] & VERSION_HIDDEN;
    if (symbol->st_shndx == SHN_UNDEF || is_old_version || strcmp(dynamic->strings + symbol->st_name, name) != 0)
        return NULL;
    void *address = (void *)(dynamic->bias + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC)
        return address;
    void *(*choose_for_this_cpu)(unsigned long) = address;
    return choose_for_this_cpu(getauxval(AT_HWCAP));
}

/* The old hash table is used only for its second word, which counts the symbols. */
static void *look_at_every_symbol(const struct dynamic *dynamic, const char *name) {
    uint32_t count = dynamic->old_hash ? dynamic->old_hash[1] : 0;
    void *found = NULL;
    for (uint32_t index = 1; index < count && !found; index++)
        found = definition(dynamic, index, name);
    return found;
}

static uint32_t gnu_hash_of(const char *name) {
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    return hash;
}

/* A bucket holds the index of its first symbol. The low bit of a symbol's hash marks the last of its bucket.
 *
 *   header | Bloom filter | buckets | a hash for each symbol from first_hashed on
 */
static void *look_up_by_hash(const struct dynamic *dynamic, const char *name, uint32_t hash) {
    const struct {
        uint32_t bucket_count, first_hashed, bloom_count, bloom_shift;
        uint64_t bloom[];
    } *table = (const void *)dynamic->gnu_hash;
    if (!table->bucket_count)
        return NULL;
    const uint32_t *buckets = (const uint32_t *)&table->bloom[table->bloom_count];
    const uint32_t *hashes = buckets + table->bucket_count;
    for (uint32_t index = buckets[hash % table->bucket_count]; index && index >= table->first_hashed; index++) {
        uint32_t entry = hashes[index - table->first_hashed];
        void *found = (entry | 1) == (hash | 1) ? definition(dynamic, index, name) : NULL;
        bool is_last = entry & 1;
        if (found || is_last)
            return found;
    }
    return NULL;
}

/* ---- Every object ---- */

#pragma weak _r_debug
typedef __typeof__(dl_iterate_phdr) object_walk;

/* glibc's own. A sanitizer's is not ready when the sanitizer first allocates, which is through our hooks. */
static object_walk *find_object_walk(void) {
    static const char libc[] = "/libc.so.6", name[] = "dl_iterate_phdr";
    for (const struct link_map *map = &_r_debug ? _r_debug.r_map : NULL; map; map = map->l_next) {
        size_t length = strlen(map->l_name);
        if (length < strlen(libc) || strcmp(map->l_name + length - strlen(libc), libc) != 0)
            continue;
        struct dynamic dynamic = {.bias = map->l_addr};
        for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag; entry++)
            note_entry(&dynamic, entry, loader_adds_bias() ? 0 : map->l_addr);
        object_walk *found = dynamic.gnu_hash ? look_up_by_hash(&dynamic, name, gnu_hash_of(name)) : NULL;
        return found ?: dl_iterate_phdr;
    }
    return dl_iterate_phdr;
}

/* The first call comes before there is a second thread. */
static int walk_objects(int (*visit)(struct dl_phdr_info *info, size_t size, void *context), void *context) {
    static object_walk *walk;
    if (!walk)
        walk = find_object_walk();
    return walk(visit, context);
}

/* ---- Finding ---- */

struct search {
    const char *name;
    uint32_t hash;
    uintptr_t after;  /* an address: skip the objects up to the one that holds it, and that one; or 0 */
    uintptr_t within; /* an address: look only in the object that holds it; or 0 */
    void *found;
};

static int search_object(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    if (search->after) {
        if (holds(info, search->after))
            search->after = 0;
        return 0;
    }
    struct dynamic dynamic;
    if ((search->within && !holds(info, search->within)) || !read_dynamic(info, &dynamic))
        return 0;
    search->found = dynamic.gnu_hash ? look_up_by_hash(&dynamic, search->name, search->hash)
                                     : look_at_every_symbol(&dynamic, search->name);
    return search->found != NULL;
}

static void *run_search(struct search search) {
    search.hash = gnu_hash_of(search.name);
    walk_objects(search_object, &search);
    return search.found;
}

void *link_find(const char *name) {
    return run_search((struct search){.name = name});
}

void *link_find_next(const char *name) {
    return run_search((struct search){.name = name, .after = (uintptr_t)link_find_next});
}

void *link_find_in_program(const char *name) {
    return run_search((struct search){.name = name, .within = getauxval(AT_ENTRY)});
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
    return walk_objects(match_object, object);
}

static int take_first_object(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    *(struct link_object *)context = describe(info);
    return 1;
}

bool link_program(struct link_object *program) {
    return walk_objects(take_first_object, program);
}

/* By a function that no other library stands in for. */
bool link_libc(struct link_object *libc) {
    return link_object_at(link_find_next("__libc_current_sigrtmin"), libc);
}

/* ---- Redirecting ---- */

/* The loader makes the whole pages of the RELRO part read-only once it has filled them. */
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

/* Unless an object is named, the one that defines the function keeps its own calls. */
static bool applies(const struct link_redirect *redirect, const struct dl_phdr_info *info, const char *name) {
    if (!redirect->original || name[0] != redirect->name[0] || strcmp(name, redirect->name) != 0)
        return false;
    return redirect->within ? holds(info, (uintptr_t)redirect->within) : !holds(info, (uintptr_t)redirect->original);
}

static void redirect_slot(const struct dl_phdr_info *info, const struct dynamic *dynamic, const ElfW(Rela) * relocation,
                          const struct redirects *redirects) {
    unsigned type = ELF64_R_TYPE(relocation->r_info);
    if (type != RELOCATION_OF_CALL && type != RELOCATION_OF_ADDRESS)
        return;
    const char *name = dynamic->strings + dynamic->symbols[ELF64_R_SYM(relocation->r_info)].st_name;
    for (const struct link_redirect *each = redirects->items; each < redirects->items + redirects->count; each++)
        if (applies(each, info, name))
            overwrite(info, (void **)(info->dlpi_addr + relocation->r_offset), each->replacement);
}

static int redirect_object(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct dynamic dynamic;
    if (!read_dynamic(info, &dynamic))
        return 0;
    for (size_t table = 0; table < RELOCATION_TABLES; table++)
        for (size_t i = 0; i < dynamic.relocation_bytes[table] / sizeof(ElfW(Rela)); i++)
            redirect_slot(info, &dynamic, &dynamic.relocations[table][i], context);
    return 0;
}

void link_redirect(const struct link_redirect *redirects, size_t count) {
    walk_objects(redirect_object, &(struct redirects){redirects, count});
}
