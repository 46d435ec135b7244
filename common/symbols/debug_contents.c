#include "common/symbols/debug_contents.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static bool is_linked(const struct elf_file *file) {
    Elf64_Ehdr header;
    return elf_file_read(file, 0, &header, sizeof header) && (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

bool debug_contents_read(int fd, struct debug_contents *out, struct error *err) {
    AUTO(elf_file_close) struct elf_file file = ELF_FILE_NONE;
    if (!elf_file_open(&file, fcntl(fd, F_DUPFD_CLOEXEC, 0), err)) {
        err->code = err->code == ENOEXEC ? EINVAL : err->code;
        return false;
    }
    if (file.damaged)
        return error_set(err, EINVAL, "it is cut short or damaged");
    if (!is_linked(&file))
        return error_set(err, EINVAL, "it is not a program, a shared library or the debug file of one");
    if (!file.build_id[0])
        return error_set(err, EINVAL, "it has no build id, so no profile can refer to it; link with -Wl,--build-id");
    out->has_lines = file.parts[ELF_DEBUG_INFO].size;
    if (!out->has_lines && !file.parts[ELF_SYMTAB].size)
        return error_set(err, EINVAL,
                         "it is stripped; give the file as it was before `strip`, or what `objcopy --only-keep-debug` "
                         "makes of that");
    out->inflated_bytes = file.dwarf_inflated;
    memcpy(out->build_id, file.build_id, sizeof out->build_id);
    return true;
}
