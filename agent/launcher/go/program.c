#include "agent/launcher/go/program.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/binary/go_binary.h"

static bool read_mapped(void *file, uint64_t offset, void *out, size_t size) {
    const struct go_program *program = file;
    if (offset > program->size || size > program->size - offset)
        return false;
    memcpy(out, program->bytes + offset, size);
    return true;
}

int go_program_open(struct go_program *program, const char *path) {
    *program = (struct go_program){0};
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno;
    struct stat status;
    bool regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    void *bytes = regular ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    close(fd);
    if (bytes == MAP_FAILED)
        return ENOEXEC;
    *program = (struct go_program){.bytes = bytes, .size = (size_t)status.st_size};
    struct binary_source file = {read_mapped, program};
    if (go_binary_is_file(&file) && elf_segments_read(&file, &program->segments) &&
        go_table_find(&program->table, file))
        return 0;
    go_program_close(program);
    return ENOEXEC;
}

void go_program_close(struct go_program *program) {
    if (program->bytes)
        munmap((void *)program->bytes, program->size);
    *program = (struct go_program){0};
}

bool go_program_is_at(const char *path) {
    struct go_program program;
    bool has_table = go_program_open(&program, path) == 0;
    go_program_close(&program);
    return has_table;
}

const char *go_program_name(const struct go_program *program, uint64_t name) {
    enum { LONGEST = 64 * 1024 };
    bool ends = name < program->size && memchr(program->bytes + name, '\0', MIN(program->size - name, LONGEST));
    return ends ? program->bytes + name : "";
}

bool go_name_is_the_runtimes(const char *name) {
    return strncmp(name, "runtime.", strlen("runtime.")) == 0 ||
           strncmp(name, "internal/runtime/", strlen("internal/runtime/")) == 0;
}

static const Elf64_Phdr *segment_at(const struct go_program *program, uint64_t address) {
    const struct elf_segments *segments = &program->segments;
    for (const Elf64_Phdr *segment = segments->all; segment < segments->all + segments->count; segment++)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

const void *go_program_bytes(const struct go_program *program, uint64_t address, size_t size) {
    const Elf64_Phdr *segment = segment_at(program, address);
    if (!segment || address - segment->p_vaddr >= segment->p_filesz)
        return NULL;
    uint64_t offset = segment->p_offset + address - segment->p_vaddr;
    return offset < program->size && size <= program->size - offset ? program->bytes + offset : NULL;
}

bool go_program_is_data(const struct go_program *program, uint64_t address) {
    const Elf64_Phdr *segment = segment_at(program, address);
    return segment && elf_segment_is_data(segment);
}

void go_program_drop_pages(const struct go_program *program) {
    madvise((void *)program->bytes, program->size, MADV_DONTNEED);
}
