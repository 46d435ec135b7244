/* mortal SCENE: lives or dies in one of the ways that the fuse must tell apart. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/programs/native/work.h"

/* Past libc, so that no hook of the agent sees it. */
static long inline_call(long number, long a, long b, long c) {
#ifdef __x86_64__
    register long d __asm__("r10") = 0, e __asm__("r8") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(d), "r"(e) : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = 0, x4 __asm__("x4") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
    return x0;
#endif
}

static void say_done(void) {
    CHECK(write(STDOUT_FILENO, "done\n", 5) == 5);
}

static void works(void) {
    free(keep(malloc(100)));
    burn(0.3);
    say_done();
}

static void serves(void) {
    works();
    for (;;)
        pause();
}

static void exits(void) {}

static void crashes(void) {
    burn(0.1);
    *(volatile int *)keep(NULL) = 1;
}

static void crashes_in_libc(void) {
    burn(0.1);
    void *volatile wild = (void *)0x1000;
    free(wild);
}

static void aborts(void) {
    burn(0.1);
    abort();
}

static void is_killed(void) {
    burn(0.1);
    raise(SIGKILL);
}

static void overflows(void) {
    for (;;) {
        keep(alloca(64));
        free(keep(malloc(1)));
    }
}

static void run_child(void (*scene)(void)) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        scene();
        exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child);
    if (status)
        exit(1);
}

/* A helper of the same name ends well, and the parent exits by itself after its worker has died. */
static void forks(void) {
    run_child(exits);
    run_child(works);
}

static void confine(uint32_t otherwise) {
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                  ALLOW(SYS_write), ALLOW(SYS_clock_gettime), ALLOW(SYS_exit_group),
                                  BPF_STMT(BPF_RET, otherwise)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(inline_call(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0) == 0);
    CHECK(inline_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&filter) == 0);
    burn(0.3);
    say_done();
    inline_call(SYS_exit_group, 0, 0, 0);
}

static void filter_kills(void) {
    confine(SECCOMP_RET_KILL);
}

static void filter_traps(void) {
    confine(SECCOMP_RET_TRAP);
}

static void filter_refuses(void) {
    confine(SECCOMP_RET_ERRNO | EPERM);
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {SCENE(works),
                                          SCENE(serves),
                                          SCENE(exits),
                                          SCENE(crashes),
                                          SCENE(crashes_in_libc),
                                          SCENE(aborts),
                                          SCENE(is_killed),
                                          SCENE(overflows),
                                          SCENE(forks),
                                          SCENE(filter_kills),
                                          SCENE(filter_traps),
                                          SCENE(filter_refuses),
                                          {0}};
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    return play(scenes, argc, argv);
}
