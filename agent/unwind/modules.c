#include "agent/unwind/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "agent/unwind/maps.h"
#include "common/binary/elf_headers.h"

enum { MAX_LASTING = 256, MAX_LINK_MAP = 8192, MAX_NODE_BYTES = 2048, MAX_PROGRAM_HEADERS = 64, MAX_BUILD_ID = 64 };
enum { LOADED_PATH_BYTES = 1024 };
enum { PLACES_TO_TRY = 64, YIELDS_FOR_LOCK = 16 };

struct module module_table[MAX_MODULES];

static _Atomic unsigned module_count = 1;
static atomic_flag adding;
static __thread bool is_adding;
static uint64_t last_serial;

/* Where the loader has put an object. Its program headers need not follow its ELF header: patchelf moves them. */
struct placement {
    uintptr_t bias, program_headers;
};

static struct {
    const struct r_debug *loader;
    struct placement program, vdso;
    size_t headers_offset; /* of the pointer to the program headers in a node of the loader's list; 0 if unknown */
    uintptr_t loader_header, entry_point;
    char program_path[LOADED_PATH_BYTES]; /* only if the loader was run, and was told the program's name */
    unsigned count;
    uintptr_t biases[MAX_LASTING];
} at_start;

static void note_program_header(const ElfW(Phdr) * part, struct placement object, bool is_program) {
    uintptr_t address = object.bias + part->p_vaddr;
    if (part->p_type == PT_LOAD && address == getauxval(AT_SYSINFO_EHDR))
        at_start.vdso = object;
    if (part->p_type != PT_DYNAMIC || !is_program)
        return;
    for (const ElfW(Dyn) *entry = (const void *)address; entry->d_tag; entry++)
        if (entry->d_tag == DT_DEBUG)
            at_start.loader = (const void *)entry->d_un.d_ptr;
}

static int note_object(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size, (void)context;
    struct placement object = {info->dlpi_addr, (uintptr_t)info->dlpi_phdr};
    bool is_program = at_start.count == 0;
    if (is_program)
        at_start.program = object;
    for (unsigned i = 0; i < info->dlpi_phnum; i++)
        note_program_header(&info->dlpi_phdr[i], object, is_program);
    at_start.biases[at_start.count++] = object.bias;
    return at_start.count == MAX_LASTING;
}

/* Both libcs keep that pointer in the private part of a node. The program's, which is the first, shows where. */
static size_t find_headers_offset(void) {
    struct prober prober = {0};
    uintptr_t node = at_start.loader ? (uintptr_t)at_start.loader->r_map : 0, word;
    for (size_t offset = sizeof(struct link_map); offset < MAX_NODE_BYTES; offset += sizeof word)
        if (memory_read(&prober, node + offset, &word, sizeof word) && word == at_start.program.program_headers)
            return offset;
    return 0;
}

bool modules_is_entry_point(uintptr_t pc) {
    enum { ENTRY_CODE_BYTES = 64 };
    return pc - at_start.entry_point < ENTRY_CODE_BYTES;
}

/* The build id, or else the size of the file, which is where the section headers are. */
static bool read_fingerprint(struct prober *prober, const struct module *module, uint64_t *fingerprint) {
    bool has_id = module->build_id_length >= sizeof *fingerprint;
    uintptr_t address = has_id ? module->build_id : module->header + offsetof(ElfW(Ehdr), e_shoff);
    return memory_read(prober, address, fingerprint, sizeof *fingerprint);
}

bool module_is_loaded(struct prober *prober, const struct module *module) {
    uint64_t now;
    return read_fingerprint(prober, module, &now) && now == module->fingerprint;
}

static bool read_memory(void *prober, uint64_t address, void *out, size_t size) {
    return memory_read(prober, address, out, size);
}

static void find_build_id(struct prober *prober, struct module *module, struct elf_range notes) {
    struct elf_range id;
    if (elf_note_find(&(struct binary_source){read_memory, prober}, notes, "GNU", NT_GNU_BUILD_ID, &id) &&
        id.size <= MAX_BUILD_ID) {
        module->build_id = id.start;
        module->build_id_length = id.size;
    }
}

static bool is_elf_header(struct prober *prober, const ElfW(Ehdr) * header) {
    return (uintptr_t)header % PROBE_PAGE == 0 && memory_readable(prober, (uintptr_t)header, sizeof *header) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

/* The address of the ELF header, which the first loaded part begins with; or 0. */
static uintptr_t find_header(struct prober *prober, struct placement object) {
    ElfW(Phdr) part;
    for (size_t i = 0; i < MAX_PROGRAM_HEADERS; i++) {
        if (!memory_read(prober, object.program_headers + i * sizeof part, &part, sizeof part))
            break;
        if (part.p_type == PT_LOAD)
            return object.bias + part.p_vaddr - part.p_offset;
    }
    return 0;
}

/* After `ld.so ./app`, the kernel's program is the loader: /proc/self/exe is that, and under musl so is AT_ENTRY. */
static void note_start_through_loader(void) {
    struct prober prober = {0};
    const ElfW(Ehdr) *header = (const void *)find_header(&prober, at_start.program);
    at_start.loader_header = at_start.loader ? at_start.loader->r_ldbase : 0;
    if (!is_elf_header(&prober, header))
        return;
    at_start.entry_point = at_start.program.bias + header->e_entry;
    maps_find_path((uintptr_t)header, at_start.program_path, sizeof at_start.program_path);
}

void modules_start(void) {
    at_start.count = 0;
    at_start.loader_header = getauxval(AT_BASE);
    at_start.entry_point = getauxval(AT_ENTRY);
    dl_iterate_phdr(note_object, NULL);
    at_start.headers_offset = find_headers_offset();
    if (!at_start.loader_header)
        note_start_through_loader();
}

static bool describe(struct prober *prober, struct placement object, struct module *module) {
    module->bias = object.bias;
    module->header = find_header(prober, object);
    const ElfW(Ehdr) *header = (const void *)module->header;
    if (!is_elf_header(prober, header) || header->e_phnum > MAX_PROGRAM_HEADERS)
        return false;
    const ElfW(Phdr) *parts = (const void *)object.program_headers, *end = parts + header->e_phnum;
    if (!memory_readable(prober, (uintptr_t)parts, header->e_phnum * sizeof *parts))
        return false;
    for (const ElfW(Phdr) *part = parts; part < end; part++) {
        uintptr_t low = module->bias + part->p_vaddr, high = low + part->p_filesz;
        if (part->p_type == PT_LOAD && part->p_flags & PF_X) {
            module->low = module->low ? module->low : low;
            module->high = high;
        } else if (part->p_type == PT_GNU_EH_FRAME) {
            module->cfi.header = low;
        } else if (part->p_type == PT_NOTE) {
            find_build_id(prober, module, (struct elf_range){low, part->p_filesz});
        }
    }
    for (const ElfW(Phdr) *part = parts; part < end; part++) {
        uintptr_t low = module->bias + part->p_vaddr;
        bool holds_unwind_data = module->cfi.header - low < part->p_filesz;
        if (part->p_type == PT_LOAD && part->p_flags & PF_R && holds_unwind_data)
            module->cfi = (struct cfi_table){module->cfi.header, low, low + part->p_filesz, NULL};
    }
    return read_fingerprint(prober, module, &module->fingerprint);
}

static bool holds(const struct module *module, uintptr_t pc) {
    return pc >= module->low && pc < module->high;
}

/* A library begins at its bias, so the only one that can hold pc is the nearest below it. The loader may be changing
 * its list, so every node is probed and the walk is bounded. */
static struct placement nearest_library(struct prober *prober, uintptr_t pc, uintptr_t *path) {
    struct placement nearest = {0};
    uintptr_t nearest_node = 0, at = at_start.loader ? (uintptr_t)at_start.loader->r_map : 0;
    struct link_map node;
    for (unsigned i = 0; i < MAX_LINK_MAP && memory_read(prober, at, &node, sizeof node); i++) {
        if (node.l_addr <= pc && node.l_addr > nearest.bias) {
            nearest.bias = node.l_addr;
            nearest_node = at;
            *path = (uintptr_t)node.l_name;
        }
        at = (uintptr_t)node.l_next;
    }
    if (at_start.headers_offset)
        memory_read(prober, nearest_node + at_start.headers_offset, &nearest.program_headers, sizeof(uintptr_t));
    return nearest;
}

static bool is_only_name_of(const char *loaded_path, int folder_fd, const char *path) {
    struct stat loaded = {0}, named = {0};
    return system_call(SYS_newfstatat, folder_fd, path, &named, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(named.st_mode) &&
           named.st_nlink == 1 && system_call(SYS_newfstatat, AT_FDCWD, loaded_path, &loaded, 0) == 0 &&
           loaded.st_dev == named.st_dev && loaded.st_ino == named.st_ino;
}

bool modules_have_file(struct prober *prober, int folder_fd, const char *path, const char *name, size_t length) {
    uintptr_t at = at_start.loader ? (uintptr_t)at_start.loader->r_map : 0;
    struct link_map node;
    for (unsigned i = 0; i < MAX_LINK_MAP && memory_read(prober, at, &node, sizeof node); i++) {
        size_t whole = memory_string_length(prober, (uintptr_t)node.l_name, LOADED_PATH_BYTES);
        size_t same = 0; /* not by memcmp, for the reason that memory_read gives */
        while (whole > length && same < length && node.l_name[whole - length + same] == name[same])
            same++;
        if (same == length && node.l_name[whole - length - 1] == '/' && is_only_name_of(node.l_name, folder_fd, path))
            return true;
        at = (uintptr_t)node.l_next;
    }
    return false;
}

static bool discover(struct prober *prober, uintptr_t pc, struct module *found) {
    bool is_found_by_path = at_start.program_path[0]; /* as a library is */
    *found = is_found_by_path ? (struct module){.path = (uintptr_t)at_start.program_path}
                              : (struct module){.is_program = true};
    if (describe(prober, at_start.program, found) && holds(found, pc))
        return true;
    *found = (struct module){.is_vdso = true};
    if (describe(prober, at_start.vdso, found) && holds(found, pc))
        return true;
    *found = (struct module){0};
    return describe(prober, nearest_library(prober, pc, &found->path), found) && holds(found, pc);
}

static unsigned find_known(struct prober *prober, uintptr_t pc) {
    for (unsigned place = 1, count = module_count; place < count; place++) {
        const struct module *module = &module_table[place];
        if (module->serial && holds(module, pc) && module_is_loaded(prober, module))
            return place;
    }
    return 0;
}

/* Once the table is full, the place of a module that has been unloaded. 0 if none is found. */
static unsigned free_place(struct prober *prober) {
    static unsigned hand;
    if (module_count < MAX_MODULES)
        return module_count++;
    for (unsigned tries = 0; tries < PLACES_TO_TRY; tries++) {
        hand = hand % (MAX_MODULES - 1) + 1;
        if (!module_is_loaded(prober, &module_table[hand]))
            return hand;
    }
    return 0;
}

static unsigned add(struct prober *prober, struct module *found) {
    for (unsigned i = 0; i < at_start.count; i++)
        found->lasting |= at_start.biases[i] == found->bias;
    bool is_library = !holds(found, at_start.entry_point);
    found->is_self = is_library && holds(found, (uintptr_t)modules_start);
    bool is_libc = is_library && holds(found, (uintptr_t)__errno_location);
    bool is_loader = at_start.loader_header && found->header == at_start.loader_header;
    found->starts_threads = is_libc || is_loader || found->is_self;
    unsigned place = free_place(prober);
    if (place) {
        module_table[place].serial = 0;
        memcpy(&module_table[place], found, sizeof *found);
        /* Spread over all bits, as the cache of rules takes it into a checksum. */
        module_table[place].serial = ++last_serial * GOLDEN_MULTIPLIER;
    }
    return place;
}

/* The holder may be the very code that this signal interrupted, so the wait is short. */
static bool try_to_lock(void) {
    for (unsigned yields = 0; atomic_flag_test_and_set(&adding); yields++) {
        if (yields == YIELDS_FOR_LOCK)
            return false;
        system_call(SYS_sched_yield);
    }
    return true;
}

static void unlock(void) {
    is_adding = false;
    atomic_flag_clear(&adding);
}

void modules_abandon(void) {
    if (is_adding)
        unlock();
}

unsigned modules_find(struct prober *prober, uintptr_t pc, bool *sure) {
    struct module found;
    unsigned place = find_known(prober, pc);
    *sure = true;
    if (place || !discover(prober, pc, &found))
        return place;
    if (!is_adding && try_to_lock()) {
        is_adding = true;
        place = find_known(prober, pc); /* another thread may have added it meanwhile */
        if (!place)
            place = add(prober, &found);
        unlock();
    }
    *sure = place != 0;
    return place;
}

void modules_unpublish(bool after_fork) {
    for (unsigned place = 1; place < module_count; place++)
        module_table[place].published = 0;
    if (after_fork)
        atomic_flag_clear(&adding);
}
