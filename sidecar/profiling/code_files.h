/* code_files.h: opens the ELF files that one process's frames point into, each once. */
#pragma once

#include <limits.h>

#include "common/symbols/symbols.h"
#include "common/table.h"
#include "sidecar/profiling/kept_libraries.h"
#include "sidecar/profiling/problems.h"

/* An ELF file that a process has loaded. A window keeps it after the process has gone. */
struct code_file {
    unsigned holders;
    struct symbol_file *symbols; /* NULL if it cannot be read */
    bool is_program;
    char build_id[129], path[];
};
void code_file_drop(struct code_file *file);
/* What a profile calls it: its path or, for a temporary copy under another name, its SONAME, which goes in `room`. */
const char *code_file_name(const struct code_file *file, char room[NAME_MAX + 1]);

/* All but `by_place` are borrowed from the process. */
struct code_files {
    int segment_fd, root_fd, program_fd;
    const char *command;
    struct symbols *symbols;
    const struct kept_libraries *kept; /* or NULL */
    struct problems *problems;
    struct table by_place; /* of the module's name -> struct code_file * */
};

/* The module that is named at `place`, or NULL. Borrowed until the next call. */
struct code_file *code_files_at(struct code_files *files, uint32_t place);
/* Looks among the kept libraries for those that could not be opened. */
void code_files_mend(struct code_files *files);
/* Lets go of the modules that are read from that file. */
void code_files_forget(struct code_files *files, const struct symbol_file *symbols);
void code_files_release(struct code_files *files);
