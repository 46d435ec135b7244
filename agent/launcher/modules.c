/* The app's code, as /proc/PID/maps lists it. app.h has the interface. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/core/writer.h"
#include "agent/launcher/app.h"
#include "common/binary/elf_headers.h"

#define REFRESH_PAUSE_NS INT64_C(1000000000)

const struct app_module *app_module_at(const struct app *app, uint64_t address) {
    for (const struct app_module *module = app->modules; module < app->modules + app->module_count; module++)
        if (address >= module->start && address < module->end)
            return module;
    return NULL;
}

void app_forget_modules(struct app *app) {
    app->module_count = 0;
    app->modules_read_at = 0;
    app->generation++;
}

struct mapping {
    uint64_t start, end, offset;
    bool executable;
};

/* The mappings that one file has, one after another. */
struct mapped_file {
    const struct app *app;
    char path[PATH_MAX];
    size_t count;
    struct mapping mappings[ELF_MAX_PROGRAM_HEADERS];
};

/* patchelf moves the program headers to a part whose address is not its offset. */
static bool read_mapped_file(void *context, uint64_t offset, void *out, size_t size) {
    const struct mapped_file *file = context;
    for (const struct mapping *part = file->mappings; part < file->mappings + file->count; part++)
        if (offset - part->offset < part->end - part->start)
            return app_read(file->app, part->start + offset - part->offset, out, size);
    return false;
}

/* The headers are read where the loader mapped them, so a file that has since been deleted is no obstacle. */
static bool find_bias(struct mapped_file *file, uint64_t *bias) {
    struct elf_segments segments;
    if (!elf_segments_read(&(struct binary_source){read_mapped_file, file}, &segments))
        return false;
    for (const Elf64_Phdr *segment = segments.all; segment < segments.all + segments.count; segment++) {
        if (segment->p_type == PT_LOAD) {
            *bias = file->mappings[0].start - (segment->p_vaddr - segment->p_offset);
            return true;
        }
    }
    return false;
}

/* "START-END r-xp OFFSET DEVICE INODE   PATH". Returns the path, or NULL. */
static const char *parse_mapping(char *line, struct mapping *mapping) {
    mapping->start = strtoull(line, &line, 16);
    mapping->end = strtoull(line + (*line == '-'), &line, 16);
    if (strlen(line) < sizeof " r-xp")
        return NULL;
    mapping->executable = line[3] == 'x';
    mapping->offset = strtoull(line + strlen(" r-xp"), NULL, 16);
    *strchrnul(line, '\n') = '\0';
    return strpbrk(line, "/[");
}

/* Those that a new mapping overlaps have been unloaded. */
static void drop_overlapped(struct app *app, const struct mapping *mapping) {
    size_t kept = 0;
    for (size_t i = 0; i < app->module_count; i++)
        if (app->modules[i].end <= mapping->start || app->modules[i].start >= mapping->end)
            app->modules[kept++] = app->modules[i];
    app->generation += kept != app->module_count;
    app->module_count = kept;
}

static uint32_t flags_of(const struct app_module *module, const char *path) {
    if (module->is_program)
        return MODULE_IS_PROGRAM;
    return strcmp(path, "[vdso]") == 0 ? MODULE_IS_VDSO : 0;
}

static void add_module(struct app *app, struct mapped_file *file, const struct mapping *mapping,
                       const char *program_path) {
    const char *path = file->path;
    struct app_module module = {.start = mapping->start,
                                .end = mapping->end,
                                .header = file->mappings[0].start,
                                .is_program = strcmp(path, program_path) == 0};
    const struct app_module *there = app_module_at(app, module.start);
    bool is_known = there && there->start == module.start && there->end == module.end;
    if (is_known || !find_bias(file, &module.bias))
        return;
    drop_overlapped(app, mapping);
    if (app->module_count == APP_MAX_MODULES)
        return;
    module.name = segment_add_name(app->segment, path, strlen(path), "", 0, flags_of(&module, path));
    if (module.name)
        app->modules[app->module_count++] = module;
}

static void add_file(struct app *app, struct mapped_file *file, const char *program_path) {
    for (size_t i = 0; i < file->count; i++)
        if (file->mappings[i].executable)
            add_module(app, file, &file->mappings[i], program_path);
    file->count = 0;
}

void app_refresh_modules(struct app *app) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (app->module_count && now - app->modules_read_at < REFRESH_PAUSE_NS)
        return;
    app->modules_read_at = now;
    char program_path[PATH_MAX] = "", line[PATH_MAX + 128];
    if (readlink(proc_path(app->pid, "/exe").text, program_path, sizeof program_path - 1) < 0)
        return;
    FILE *maps = fopen(proc_path(app->pid, "/maps").text, "r");
    if (!maps)
        return;
    struct mapped_file file = {.app = app};
    for (struct mapping mapping; fgets(line, sizeof line, maps);) {
        const char *file_path = parse_mapping(line, &mapping);
        if (file_path && strcmp(file_path, file.path) != 0) {
            add_file(app, &file, program_path);
            snprintf(file.path, sizeof file.path, "%s", file_path);
        }
        if (file_path && file.count < ELF_MAX_PROGRAM_HEADERS)
            file.mappings[file.count++] = mapping;
    }
    add_file(app, &file, program_path);
    fclose(maps);
}
