/* Go's function table. The input is a list of changes to a small valid program, so it needs no seed. */
#include <assert.h>

#include "common/symbols/symbols.h"
#include "tests/unit/symbols/made_elf.h"

enum { BASE = 0x400000, TEXT = 0x1000, CODE_BYTES = 64 };

struct made_go {
    Elf64_Ehdr elf;
    Elf64_Phdr segments[2];
    char build_info[16];
    uint32_t magic;
    uint8_t sizes[4];
    uint64_t counts[3], offsets[5];
    char names[24], files[8];
    uint32_t units[2];
    uint8_t values[24];
    uint32_t index[4], function[11], value_tables[3], data[4], inlined_call[4];
    uint64_t module[48];
};
#define ADDRESS_OF(field) (BASE + offsetof(struct made_go, field))
#define IN_TABLE(field) (offsetof(struct made_go, field) - offsetof(struct made_go, magic))

/* One function, "outer", whose second half is an inlined call of "inner". */
static const struct made_go PROGRAM = {
    .elf = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
            .e_phoff = sizeof(Elf64_Ehdr),
            .e_phnum = 2},
    .segments = {{.p_type = PT_LOAD, .p_flags = PF_W, .p_vaddr = BASE, .p_filesz = sizeof(struct made_go)},
                 {.p_type = PT_DYNAMIC}},
    .build_info = "\xff Go buildinf:",
    .magic = 0xfffffff1,
    .sizes = {0, 0, 1, 8},
    .counts = {1, 1},
    .offsets = {IN_TABLE(names), IN_TABLE(units), IN_TABLE(files), IN_TABLE(values), IN_TABLE(index)},
    .names = "outer\0inner",
    .files = "a.go",
    .values = {[1] = 2, CODE_BYTES, 0, [4] = 0, CODE_BYTES / 2, 2, CODE_BYTES / 2},
    .index = {0, 16, CODE_BYTES},
    .function = {[4] = 1, 1, 1, 3, [10] = 4U << 24},
    .value_tables = {[2] = 4},
    .inlined_call = {[1] = 6},
    .module = {ADDRESS_OF(magic), ADDRESS_OF(names), [16] = ADDRESS_OF(index), [22] = TEXT,
               TEXT + CODE_BYTES, [37] = ADDRESS_OF(names), ADDRESS_OF(files), [40] = ADDRESS_OF(inlined_call)},
};

static void count_frames(void *context, size_t index UNUSED, const struct symbol_frame *frames, size_t count,
                         uint64_t start UNUSED) {
    for (size_t i = 0; i < count; i++)
        *(size_t *)context += strlen(frames[i].name) + strlen(frames[i].source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct made_go program = PROGRAM;
    for (size_t i = 0; i + 3 <= size; i += 3)
        ((uint8_t *)&program)[(size_t)(data[i] << 8 | data[i + 1]) % sizeof program] = data[i + 2];
    static const uint64_t addresses[] = {0, TEXT, TEXT + CODE_BYTES - 1, TEXT + CODE_BYTES, UINT64_MAX};
    struct error err;
    AUTO(release_fd) int fd = file_holding(&program, sizeof program);
    struct symbols *symbols = symbols_new(8 << 20);
    struct symbol_file *file = symbols_open(symbols, fd, -1, "/app", &err);
    size_t letters = 0;
    if (file)
        symbol_file_look_up(file, addresses, COUNT_OF(addresses), count_frames, &letters);
    assert(size || letters == 3 * strlen("outera.go")); /* the unchanged program is a valid one */
    symbols_free(symbols);
    return 0;
}
