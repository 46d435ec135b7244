/* Also built for arm64 and run under qemu-user, so it needs nothing but libc. */
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent/unwind/unwind.h"

#define FRAME __attribute__((noinline, no_sanitize("address"))) static
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static struct native_stack stack;
static struct stack_bounds bounds;
static const char *claim;
static int failures;

static void expect(bool holds, const char *what) {
    if (!holds)
        failures += printf("FAILED: %s: %s\n", claim, what) > 0;
}

/* The reference is libgcc's unwinder. A sanitizer may add a frame to it, so the two are lined up at the root. */
__attribute__((noinline)) static void compare_with_libgcc(void) {
    void *expected[STACK_MAX_DEPTH];
    int count = backtrace(expected, STACK_MAX_DEPTH);
    for (int pass = 0; pass < 2; pass++) { /* the second comes from the caches */
        unwind(REGISTERS_OF_CALLER(), &bounds, &stack);
        expect(stack.complete, "reaches the root");
        expect(count - (int)stack.depth == 1 || count - (int)stack.depth == 2, "has every frame");
        for (int up = 1; up <= (int)stack.depth && up <= count; up++)
            expect((uintptr_t)expected[count - up] - stack.frames[stack.depth - up].pc <= 1, "has the same frames");
    }
}

FRAME void large_frame(void) {
    volatile char room[70000];
    room[0] = 0;
    compare_with_libgcc();
    (void)room[0];
}

FRAME void growing_frame(void) {
    volatile size_t size = 1000;
    volatile char *room = __builtin_alloca(size);
    _Alignas(256) volatile char aligned[10];
    room[0] = aligned[0] = 0;
    large_frame();
    (void)(room[0] + aligned[0]);
}

static int from_libc(const void *left, const void *right) {
    growing_frame();
    return left != right;
}

FRAME void through_libc(void) {
    qsort((int[]){1, 2}, 2, sizeof(int), from_libc);
    NO_TAIL_CALL();
}

static void handle(int signal) {
    (void)signal;
    through_libc(); // NOLINT(bugprone-signal-handler,cert-sig30-c)
    NO_TAIL_CALL();
}

FRAME void through_signal_on_another_stack(void) {
    static char room[256 * 1024];
    stack_t before;
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, &before);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    sigaltstack(&before, NULL);
}

FRAME void junk_registers(void) {
    uintptr_t *page = mmap(NULL, 3 * 65536, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page += 65536 / sizeof *page;
    mprotect(page, 65536, PROT_READ | PROT_WRITE);
    uint64_t state = 1;
    uintptr_t near[] = {(uintptr_t)page, (uintptr_t)page + 65000, (uintptr_t)unwind, (uintptr_t)mmap, 0, -4096UL};
#define JUNK() (state = state * 6364136223846793005U + 1, near[(state >> 33) % 6] + (state >> 52))
    for (size_t i = 0; i < 65536 / sizeof *page; i++)
        page[i] = JUNK();
    unsigned walked = 0;
    for (int i = 0; i < 20000; i++) {
        struct registers registers = {.has_fp = i % 2, .after_call = i % 3};
        registers.pc = JUNK();
        registers.sp = JUNK();
        registers.fp = JUNK();
        unwind(registers, &bounds, &stack);
        walked += stack.depth > 1;
    }
    expect(walked > 100, "is followed without a fault");
}

int main(void) {
    static const struct {
        const char *claim;
        void (*run)(void);
    } cases[] = {
        {"a large frame", large_frame},     {"a frame that grows and is aligned", growing_frame},
        {"a call from libc", through_libc}, {"a signal on another stack", through_signal_on_another_stack},
        {"junk", junk_registers},
    };
    modules_start();
    bounds.top = getauxval(AT_RANDOM) / 8 * 8;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        claim = cases[i].claim;
        cases[i].run();
    }
    return failures != 0;
}
