#include "agent/launcher/go/variables.h"

#include <string.h>
#include <sys/param.h>

#include "agent/arch/tracee.h"
#include "contract/protocol.h"

enum { FUNCTIONS_SEARCHED = 8192 }; /* the runtime's are linked first */
enum { SCAN_BYTES = 256 * 1024 };

enum use {
    STARTS_UP,
    READS_GODEBUG,
    SAMPLES,
    ADDS_BUCKET,
    READS_BUCKETS,
    ADDS_GOROUTINE,
    READS_GOROUTINES,
    NAMES_REASON,
    USES
};

/* Which of a row's functions has the reference depends on what the compiler has inlined. */
static const struct {
    const char *name;
    enum use use;
} FUNCTIONS[] = {
    {"runtime.schedinit", STARTS_UP},
    {"runtime.parsedebugvars", READS_GODEBUG},
    {"runtime.profilealloc", SAMPLES},
    {"runtime.nextSample", SAMPLES},
    {"runtime.stkbucket", ADDS_BUCKET},
    {"runtime.mProf_FlushLocked", READS_BUCKETS},
    {"runtime.mProf_Flush", READS_BUCKETS},
    {"runtime.allgadd", ADDS_GOROUTINE},
    {"runtime.forEachGRace", READS_GOROUTINES},
    {"runtime.atomicAllG", READS_GOROUTINES},
    {"runtime.waitReason.String", NAMES_REASON},
};

static bool has(const struct go_references *references, uint64_t address) {
    for (size_t i = 0; i < references->count; i++)
        if (references->addresses[i] == address)
            return true;
    return false;
}

static void add(struct go_references *references, uint64_t address) {
    if (address && references->count < GO_MAX_REFERENCES && !has(references, address))
        references->addresses[references->count++] = address;
}

static void add_those_of(const struct go_program *program, const struct go_function *function,
                         struct go_references *references) {
    for (uint64_t at = function->entry; at < function->end;) {
        const uint8_t *code = go_program_bytes(program, at, TRACEE_LOOKAHEAD);
        struct tracee_instruction instruction = code ? tracee_decode(code, at) : (struct tracee_instruction){0};
        if (!instruction.length)
            return;
        add(references, instruction.operand);
        at += instruction.length;
    }
}

static void find_references(const struct go_program *program, struct go_references by_use[USES]) {
    struct go_function function;
    for (uint64_t i = 0; i < FUNCTIONS_SEARCHED && go_table_nth_function(&program->table, i, &function); i++) {
        const char *name = go_program_name(program, function.name);
        for (size_t row = 0; row < sizeof FUNCTIONS / sizeof *FUNCTIONS; row++)
            if (strcmp(name, FUNCTIONS[row].name) == 0)
                add_those_of(program, &function, &by_use[FUNCTIONS[row].use]);
    }
}

static struct go_references variables_of_both(const struct go_program *program, const struct go_references *one,
                                              const struct go_references *other) {
    struct go_references shared = {0};
    for (const uint64_t *address = one->addresses; address < one->addresses + one->count; address++)
        if (has(other, *address) && *address % sizeof(uint64_t) == 0 && go_program_is_data(program, *address))
            add(&shared, *address);
    return shared;
}

/* Before Go 1.20 the runtime's start does not touch it. */
static uint64_t find_sampling_rate(const struct go_program *program, const struct go_references by_use[USES]) {
    struct go_references shared = variables_of_both(program, &by_use[STARTS_UP], &by_use[SAMPLES]);
    if (!shared.count)
        shared = variables_of_both(program, &by_use[READS_GODEBUG], &by_use[SAMPLES]);
    return shared.count == 1 ? shared.addresses[0] : 0;
}

/* The runtime tests the linker's flag just before it zeroes the rate. With no flag the rate is never written to, so
 * here it must also start with the value that Go gives it. */
static uint64_t find_linkers_flag(const struct go_program *program, const struct go_references *at_start,
                                  uint64_t rate) {
    const void *first_value = go_program_bytes(program, rate, sizeof(uint64_t));
    if (!first_value || memcmp(first_value, &(uint64_t){HEAP_PERIOD_BYTES}, sizeof(uint64_t)) != 0)
        return 0;
    for (size_t i = 1; i < at_start->count; i++)
        if (at_start->addresses[i] == rate && go_program_is_data(program, at_start->addresses[i - 1]))
            return at_start->addresses[i - 1];
    return 0;
}

void go_variables_find(const struct go_program *program, struct go_variables *variables) {
    struct go_references by_use[USES] = {0};
    find_references(program, by_use);
    *variables = (struct go_variables){.sampling_rate = find_sampling_rate(program, by_use),
                                       .near_goroutine_type = by_use[ADDS_GOROUTINE],
                                       .near_wait_reasons = by_use[NAMES_REASON],
                                       .near_version = by_use[STARTS_UP]};
    variables->sampler_is_off = find_linkers_flag(program, &by_use[STARTS_UP], variables->sampling_rate);
    struct go_references shared = variables_of_both(program, &by_use[ADDS_BUCKET], &by_use[READS_BUCKETS]);
    if (shared.count == 1)
        variables->buckets = shared.addresses[0];
    shared = variables_of_both(program, &by_use[ADDS_GOROUTINE], &by_use[READS_GOROUTINES]);
    if (shared.count == 2)
        memcpy(variables->goroutines, shared.addresses, sizeof variables->goroutines);
}

static bool is_the_runtimes(const struct go_program *program, uint64_t address) {
    struct go_function function;
    return go_table_function(&program->table, address, &function, &(uint32_t){0}) &&
           go_name_is_the_runtimes(go_program_name(program, function.name));
}

bool go_variable_is_set_by_app(const struct go_program *program, uint64_t variable) {
    struct go_function last;
    if (!go_table_nth_function(&program->table, program->table.function_count - 1, &last))
        return true;
    for (uint64_t start = program->table.text; start < last.end; start += SCAN_BYTES) {
        size_t size = MIN(last.end - start, SCAN_BYTES);
        const uint8_t *code = go_program_bytes(program, start, size + TRACEE_LOOKAHEAD);
        if (!code)
            return true;
        for (size_t at = 0; at < size; at++)
            if (tracee_may_change(code + at, start + at, variable) && !is_the_runtimes(program, start + at))
                return true;
        go_program_drop_pages(program);
    }
    return false;
}
