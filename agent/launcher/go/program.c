#include "agent/launcher/go/program.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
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
    if (go_binary_is_file(&file) && go_table_find(&program->table, file))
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

bool go_program_function_is(const struct go_program *program, const struct go_function *function, const char *name) {
    size_t size = strlen(name) + 1;
    return function->name < program->size && size <= program->size - function->name &&
           memcmp(program->bytes + function->name, name, size) == 0;
}
