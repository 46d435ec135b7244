/* starts WAY PATH ARGUMENT ARGUMENT: empties its environment, runs a program by one of libc's ways, and prints how that
 * ended. With only a scene's name, it does something awkward around an exec. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "tests/programs/native/work.h"

#ifndef SYS_execveat
#define SYS_execveat 322 /* glibc 2.17's headers are older than the call */
#endif

static const char *way;
static char **first_variables;

static bool is(const char *name) {
    return strcmp(way, name) == 0;
}

static void replace_self(char **words) {
    char *path = words[0], *name = strrchr(path, '/') + 1;
    if (is("execve") || is("vfork"))
        execve(path, words, environ);
    else if (is("execv"))
        execv(path, words);
    else if (is("execvp"))
        execvp(name, words);
    else if (is("execvpe"))
        execvpe(name, words, NULL);
    else if (is("execl"))
        execl(path, path, words[1], words[2], NULL);
    else if (is("execlp"))
        execlp(name, path, words[1], words[2], NULL);
    else if (is("execle"))
        execle(path, path, words[1], words[2], NULL, environ);
    else if (is("syscall"))
        syscall(SYS_execve, path, words, environ);
    else if (is("fexecve"))
        fexecve(open(path, O_RDONLY | O_CLOEXEC), words, environ);
    else if (is("execveat"))
        syscall(SYS_execveat, AT_FDCWD, path, words, environ, 0);
    _exit(100 + errno);
}

/* Returns the wait status, or minus an errno. */
static int run(char **words) {
    char command[4096];
    snprintf(command, sizeof command, "'%s' '%s' \"%s\"; exit $?", words[0], words[1], words[2]);
    if (is("system"))
        return system(command); /* NOLINT(cert-env33-c) */
    if (is("popen"))
        return pclose(popen(command, "w")); /* NOLINT(cert-env33-c) */
    pid_t child = 0;
    int failure = 0, status;
    if (is("posix_spawn"))
        failure = posix_spawn(&child, words[0], NULL, NULL, words, environ);
    else if (is("posix_spawnp"))
        failure = posix_spawnp(&child, strrchr(words[0], '/') + 1, NULL, NULL, words, environ);
    else if ((child = is("vfork") ? vfork() : fork()) == 0) /* NOLINT(clang-analyzer-*) */
        replace_self(words);                                /* NOLINT(clang-analyzer-unix.Vfork) */
    if (failure)
        return -failure;
    CHECK(wait(&status) == child && wait(NULL) < 0);
    return status;
}

static void bad_addresses(void) {
    char *words[] = {"true", NULL}, *junk[] = {(char *)8, NULL};
    CHECK(syscall(SYS_execve, 8, words, environ) < 0 && errno == EFAULT);
    CHECK(syscall(SYS_execve, "/bin/true", 8, environ) < 0 && errno == EFAULT);
    CHECK(syscall(SYS_execve, "/bin/true", words, 8) < 0 && errno == EFAULT);
    CHECK(syscall(SYS_execve, "/bin/true", words, junk) < 0 && errno == EFAULT);
}

static void *spawn_true(void *variables) {
    pid_t child;
    int status;
    CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, variables) == 0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return NULL;
}

/* Kubernetes sets several variables for each Service in the namespace. */
static void many_variables_on_a_small_stack(void) {
    static char *variables[20001];
    for (size_t i = 0; i < 20000; i++)
        CHECK(asprintf(&variables[i], "V%zu=", i) > 0);
    pthread_attr_t small;
    pthread_t thread;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 64 << 10) == 0);
    CHECK(pthread_create(&thread, &small, spawn_true, variables) == 0 && pthread_join(thread, NULL) == 0);
}

#ifdef __GLIBC__
static void spawn_on_fiber(void) {
    spawn_true(environ);
}

/* Such a stack has no guard: below it lies more of the heap. */
static void many_variables_on_a_fiber(void) {
    enum { STACK_BYTES = 24 << 10, NEIGHBOUR_BYTES = 90 << 10 };
    static char untouched[NEIGHBOUR_BYTES];
    static ucontext_t caller, fiber;
    for (int i = 0; i < 5000; i++) {
        char name[16];
        snprintf(name, sizeof name, "V%d", i);
        CHECK(setenv(name, "", 1) == 0);
    }
    char *neighbour = calloc(1, NEIGHBOUR_BYTES + STACK_BYTES);
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = neighbour + NEIGHBOUR_BYTES, .ss_size = STACK_BYTES};
    fiber.uc_link = &caller;
    makecontext(&fiber, spawn_on_fiber, 0);
    CHECK(swapcontext(&caller, &fiber) == 0 && memcmp(neighbour, untouched, NEIGHBOUR_BYTES) == 0);
    free(neighbour);
}
#else
static void many_variables_on_a_fiber(void) {} /* musl has no makecontext */
#endif

/* As util-linux does, it takes the room from its first argument to the end of its last variable. */
static void writes_title(void) {
    char **last = environ;
    while (last[1])
        last++;
    memset(program_invocation_name, 0, (size_t)(*last + strlen(*last) - program_invocation_name));
}

static unsigned long page_size_after(char **variables) {
    while (*variables++)
        continue;
    for (const Elf64_auxv_t *entry = (const void *)variables; entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_PAGESZ)
            return entry->a_un.a_val;
    return 0;
}

static void finds_auxiliary_vector(void) {
    CHECK(page_size_after(environ) == getauxval(AT_PAGESZ) && page_size_after(first_variables) == getauxval(AT_PAGESZ));
    CHECK(setenv("LATER", "1", 1) == 0 && unsetenv("PATH") == 0 && getenv("LATER") && !getenv("LD_PRELOAD"));
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {
        SCENE(bad_addresses), SCENE(many_variables_on_a_small_stack), SCENE(many_variables_on_a_fiber),
        SCENE(writes_title),  SCENE(finds_auxiliary_vector),          {0}};
    first_variables = argv + argc + 1;
    if (argc < 5)
        return play(scenes, argc, argv);
    way = argv[1];
    char folder[4096];
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(argv[2], '/') - argv[2]), argv[2]);
    CHECK(clearenv() == 0 && setenv("PATH", folder, 1) == 0);
    printf("ended: %d\n", run(argv + 2));
    return 0;
}
