/* Things that programs do, and that other profilers have broken. Each scene checks itself, with or without the agent.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "tests/programs/native/work.h"

/* Enough of everything for each kind of sample to be taken. */
FRAME void *work(void *unused) {
    for (int i = 0; i < 40; i++)
        free(keep(malloc(100000)));
    burn(0.06);
    return unused;
}

static void work_in_thread(void) {
    pthread_join(spawn(work, NULL), NULL);
}

static int entries_in(const char *path) {
    DIR *folder = opendir(path);
    int count = -2;
    while (folder && readdir(folder))
        count++;
    CHECK(folder && closedir(folder) == 0);
    return count;
}

static void expect_success(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* ---- What a program can see ---- */

static void *sleep_often(void *unused) {
    sigset_t none;
    sigemptyset(&none);
    for (int i = 0; i < 150; i++) {
        burn(0.001);
        nap(0.0002);
        CHECK(ppoll(NULL, 0, &(struct timespec){0, 200000}, &none) == 0);
    }
    return unused;
}

static void no_eintr(void) {
    sleep_often(NULL);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_t thread = spawn(sleep_often, NULL);
    sleep_often(NULL);
    pthread_join(thread, NULL);
}

static void no_traces(void) {
    CHECK(errno == 0 && dlerror() == NULL);
    int descriptors = entries_in("/proc/self/fd");
    CHECK(descriptors == 4);
    feclearexcept(FE_ALL_EXCEPT);
    errno = 1234;
    for (int i = 0; i < 100; i++)
        keep(malloc(100000));
    CHECK(errno == 1234 && !fetestexcept(FE_ALL_EXCEPT));
    burn(0.1);
    CHECK(errno == 1234 && entries_in("/proc/self/task") == 1);
    work_in_thread();
    for (int i = 0; i < 20000; i++)
        CHECK(dup(0) == 3 && close(3) == 0);
    CHECK(entries_in("/proc/self/fd") == descriptors && wait(NULL) == -1 && errno == ECHILD);

    struct sigaction action;
    stack_t stack;
    CHECK(sigaction(SIGURG, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
}

static void closes_everything(void) {
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    int ends[2];
    char back[8];
    CHECK(pipe(ends) == 0 && write(ends[1], "mine", 4) == 4);
    work_in_thread();
    CHECK(read(ends[0], back, sizeof back) == 4);
}

/* ---- Signals ---- */

static volatile sig_atomic_t caught;
static sigjmp_buf escape;

static void count(int signal) {
    caught += signal != 0;
}

static void jump_out(int signal) {
    siglongjmp(escape, signal);
}

static void own_sigurg(void) {
    CHECK(signal(SIGURG, count) == SIG_DFL);
    work(NULL);
    CHECK(caught == 0 && raise(SIGURG) == 0 && caught == 1);
    struct sigaction once = {.sa_handler = count, .sa_flags = SA_RESETHAND}, before;
    CHECK(sigaction(SIGURG, &once, &before) == 0 && before.sa_handler == count);
    work(NULL);
    CHECK(raise(SIGURG) == 0 && raise(SIGURG) == 0 && caught == 2);
    work(NULL);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
void (*bsd_signal(int signal, void (*handler)(int)))(int);

static void own_sigurg_by_old_calls(void) {
    CHECK(sigset(SIGURG, count) == SIG_DFL);
    work(NULL);
    CHECK(sigset(SIGURG, SIG_HOLD) == count && raise(SIGURG) == 0 && caught == 0);
    sigset(SIGURG, count);
    CHECK(caught == 1 && sigignore(SIGURG) == 0 && bsd_signal(SIGURG, count) == SIG_IGN);
    work(NULL);
#ifdef __GLIBC__
    CHECK(ssignal(SIGURG, count) == count && sysv_signal(SIGURG, count) == count);
    work(NULL);
#endif
    CHECK(caught == 1);
}

static void own_sigprof(void) {
    signal(SIGPROF, count);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    while (caught < 10)
        work(NULL);
}

static void own_sigsegv(void) {
    static char room[16 * 1024];
    stack_t stack = {.ss_sp = room, .ss_size = sizeof room}, now;
    CHECK(sigaltstack(&stack, NULL) == 0 && sigaltstack(NULL, &now) == 0 && now.ss_sp == room);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = jump_out, .sa_flags = SA_ONSTACK}, NULL);
    volatile char *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < 0.2)
        CHECK(sigsetjmp(escape, 1) == SIGSEGV || (*page = 1) == 0);
}

static void work_long(int signal) {
    burn(0.15 + 0 * signal);
}

static void busy_on_small_signal_stack(void) {
    static struct { char below[8192], room[8192]; } memory;
    struct sigaction now;
    work(NULL);
    sigaltstack(&(stack_t){.ss_sp = memory.room, .ss_size = sizeof memory.room}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = work_long, .sa_flags = SA_ONSTACK}, NULL);
    CHECK(sigaction(SIGUSR1, NULL, &now) == 0 && !sigismember(&now.sa_mask, SIGURG));
    raise(SIGUSR1);
    for (size_t i = 0; i < sizeof memory.below; i++)
        CHECK(memory.below[i] == 0);
}

static void waits_for_signals(void) {
    sigset_t all, now;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    work(NULL);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0, 1000000}) == -1 && errno == EAGAIN);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &now) == 0 && sigismember(&now, SIGURG));
    kill(getpid(), SIGURG);
    work(NULL);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) == SIGURG);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1);
}

/* As PostgreSQL does. */
static void reads_sigurg(void) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGURG);
    sigprocmask(SIG_BLOCK, &one, NULL);
    int fd = signalfd(-1, &one, SFD_NONBLOCK);
    struct signalfd_siginfo info;
    work_in_thread();
    work(NULL);
    CHECK(read(fd, &info, sizeof info) == -1 && errno == EAGAIN);
    kill(getpid(), SIGURG);
    CHECK(read(fd, &info, sizeof info) == sizeof info && info.ssi_pid == (unsigned)getpid());
}

static void *block_sigurg_and_stay(void *barrier) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGURG);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    return NULL;
}

static void reads_sigurg_among_threads(void) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t other = spawn(block_sigurg_and_stay, &barrier);
    pthread_barrier_wait(&barrier);
    reads_sigurg();
    pthread_barrier_wait(&barrier);
    pthread_join(other, NULL);
}

/* Each signal stays the app's, and as it was set, when the agent goes from one to the other. */
static void reads_sigurg_and_handles_sigwinch(void) {
    struct sigaction on_stack = {.sa_handler = count, .sa_flags = SA_ONSTACK}, shown;
    CHECK(sigaction(SIGUSR1, &on_stack, NULL) == 0 && signal(SIGURG, SIG_IGN) == SIG_DFL);
    reads_sigurg();
    CHECK(sigaction(SIGURG, NULL, &shown) == 0 && shown.sa_handler == SIG_IGN);
    CHECK(sigaction(SIGUSR1, NULL, &shown) == 0 && !sigismember(&shown.sa_mask, SIGURG) &&
          !sigismember(&shown.sa_mask, SIGWINCH));
    CHECK(signal(SIGWINCH, count) == SIG_DFL);
    work(NULL);
    CHECK(caught == 0 && raise(SIGWINCH) == 0 && caught == 1);
}

static void save_and_restore_mask(int number) {
    sigset_t one, before;
    sigemptyset(&one);
    sigaddset(&one, number);
    sigprocmask(SIG_BLOCK, &one, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

/* The mask that a handler restores has SIGURG in it, by no wish of the app's. */
static void restores_mask_in_handler(void) {
    sigset_t awaited, none;
    sigemptyset(&none);
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGWINCH);
    sigaddset(&awaited, SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = save_and_restore_mask, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    sigsuspend(&none);
    work(NULL);
    CHECK(sigtimedwait(&awaited, NULL, &(struct timespec){0}) == -1);
}

static void restore_mask_and_work(int number) {
    volatile char *used = __builtin_alloca(9000);
    used[0] = 1;
    save_and_restore_mask(number);
    burn(0.1);
    used[0]++;
}

/* Its signal stack has no room for a second handler. */
static void restores_mask_on_small_stack(void) {
    enum { GUARD = 64 << 10, SIZE = 16 << 10 };
    char *memory = mmap(NULL, GUARD + SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory + GUARD, SIZE, PROT_READ | PROT_WRITE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = memory + GUARD, .ss_size = SIZE}, NULL) == 0);
    save_and_restore_mask(SIGUSR2); /* so that the loader does not look for its functions on that stack */
    burn(0.001);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = restore_mask_and_work, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

static void jumps_out_of_wait(void) {
    signal(SIGALRM, jump_out);
    if (!sigsetjmp(escape, 1)) {
        ualarm(20000, 0);
        pause();
    }
    work(NULL);
}

/* ---- Stacks ---- */

static void small_stacks(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN < 16384 ? 4096 : 16384) == 0);
    CHECK(pthread_create(&thread, &attributes, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

#ifdef __GLIBC__
static void on_fiber(void) {
    work(NULL);
}

static void fibers(void) {
    char *memory = mmap(NULL, 3 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory + 4096, 4096, PROT_READ | PROT_WRITE) == 0);
    work(NULL); /* lazy binding needs more stack than the fiber has */
    ucontext_t back, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = memory + 4096, .ss_size = 4096};
    fiber.uc_link = &back;
    makecontext(&fiber, on_fiber, 0);
    CHECK(swapcontext(&back, &fiber) == 0);
}
#else
static void fibers(void) {
    small_stacks(); /* musl has no makecontext */
}
#endif

FRAME int recurse(int depth) { // NOLINT(misc-no-recursion)
    int result = depth ? recurse(depth - 1) : work(NULL) != NULL;
    NO_TAIL_CALL();
    return result;
}

static void deep_recursion(void) {
    recurse(20000);
}

/* Generated code, with no unwind data and junk in the frame pointer. */
static void junk_frames(void) {
#ifdef __x86_64__
    /* push rbp; mov rbp, rsi; again: dec rdi; jnz again; pop rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xf5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    unsigned long junk[64];
    for (unsigned long turn = 0; seconds(CLOCK_THREAD_CPUTIME_ID) < 0.3; turn++) {
        for (size_t i = 0; i < 64; i++)
            junk[i] = (i + turn) % 3 ? (unsigned long)&junk[(i + turn) % 64] : (unsigned long)work + turn * i;
        ((void (*)(long, unsigned long))page)(1000000,
                                              (unsigned long)keep(junk) + (turn % 2 ? turn % 64 * 8 : turn * 4096));
    }
#endif
}

/* ---- Processes ---- */

static void exec_while_sampled(void) {
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (child == 0) {
            burn(0.011);
            execl("/bin/true", "true", NULL);
        }
        expect_success(child);
    }
    pid_t child;
    CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
    expect_success(child);
}

static void bare_clone(void) {
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    work(NULL);
    if (child == 0)
        _exit(0);
    expect_success(child);
}

static void alone_again(void) {
    work_in_thread();
    nap(0.02);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    CHECK(entries_in("/proc/self/task") == 1);
    expect_success(child);
    work_in_thread();
    while (entries_in("/proc/self/task") > 2)
        nap(0.001);
    nap(0.05);
    CHECK(unshare(CLONE_VM) == 0); /* allowed to anyone, if the process has one thread */
}

/* As ctypes and JNA do. libc then signals every thread, and waits for each to answer. */
static void changes_group_past_hooks(void) {
    int (*change)(gid_t) = dlsym(dlopen("libc.so.6", RTLD_NOW), "setgid");
    work_in_thread();
    CHECK(change && change(getgid()) == 0);
}

static void main_leaves_first(void) {
    spawn(work, NULL);
    pthread_exit(NULL);
}

static void *sleep_for_ever(void *unused) {
    work(unused);
    for (;;)
        sleep(100);
}

static void cancels(void) {
    pthread_t thread = spawn(sleep_for_ever, NULL);
    void *result;
    nap(0.05);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static void *change_group_while_cancelled(void *survived) {
    work_in_thread();
    CHECK(pthread_cancel(pthread_self()) == 0 && setgid(getgid()) == 0);
    *(int *)survived = 1;
    pthread_testcancel();
    return NULL;
}

static void cancels_only_at_cancellation_points(void) {
    int survived = 0;
    CHECK(pthread_join(spawn(change_group_while_cancelled, &survived), NULL) == 0 && survived);
}

static void unshare_nothing(int signal) {
    CHECK(unshare(0) == 0);
    count(signal);
}

/* Each signal is asked for only after the last, so the loop gets on however slow the handler is. */
static void unshares_in_handler(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = unshare_nothing}, NULL);
    for (int turn = 0; turn < 300; turn++) {
        ualarm(20 + turn % 50, 0);
        while (caught == turn)
            CHECK(unshare(0) == 0);
    }
}

static void *leave_by_system_call(void *unused) {
    syscall(SYS_exit, 0);
    return unused;
}

static void leaves_by_system_call(void) {
    work_in_thread();
    spawn(leave_by_system_call, NULL);
    leave_by_system_call(NULL);
}

static void *die_holding(void *mutex) {
    pthread_mutex_lock(mutex);
    return NULL;
}

static void odd_mutexes(void) {
    pthread_mutexattr_t attributes;
    pthread_mutex_t mutex;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &attributes);
    pthread_join(spawn(die_holding, &mutex), NULL);
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD && pthread_mutex_consistent(&mutex) == 0);
    CHECK(pthread_mutex_lock(&mutex) == EDEADLK && pthread_mutex_unlock(&mutex) == 0);
}

static void unrecoverable_mutex(void) {
    pthread_mutexattr_t attributes;
    pthread_mutex_t mutex;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &attributes);
    pthread_join(spawn(die_holding, &mutex), NULL);
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD && pthread_mutex_unlock(&mutex) == 0);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);
}

static void install_filter(struct sock_filter *steps, unsigned short length) {
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, steps}) == 0);
}

#define LOAD_CALL BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define ON_CALL(number, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)

static void sandboxes_itself(void) {
    work(NULL);
    struct sock_filter steps[] = {LOAD_CALL,
                                  ON_CALL(SYS_clock_gettime, SECCOMP_RET_ALLOW),
                                  ON_CALL(SYS_brk, SECCOMP_RET_ALLOW),
                                  ON_CALL(SYS_mmap, SECCOMP_RET_ALLOW),
                                  ON_CALL(SYS_munmap, SECCOMP_RET_ALLOW),
                                  ON_CALL(SYS_madvise, SECCOMP_RET_ALLOW),
                                  ON_CALL(SYS_exit_group, SECCOMP_RET_ALLOW),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL)};
    install_filter(steps, sizeof steps / sizeof *steps);
    work(NULL);
}

/* A program with no handlers has no reason to allow the return from one. */
static void refuses_unknown_calls(void) {
    work(NULL);
    struct sock_filter steps[] = {LOAD_CALL, ON_CALL(SYS_clock_gettime, SECCOMP_RET_ALLOW),
                                  ON_CALL(SYS_exit_group, SECCOMP_RET_ALLOW),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)};
    install_filter(steps, sizeof steps / sizeof *steps);
    burn(0.15);
}

static void sandboxes_itself_by_system_call(void) {
    struct sock_filter steps[] = {LOAD_CALL, ON_CALL(SYS_rt_sigreturn, SECCOMP_RET_KILL),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    burn(0.15);
}

static void refuses_one_call(void) {
    struct sock_filter steps[] = {LOAD_CALL, ON_CALL(SYS_ptrace, SECCOMP_RET_ERRNO | EPERM),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(steps, sizeof steps / sizeof *steps);
    work(NULL);
}

static void without_timers(void) {
    struct sock_filter steps[] = {LOAD_CALL, ON_CALL(SYS_timer_create, SECCOMP_RET_ERRNO | EPERM),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(steps, sizeof steps / sizeof *steps);
    execl("/proc/self/exe", "habits", "closes_everything", NULL);
}

/* Descriptors that a stalled sidecar has not taken count against this user's limit. */
static void passes_descriptors(void) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256});
    CHECK(geteuid() != 0 || setuid(54321) == 0);
    for (int i = 0; i < 200; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        expect_success(child);
    }
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && send_descriptor(ends[0], "x", 1, 0, 1) == 1);
}

static void fills_the_ring(void) {
    for (int i = 0; i < 30000; i++)
        free(keep(malloc(2 << 20)));
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {
        SCENE(no_eintr),
        SCENE(no_traces),
        SCENE(closes_everything),
        SCENE(own_sigurg),
        SCENE(own_sigurg_by_old_calls),
        SCENE(own_sigprof),
        SCENE(own_sigsegv),
        SCENE(waits_for_signals),
        SCENE(reads_sigurg),
        SCENE(restores_mask_in_handler),
        SCENE(restores_mask_on_small_stack),
        SCENE(reads_sigurg_among_threads),
        SCENE(reads_sigurg_and_handles_sigwinch),
        SCENE(jumps_out_of_wait),
        SCENE(small_stacks),
        SCENE(fibers),
        SCENE(deep_recursion),
        SCENE(junk_frames),
        SCENE(exec_while_sampled),
        SCENE(bare_clone),
        SCENE(alone_again),
        SCENE(main_leaves_first),
        SCENE(cancels),
        SCENE(cancels_only_at_cancellation_points),
        SCENE(unshares_in_handler),
        SCENE(leaves_by_system_call),
        SCENE(changes_group_past_hooks),
        SCENE(busy_on_small_signal_stack),
        SCENE(odd_mutexes),
        SCENE(unrecoverable_mutex),
        SCENE(sandboxes_itself),
        SCENE(refuses_unknown_calls),
        SCENE(sandboxes_itself_by_system_call),
        SCENE(refuses_one_call),
        SCENE(without_timers),
        SCENE(passes_descriptors),
        SCENE(fills_the_ring),
        {0},
    };
    return play(scenes, argc, argv);
}
