/* What naming does about work that never ends. */
#include <errno.h>
#include <sanitizer/lsan_interface.h>
#include <signal.h>

#include "common/buffer.h"
#include "common/symbols/confined.h"
#include "common/symbols/symbol_file.h"
#include "common/symbols/symbols.h"
#include "tests/unit/check.h"
#include "tests/unit/symbols/made_elf.h"

enum { BUDGET = 8 << 20, NAME_BYTES = 1024 };

static void keep_name(void *context, size_t index, const struct symbol_frame *frames, size_t count,
                      uint64_t start UNUSED) {
    snprintf(((char(*)[NAME_BYTES])context)[index], NAME_BYTES, "%s", count ? frames[count - 1].name : "(none)");
}

static void append_back_reference(struct buffer *name, size_t offset) {
    static const char DIGITS[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t number = offset - strlen("_R") - 1;
    buffer_printf(name, "B%c%c_", DIGITS[number / 62], DIGITS[number % 62]);
}

/* Each type is a pair of the one before. The first is not ASCII, so libiberty allocates while it prints that. */
static void write_endless_rust_name(struct buffer *name) {
    buffer_append_text(name, "_RINvC1a1b");
    size_t before = name->length;
    buffer_append_text(name, "Cu7caf_dma");
    for (int i = 0; i < 60; i++) {
        size_t here = name->length;
        buffer_append_text(name, "T");
        append_back_reference(name, before);
        append_back_reference(name, before);
        buffer_append_text(name, "E");
        before = here;
    }
    buffer_append_text(name, "E");
}

TEST(a_demangler_that_is_stopped_leaves_nothing_behind) {
    static struct made_elf elf;
    struct buffer mangled = {0};
    write_endless_rust_name(&mangled);
    made_elf_fill(&elf, (struct made_symbol[]){{"_ZN4shop4sortEPi", 50, 10}, {mangled.data, 100, 10}, {0}});
    int fd = file_holding(&elf, sizeof elf);
    for (int round = 0; round < 10; round++) {
        char names[2][NAME_BYTES];
        struct symbols *symbols = symbols_new(BUDGET);
        struct symbol_file *file = symbols_open(symbols, fd, -1, "/app", &(struct error){0});
        symbol_file_look_up(file, (uint64_t[]){50, 100}, 2, keep_name, names);
        assert_string_equal(names[0], "shop::sort");
        assert_string_equal(names[1], mangled.data);
        assert_non_null(strstr(symbol_file_problem(file) ?: "", "too long to demangle"));
        symbols_free(symbols);
    }
    close(fd);
    buffer_release(&mangled);
    assert_int_equal(__lsan_do_recoverable_leak_check(), 0);
}

TEST(the_names_after_one_that_had_to_be_cut_are_demangled_too) {
    static struct made_elf elf;
    struct buffer endless = {0};
    buffer_append_text(&endless, "_Z1fI1PIiiE");
    for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *id; id++)
        buffer_printf(&endless, "S0_IS%c_S%c_E", *id, *id);
    buffer_append_text(&endless, "Evv");
    made_elf_fill(&elf, (struct made_symbol[]){{endless.data, 50, 10}, {"main", 70, 10}, {"_Z1gv", 100, 10}, {0}});
    int fd = file_holding(&elf, sizeof elf);
    char names[3][NAME_BYTES];
    struct symbols *symbols = symbols_new(BUDGET);
    struct symbol_file *file = symbols_open(symbols, fd, -1, "/app", &(struct error){0});
    symbol_file_look_up(file, (uint64_t[]){50, 70, 100}, 3, keep_name, names);
    assert_string_equal(names[0] + NAME_BYTES - 4, "...");
    assert_string_equal(names[1], "main");
    assert_string_equal(names[2], "g");
    symbols_free(symbols);
    close(fd);
    buffer_release(&endless);
}

static void block(void *context UNUSED, FILE *out UNUSED) {
    pause();
}

static void freeze(void *context UNUSED, FILE *out UNUSED) {
    raise(SIGSTOP);
}

static void trickle(void *context UNUSED, FILE *out) {
    while (fputc('.', out) != EOF && fflush(out) == 0)
        usleep(20 * 1000);
}

static void hang_up_and_block(void *context UNUSED, FILE *out) {
    fclose(out);
    pause();
}

static void read_to_end(void *context UNUSED, FILE *in) {
    while (fgetc(in) != EOF)
        continue;
}

TEST(a_child_that_stalls_holds_its_caller_only_as_long_as_that_allows) {
    void (*const stalls[])(void *, FILE *) = {block, freeze, trickle, hang_up_and_block};
    for (size_t i = 0; i < COUNT_OF(stalls); i++) {
        struct error err = {0};
        struct confined_job job = {
            .work = stalls[i], .receive = read_to_end, .memory = BUDGET, .patience = 100 * MILLISECOND};
        int64_t started = clock_steady();
        assert_false(confined_run(&job, &err));
        assert_in_range(clock_steady() - started, 100 * MILLISECOND, 3 * SECOND);
        assert_int_equal(err.code, EBUSY);
        assert_true(job.patience <= 0);
    }
}

static void count_lines(void *context, size_t index UNUSED, const struct symbol_frame *frames, size_t count,
                        uint64_t start UNUSED) {
    assert_true(count > 0);
    *(int *)context = frames[0].line > 0;
}

TEST(once_stalls_have_used_up_the_patience_lines_wait_for_a_later_profile) {
    extern const char __executable_start[]; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
    uint64_t address = (uintptr_t)read_to_end - (uintptr_t)__executable_start;
    FILE *program = fopen("/proc/self/exe", "re");
    struct symbols *symbols = symbols_new(64 << 20);
    struct symbol_file *file = symbols_open(symbols, fileno(program), -1, "/app", &(struct error){0});
    int has_line = -1;
    symbols->stall_debt = 60 * SECOND, symbols->debt_at = clock_steady();
    symbol_file_look_up(file, &address, 1, count_lines, &has_line);
    assert_int_equal(has_line, 0);
    assert_non_null(strstr(symbol_file_problem(file) ?: "", "podprof.dev/sidecar-cpu"));
    symbols->debt_at -= 600 * SECOND;
    symbol_file_look_up(file, &address, 1, count_lines, &has_line);
    assert_int_equal(has_line, 1);
    symbols_free(symbols);
    fclose(program);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_demangler_that_is_stopped_leaves_nothing_behind),
        cmocka_unit_test(the_names_after_one_that_had_to_be_cut_are_demangled_too),
        cmocka_unit_test(a_child_that_stalls_holds_its_caller_only_as_long_as_that_allows),
        cmocka_unit_test(once_stalls_have_used_up_the_patience_lines_wait_for_a_later_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
