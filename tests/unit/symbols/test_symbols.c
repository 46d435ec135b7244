#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "common/buffer.h"
#include "common/symbols/confined.h"
#include "common/symbols/demangle.h"
#include "common/symbols/symbol_file.h"
#include "common/symbols/symbols.h"
#include "tests/unit/check.h"
#include "tests/unit/symbols/made_elf.h"

enum { BUDGET = 8 << 20 };
#define SYMBOLS(...) ((const struct made_symbol[]){__VA_ARGS__, {0}})

static int make_file(const struct made_symbol *symbols) {
    static struct made_elf elf;
    made_elf_fill(&elf, symbols);
    return file_holding(&elf, sizeof elf);
}

static void keep_name(void *context, size_t index UNUSED, const struct symbol_frame *frames, size_t count,
                      uint64_t start UNUSED) {
    snprintf(context, DEMANGLED_MAX_BYTES, "%s", count ? frames[count - 1].name : "(none)");
}

static const char *name_at(struct symbol_file *file, uint64_t address) {
    static char name[DEMANGLED_MAX_BYTES];
    symbol_file_look_up(file, &address, 1, keep_name, name);
    return name;
}

TEST(an_address_gets_the_symbol_that_covers_it) {
    const struct {
        const char *claim;
        const struct made_symbol *symbols;
        uint64_t address;
        const char *name;
    } cases[] = {
        {"first byte", SYMBOLS({"f", 100, 10}), 100, "f"},
        {"last byte", SYMBOLS({"f", 100, 10}), 109, "f"},
        {"just past", SYMBOLS({"f", 100, 10}), 110, "(none)"},
        {"just before", SYMBOLS({"f", 100, 10}), 99, "(none)"},
        {"no size", SYMBOLS({"f", 100, 0}), 101, "(none)"},
        {"nested", SYMBOLS({"inner", 104, 2}, {"outer", 100, 10}), 105, "inner"},
        {"after a nested one", SYMBOLS({"outer", 100, 10}, {"inner", 104, 2}), 107, "outer"},
        {"aliases", SYMBOLS({"__free", 100, 9}, {"free@@V2", 100, 9}, {"cfree", 100, 9}), 100, "free"},
        {"size wraps round", SYMBOLS({"f", UINT64_MAX - 4, 100}), 10, "(none)"},
        {"bad UTF-8", SYMBOLS({"a\xff", 100, 10}), 100, "a?"},
        {"empty name", SYMBOLS({"", 100, 10}), 100, "(none)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        struct symbols *symbols = symbols_new(BUDGET);
        int fd = make_file(cases[i].symbols);
        struct symbol_file *file = symbols_open(symbols, fd, -1, "/app", &err);
        close(fd);
        if (strcmp(name_at(file, cases[i].address), cases[i].name) != 0)
            fail_msg("%s: got %s", cases[i].claim, name_at(file, cases[i].address));
        assert_null(symbol_file_problem(file));
        symbols_free(symbols);
    }
}

static void count_in_order(void *context, size_t index, const struct symbol_frame *frames UNUSED, size_t count,
                           uint64_t start) {
    assert_int_equal(index, (*(size_t *)context)++);
    assert_int_equal(count, index >= 10000);
    assert_int_equal(start, count ? 10000 : index);
}

TEST(more_addresses_than_one_batch_are_each_answered_once) {
    static uint64_t addresses[20000];
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        addresses[i] = i;
    struct error err;
    struct symbols *symbols = symbols_new(BUDGET);
    int fd = make_file(SYMBOLS({"f", 10000, 10000}));
    size_t seen = 0;
    symbol_file_look_up(symbols_open(symbols, fd, -1, "/app", &err), addresses, 20000, count_in_order, &seen);
    assert_int_equal(seen, 20000);
    close(fd);
    symbols_free(symbols);
}

TEST(a_file_is_shared_until_it_is_rewritten_and_then_gives_no_names) {
    for (int truncated = 0; truncated < 2; truncated++) {
        struct error err;
        struct symbols *symbols = symbols_new(BUDGET);
        int fd = make_file(SYMBOLS({"old", 100, 10}));
        assert_int_equal(futimens(fd, (struct timespec[2]){{1, 0}, {1, 0}}), 0);
        struct symbol_file *file = symbols_open(symbols, fd, -1, "/app", &err);
        assert_ptr_equal(symbols_open(symbols, fd, -1, "/other", &err), file);
        symbol_file_close(file);
        assert_string_equal(name_at(file, 100), "old");

        static struct made_elf elf;
        made_elf_fill(&elf, SYMBOLS({"new", 100, 10}));
        assert_int_equal(pwrite(fd, &elf, sizeof elf, 0), sizeof elf);
        assert_int_equal(ftruncate(fd, truncated ? 300 : sizeof elf), 0);
        assert_string_equal(name_at(file, 100), "(none)");
        assert_non_null(strstr(symbol_file_problem(file), "/app: the file was rewritten"));

        file = symbols_open(symbols, fd, -1, "/app", &err);
        assert_string_equal(name_at(file, 100), truncated ? "(none)" : "new");
        assert_true(!truncated || strstr(symbol_file_problem(file), "cut short"));
        close(fd);
        symbols_free(symbols);
    }
}

TEST(after_slow_files_another_gets_little_time_and_ordinary_ones_keep_their_names) {
    static struct made_elf elf;
    made_elf_fill(&elf, SYMBOLS({"f", 100, 10}));
    elf.sections[1].sh_size = 500 << 20;
    int slow_fd = file_holding(&elf, sizeof elf), ordinary_fd = make_file(SYMBOLS({"g", 100, 10}));
    assert_int_equal(ftruncate(slow_fd, 501 << 20), 0);
    struct error err;
    struct symbols *symbols = symbols_new(BUDGET);
    symbols->cpu_debt = 60 * SECOND, symbols->debt_at = clock_steady();
    struct symbol_file *slow = symbols_open(symbols, slow_fd, -1, "/slow", &err);
    assert_string_equal(name_at(slow, 100), "(none)");
    assert_non_null(strstr(symbol_file_problem(slow), "used up the time"));
    assert_string_equal(name_at(symbols_open(symbols, ordinary_fd, -1, "/ordinary", &err), 100), "g");
    close(slow_fd);
    close(ordinary_fd);
    symbols_free(symbols);
}

TEST(what_is_no_elf_file_is_refused_with_its_cause) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const struct {
        int fd;
        const char *cause;
    } cases[] = {{ends[0], "not a regular file"},
                 {open("/dev/zero", O_RDONLY), "not a regular file"},
                 {file_holding("", 0), "not an ELF file"},
                 {file_holding((char[64]){"\177ELF\1\1"}, 64), "64-bit"},
                 {-1, "Bad file descriptor"}};
    struct symbols *symbols = symbols_new(BUDGET);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err = {0};
        if (symbols_open(symbols, cases[i].fd, -1, "/app", &err) || !strstr(err.text, cases[i].cause))
            fail_msg("%s: got %s", cases[i].cause, err.text);
    }
    symbols_free(symbols);
}

static const char *name_shown_for(const char *system_name) {
    struct symbols *symbols = symbols_new(BUDGET);
    int fd = make_file(SYMBOLS({system_name, 100, 10}));
    struct symbol_file *file = symbols_open(symbols, fd, -1, "/app", &(struct error){0});
    const char *name = name_at(file, 100);
    assert_null(symbol_file_problem(file));
    close(fd);
    symbols_free(symbols);
    return name;
}

TEST(names_read_as_their_authors_wrote_them) {
    static const char *const cases[][2] = {
        {"main", "main"},
        {"parse.isra.0.cold", "parse"},
        {"parse.llvm.1234", "parse"},
        {"caml.partition", "caml.partition"},
        {"_ZN4shop6BasketIlE5totalEv", "shop::Basket<long>::total"},
        {"_ZN4shop4sortEPi.constprop.0", "shop::sort"},
        {"_ZN4core3ptr13drop_in_place17h1f2e3d4c5b6a7980E", "core::ptr::drop_in_place"},
        {"_ZN4shop15Basket$LT$T$GT$5total17h1f2e3d4c5b6a7980E.llvm.42", "shop::Basket<T>::total"},
        {"_RNvNtCs1234_4shop6basket5total", "shop::basket::total"},
        {"_RNvC0_5total", "::total"}, /* libiberty prints the empty name from a null pointer */
        {"_RCs112_0E4a0EB", "_RCs112_0E4a0EB"},
        {"_Znonsense", "_Znonsense"},
        {"_Run", "_Run"},
        {"_", "_"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(name_shown_for(cases[i][0]), cases[i][1]);
}

/* Each template argument is a pair of the one before. */
static void append_doubling_types(struct buffer *name, int first) {
    static const char DIGITS[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    for (int i = first; i < 71; i++) {
        char id[3] = {DIGITS[i < 36 ? i : i / 36], i < 36 ? '\0' : DIGITS[i % 36], '\0'};
        buffer_printf(name, "S0_IS%s_S%s_E", id, id);
    }
}

TEST(a_name_that_expands_without_end_is_cut) {
    struct buffer mangled = {0};
    buffer_append_text(&mangled, "_Z1fI1PIiiE");
    append_doubling_types(&mangled, 1);
    buffer_append_text(&mangled, "Evv");
    const char *name = name_shown_for(mangled.data);
    assert_memory_equal(name, "f<P<int, int>, P<P<int", 22);
    assert_string_equal(name + DEMANGLED_MAX_BYTES - 4, "...");
    buffer_release(&mangled);
}

TEST(a_name_that_keeps_the_demangler_busy_stays_mangled) {
    struct buffer pack = {0};
    buffer_append_text(&pack, "_Z1fIDp1PIS0_IiiE"); /* searched for a parameter pack before any of it is printed */
    append_doubling_types(&pack, 1);
    buffer_append_text(&pack, "EEvv");
    const char *const names[] = {pack.data, "_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct error err;
        struct symbols *symbols = symbols_new(BUDGET);
        int fd = make_file(SYMBOLS({names[i], 100, 10}));
        struct symbol_file *file = symbols_open(symbols, fd, -1, "/app", &err);
        assert_string_equal(name_at(file, 100), names[i]);
        assert_non_null(strstr(symbol_file_problem(file) ?: "", "too long to demangle"));
        close(fd);
        symbols_free(symbols);
    }
    buffer_release(&pack);
}

TEST(the_most_deeply_nested_name_does_not_overflow_the_stack) {
    char mangled[4096] = "_Z1fI";
    memset(mangled + 5, 'P', sizeof mangled - 10);
    memcpy(mangled + sizeof mangled - 5, "iEvv", 5);
    assert_int_equal(strlen(name_shown_for(mangled)), DEMANGLED_MAX_BYTES - 1);
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED, struct FTW *at UNUSED) {
    return remove(path);
}

TEST(no_path_leads_out_of_the_root) {
    char top[] = "/tmp/podprof-beneath-XXXXXX";
    int outside = open(mkdtemp(top), O_PATH);
    assert_int_equal(mkdirat(outside, "root", 0700) | mkdirat(outside, "root/lib", 0700), 0);
    int root = openat(outside, "root", O_PATH);
    close(openat(outside, "secret", O_CREAT | O_WRONLY, 0600));
    close(openat(root, "lib/file", O_CREAT | O_WRONLY, 0600));
    assert_int_equal(symlinkat("/lib", root, "absolute") | symlinkat("../lib/file", root, "lib/relative") |
                         symlinkat("../secret", root, "up") | symlinkat(top, root, "out") |
                         symlinkat("loop", root, "loop") | mkfifoat(root, "fifo", 0600),
                     0);
    static const struct {
        const char *path;
        int code;
    } cases[] = {
        {"/lib/file", 0},      {"lib//./file", 0}, {"/absolute/relative", 0}, {"/../../lib/file", 0},
        {"../secret", ENOENT}, {"/up", ENOENT},    {"/out/secret", ENOENT},   {"/absolute/../../secret", ENOENT},
        {"/loop", ELOOP},      {"/fifo", EINVAL},  {"/lib", EINVAL},          {"", EINVAL},
        {"/fifo/x", ENOTDIR}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err = {0};
        int fd = open_beneath(root, cases[i].path, &err);
        if ((fd < 0) != (cases[i].code != 0) || err.code != cases[i].code)
            fail_msg("%s: got %d (%s)", cases[i].path, err.code, err.text);
        release_fd(&fd);
    }
    assert_int_equal(nftw(top, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static void answer(void *context UNUSED, FILE *out) {
    fputs(open("/dev/null", O_RDONLY) < 0 ? "no files" : "opened", out);
}

static void crash(void *context UNUSED, FILE *out UNUSED) {
    *(volatile char *)mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void loop(void *context UNUSED, FILE *out UNUSED) {
    for (volatile int forever = 1; forever;) {
    }
}

static void hoard(void *context UNUSED, FILE *out UNUSED) {
    if (mmap(NULL, BUDGET + (1 << 20), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        _exit(CONFINED_OUT_OF_MEMORY);
}

static void receive_text(void *context, FILE *in) {
    ((char *)context)[fread(context, 1, 15, in)] = '\0';
}

TEST(confined_work_that_goes_wrong_costs_only_its_answer) {
    static const struct {
        void (*work)(void *, FILE *);
        int code;
    } cases[] = {{answer, 0}, {crash, EBADMSG}, {loop, ETIMEDOUT}, {hoard, ENOMEM}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[16];
        struct error err = {0};
        struct confined_job job = {
            .work = cases[i].work, .receive = receive_text, .context = text, .memory = BUDGET, .patience = 60 * SECOND};
        assert_int_equal(confined_run(&job, &err), cases[i].code == 0);
        assert_int_equal(err.code, cases[i].code);
        assert_string_equal(text, cases[i].code ? "" : "no files");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_gets_the_symbol_that_covers_it),
        cmocka_unit_test(more_addresses_than_one_batch_are_each_answered_once),
        cmocka_unit_test(a_file_is_shared_until_it_is_rewritten_and_then_gives_no_names),
        cmocka_unit_test(after_slow_files_another_gets_little_time_and_ordinary_ones_keep_their_names),
        cmocka_unit_test(what_is_no_elf_file_is_refused_with_its_cause),
        cmocka_unit_test(names_read_as_their_authors_wrote_them),
        cmocka_unit_test(a_name_that_expands_without_end_is_cut),
        cmocka_unit_test(a_name_that_keeps_the_demangler_busy_stays_mangled),
        cmocka_unit_test(the_most_deeply_nested_name_does_not_overflow_the_stack),
        cmocka_unit_test(no_path_leads_out_of_the_root),
        cmocka_unit_test(confined_work_that_goes_wrong_costs_only_its_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
