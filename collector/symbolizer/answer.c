#include "collector/symbolizer/answer.h"

#include <string.h>

#include "collector/symbolizer/terms.h"
#include "common/pprof/pprof.h"
#include "common/symbols/collector_terms.h"
#include "common/symbols/search.h"
#include "common/symbols/symbols.h"

/* A sidecar must get back to its samples within a second or so. Nothing waits for this process. */
enum { TIME_FACTOR = 20 };
#define FILE_LABEL "debug file"

struct answer {
    struct pprof names;
    const uint64_t *addresses;
};

static void release_answer(struct answer *answer) {
    pprof_release(&answer->names);
}

static void release_symbols(struct symbols **symbols) {
    symbols_free(*symbols);
}

static void add_address(void *context, size_t index, const struct symbol_frame *frames, size_t count,
                        UNUSED uint64_t function_start) {
    struct answer *answer = context;
    struct pprof *names = &answer->names;
    if (pprof_bytes(names) > SYMBOLIZER_MAX_ANSWER_BYTES)
        return;
    struct pprof_line lines[SYMBOL_MAX_FRAMES];
    for (size_t i = 0; i < count; i++) {
        struct pprof_function function = {pprof_string(names, frames[i].name),
                                          pprof_string(names, frames[i].system_name),
                                          pprof_string(names, frames[i].source), 0};
        lines[i] = (struct pprof_line){pprof_add_function(names, function), frames[i].line};
    }
    uint32_t location = pprof_add_location(names, 0, answer->addresses[index], lines, count);
    pprof_add_sample(names, &location, 1, 0, &(int64_t){1});
}

/* Only the cause: the collector knows the file by another name, and the cure is for a sidecar. */
static void add_problem(struct pprof *names, const char *problem) {
    const char *start = problem + strlen(FILE_LABEL ": ");
    AUTO(release_memory) char *cause = strndup(start, strcspn(start, ";"));
    pprof_add_comment(names, cause);
}

bool answer_write(int fd, const uint64_t *addresses, size_t count, struct buffer *out, struct error *err) {
    AUTO(release_symbols) struct symbols *symbols = symbols_new(SYMBOLS_READER_BUDGET_BYTES);
    if (!symbols)
        return error_no_memory(err);
    symbols_allow_more_time(symbols, TIME_FACTOR);
    struct symbol_file *file = symbols_open(symbols, fd, -1, FILE_LABEL, err);
    if (!file)
        return false;
    AUTO(release_answer) struct answer answer = {.addresses = addresses};
    pprof_add_column(&answer.names, "addresses", "count");
    symbol_file_look_up(file, addresses, count, add_address, &answer);
    if (symbol_file_problem(file))
        add_problem(&answer.names, symbol_file_problem(file));
    return pprof_write(&answer.names, out, err);
}
