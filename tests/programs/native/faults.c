/* Faults, handlers and jumps of the app's own; and memory that goes away while the agent reads it. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "tests/programs/native/work.h"

/* ---- Deaths, which must be the same with the agent ---- */

static void *volatile nowhere = (void *)16;

static void reads_nowhere(void) {
    keep(*(void **)nowhere);
}

static void divides_by_zero(void) {
    static volatile int zero, one = 1;
    one = one / zero; // NOLINT(clang-analyzer-core.DivideZero)
    raise(SIGFPE);    /* not every CPU faults */
}

static void runs_illegal_instruction(void) {
    __builtin_trap();
}

static void is_sent_a_fault(void) {
    kill(getpid(), SIGSEGV);
    nap(5);
}

static void raises_a_fault(void) {
    raise(SIGBUS);
}

FRAME int recurse(int depth) { // NOLINT(misc-no-recursion)
    free(keep(calloc(1, 1)));
    return depth < 0 ? 0 : (keep(&depth), recurse(depth + 1) + depth);
}

static void runs_out_of_stack(void) {
    recurse(0);
}

/* Each block is sampled, so the stack runs out while the agent reads it. */
FRAME int recurse_in_large_steps(int depth) { // NOLINT(misc-no-recursion)
    free(keep(malloc(16 << 20)));
    return depth < 0 ? 0 : (keep(&depth), recurse_in_large_steps(depth + 1) + depth);
}

static void *overflow(void *unused) {
    recurse_in_large_steps(0);
    return unused;
}

static void runs_out_of_stack_in_hook(void) {
    pthread_attr_t small;
    pthread_t thread;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 32 * 1024UL) == 0);
    CHECK(pthread_create(&thread, &small, overflow, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void die_again(int number) {
    if (write(STDOUT_FILENO, "handled\n", 8) != 8)
        _exit(1);
    signal(number, SIG_DFL);
    raise(number);
}

static void dies_after_handling(void) {
    signal(SIGSEGV, die_again);
    reads_nowhere();
}

static void locks_nowhere(void) {
    pthread_mutex_lock(nowhere);
}

/* ---- Handlers, as the app sees them ---- */

static volatile sig_atomic_t order;

static void first(int signal) {
    order = order * 10 + 1 + 0 * signal;
}

static void (*chained)(int);
static void second(int signal) {
    order = order * 10 + 2;
    chained(signal);
}

static void shows_own_handlers(void) {
    struct sigaction now;
    for (int number = 1; number < 32; number++)
        CHECK(sigaction(number, NULL, &now) == 0 && (now.sa_handler == SIG_DFL || now.sa_handler == SIG_IGN));
    CHECK(signal(SIGSEGV, first) == SIG_DFL && signal(SIGUSR1, first) == SIG_DFL);
    CHECK(sigaction(SIGSEGV, NULL, &now) == 0 && now.sa_handler == first && !(now.sa_flags & SA_SIGINFO));
    CHECK(signal(SIGSEGV, SIG_DFL) == first && signal(SIGSEGV, SIG_IGN) == SIG_DFL);
    CHECK(signal(SIGKILL, first) == SIG_ERR && errno == EINVAL);

    /* Each is a function of its own, and they are more than the agent has stand-ins for. */
    for (char *handler = (char *)first; handler < (char *)first + 200; handler++)
        CHECK(signal(SIGUSR2, (void (*)(int))handler) != SIG_ERR && signal(SIGUSR2, SIG_DFL) == (void (*)(int))handler);
}

static void shows_handler_that_was_reset(void) {
    struct sigaction now;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = first, .sa_flags = (int)SA_RESETHAND}, NULL);
    CHECK(raise(SIGUSR1) == 0 && sigaction(SIGUSR1, NULL, &now) == 0);
    CHECK(now.sa_handler == SIG_DFL && !(now.sa_flags & SA_SIGINFO));
}

static void check_mask(int signal) {
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    order = sigismember(&mask, signal) && !sigismember(&mask, SIGTERM);
}

static void handles_sigurg_after_agent_stops(void) {
    signal(SIGURG, check_mask);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){1 << 29, 1 << 29}) == 0 && raise(SIGURG) == 0 && order);
}

static void *work_a_while(void *unused) {
    burn(0.2);
    free(keep(malloc(16 << 20)));
    return unused;
}

static void waits_for_a_sent_fault(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    pthread_t worker = spawn(work_a_while, NULL);
    nap(0.05);
    CHECK(kill(getpid(), SIGBUS) == 0 && pthread_join(worker, NULL) == 0);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){.tv_sec = 5}) == SIGBUS);
}

/* As ctypes and JNA do. What such code gets from libc, it may call or put back. */
static void chains_handlers_past_hooks(void) {
    sighandler_t (*libc_signal)(int, sighandler_t) = dlsym(dlopen("libc.so.6", RTLD_NOW), "signal");
    signal(SIGUSR1, first);
    chained = libc_signal(SIGUSR1, second);
    CHECK(raise(SIGUSR1) == 0 && order == 21);
    libc_signal(SIGUSR1, chained);
    CHECK(raise(SIGUSR1) == 0 && order == 211 && signal(SIGUSR1, SIG_DFL) == first);
}

static char *guarded_page;

static void open_page(int signal, siginfo_t *info, void *context) {
    CHECK(signal == SIGSEGV && info->si_addr == guarded_page && context);
    CHECK(mprotect(guarded_page, 4096, PROT_READ | PROT_WRITE) == 0);
    order++;
}

/* As a garbage collector's barrier does. */
static void resumes_after_faults(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, NULL);
    guarded_page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int turn = 1; seconds(CLOCK_THREAD_CPUTIME_ID) < 0.2; turn++) {
        *(volatile char *)guarded_page = 1;
        CHECK(order == turn && mprotect(guarded_page, 4096, PROT_NONE) == 0);
    }
}

/* ---- Jumps out of a handler, which keep its mask ---- */

static jmp_buf escape;

static void jump_out(int signal) {
    _longjmp(escape, signal);
}

FRAME void after_jump(void) {
    burn(0.3);
}

static void jump_from(size_t stack_bytes, int blocks_all) {
    static char stack[64 * 1024];
    struct sigaction action = {.sa_handler = jump_out, .sa_flags = SA_ONSTACK};
    if (stack_bytes)
        CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = stack_bytes}, NULL) == 0);
    if (blocks_all)
        sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    if (!_setjmp(escape))
        raise(SIGUSR1);
}

static void jumps(void) {
    jump_from(0, 0);
    after_jump();
}

static void jumps_with_all_blocked(void) {
    jump_from(64 * 1024, 1);
    after_jump();
}

static void jumps_from_small_stack(void) {
    jump_from(6400, 0);
    after_jump();
}

static void jumps_from_small_stack_and_unblocks(void) {
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, SIGUSR1);
    jump_from(6400, 0);
    sigprocmask(SIG_UNBLOCK, &own, NULL);
    after_jump();
}

/* ---- Memory that goes away ---- */

static volatile int is_done;

/* The first page has what a sample reads to know the library. By the bare call, as the loader does. */
static void *flicker(void *header) {
    while (!is_done) {
        syscall(SYS_mprotect, header, 4096, PROT_NONE);
        syscall(SYS_mprotect, header, 4096, PROT_READ);
    }
    return NULL;
}

static void library_goes_while_read(void) {
    void (*allocate)(void) = dlsym(dlopen("./first.so", RTLD_NOW), "allocate");
    Dl_info library;
    CHECK(allocate && dladdr(allocate, &library));
    if (amount > 1) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
    }
    pthread_t thread = spawn(flicker, library.dli_fbase);
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < 1.5)
        allocate();
    is_done = 1;
    pthread_join(thread, NULL);
    _exit(0);
}

/* ---- A child that copies memory with no fork handler ---- */

FRAME void leaks_in_child(void) {
    for (int i = 0; i < 200; i++)
        keep(malloc(100000));
}

FRAME void leaks_in_parent(void) {
    for (int i = 0; i < 200; i++)
        keep(malloc(100001));
}

static void clones(void) {
    leaks_in_parent();
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        leaks_in_child();
        _exit(0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {
        SCENE(reads_nowhere),
        SCENE(divides_by_zero),
        SCENE(runs_illegal_instruction),
        SCENE(is_sent_a_fault),
        SCENE(raises_a_fault),
        SCENE(runs_out_of_stack),
        SCENE(runs_out_of_stack_in_hook),
        SCENE(dies_after_handling),
        SCENE(locks_nowhere),
        SCENE(shows_own_handlers),
        SCENE(shows_handler_that_was_reset),
        SCENE(handles_sigurg_after_agent_stops),
        SCENE(waits_for_a_sent_fault),
        SCENE(chains_handlers_past_hooks),
        SCENE(resumes_after_faults),
        SCENE(jumps),
        SCENE(jumps_with_all_blocked),
        SCENE(jumps_from_small_stack),
        SCENE(jumps_from_small_stack_and_unblocks),
        SCENE(library_goes_while_read),
        SCENE(clones),
        {0},
    };
    return play(scenes, argc, argv);
}
