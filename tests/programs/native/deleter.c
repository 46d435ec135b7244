/* deleter SCENE LIBRARY FOLDER: deletes files, in awkward ways, beside a copy of the library that it has loaded. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %m\n", __LINE__), exit(1)))
#ifndef SYS_memfd_create /* glibc 2.17, on x86-64 */
#define SYS_memfd_create 319
#endif
#define COPY "libcopy.so"
enum { PAGE = 4096 };

static const char *library;
static void *handle;

static void copy_library(int to) {
    char bytes[PAGE];
    int from = open(library, O_RDONLY);
    for (ssize_t length; (length = read(from, bytes, sizeof bytes)) > 0;)
        REQUIRE(write(to, bytes, length) == length);
    close(from);
}

static int create(const char *path) {
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
    REQUIRE(fd >= 0);
    return fd;
}

static int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

static void require_lock_outlives(int fd, const char *path, int flags, int result) {
    struct flock lock = {.l_type = F_WRLCK};
    REQUIRE(fcntl(fd, F_SETLK, &lock) == 0 && unlinkat(AT_FDCWD, path, flags) == result);
    pid_t child = fork();
    if (!child)
        _exit(fcntl(fd, F_SETLK, &lock) == 0);
    REQUIRE(status_of(child) == 0);
}

static void locks(void) {
    int fd = open(COPY, O_RDWR);
    require_lock_outlives(fd, COPY, AT_REMOVEDIR, -1);
    REQUIRE(mkdir("other", 0700) == 0);
    require_lock_outlives(create("other/" COPY), "other/" COPY, 0, 0);
    REQUIRE(link(COPY, "second") == 0);
    require_lock_outlives(fd, COPY, 0, 0);
}

static void bad_paths(void) {
    char *pages = mmap(NULL, 2 * (size_t)PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 'a', PAGE);
    mprotect(pages + PAGE, PAGE, PROT_NONE);
    const char *volatile paths[] = {NULL, (char *)-1, pages + PAGE, pages + PAGE - 8, pages, "", "/", "libcopy.so/"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        int result = unlink(paths[i]); /* NOLINT(clang-analyzer-core.NonNullParamChecker) */
        printf("%d %d\n", result, errno);
    }
}

static void delete_copy(int signal) {
    (void)signal;
    errno = EDOM;
    if (unlink(COPY) != 0 || errno != EDOM)
        _exit(1);
}

static void in_handler(void) {
    int next = dup(0);
    close(next);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = delete_copy}, NULL);
    raise(SIGUSR1);
    REQUIRE(dup(0) == next && dup(0) == next + 1);
}

static void in_confined_child(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigprocmask, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    /* NOLINTBEGIN(clang-analyzer-*fork) */
    pid_t child = vfork();
    if (!child) {
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
        syscall(SYS_exit_group, unlink(COPY));
    }
    /* NOLINTEND(clang-analyzer-*fork) */
    REQUIRE(status_of(child) == 0);
}

static void *flicker(void *page) {
    while (mprotect(page, PAGE, PROT_NONE) == 0)
        mprotect(page, PAGE, PROT_READ);
    return NULL;
}

/* The loader's list leads to memory that comes and goes, as it may while another thread unloads a library. */
static void with_signals_blocked(void) {
    struct link_map *node = handle;
    char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;
    sigset_t all;
    REQUIRE(unlink("libabsent.so") == -1 && clock() >= 0); /* binds them */
    memset(page, 'a', 1000);
    REQUIRE(pthread_create(&thread, NULL, flicker, page) == 0);
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    node->l_name = page;
    while (clock() < CLOCKS_PER_SEC / 2)
        unlink("libabsent.so");
    _exit(0);
}

static void await_line(const char *done) {
    puts(done);
    fflush(stdout);
    getchar();
}

static void allocates(void) {
    void (*allocate)(void) = dlsym(handle, "allocate");
    REQUIRE(unlink(COPY) == 0);
    for (int round = 0; round < 2000; round++)
        allocate();
}

/* A library is loaded from memory, and its descriptor's number goes to a locked file before its first sample. */
static void reuses_number(void) {
    char path[32];
    int number = (int)syscall(SYS_memfd_create, "library", 0), other = (int)syscall(SYS_memfd_create, "data", 0);
    copy_library(number);
    snprintf(path, sizeof path, "/proc/self/fd/%d", number);
    void (*enter)(double) = dlsym(dlopen(path, RTLD_NOW), "enter");
    REQUIRE(enter && dup2(other, number) == number && close(other) == 0 && flock(number, LOCK_EX) == 0);
    int rival = open(path, O_RDONLY);
    enter(0.2);
    REQUIRE(close(number) == 0 && flock(rival, LOCK_EX | LOCK_NB) == 0);
}

static void unloads(void) {
    int lasting = create("liblasting.so");
    copy_library(lasting);
    REQUIRE(close(lasting) == 0 && dlopen("./liblasting.so", RTLD_NOW) && unlink("liblasting.so") == 0);
    REQUIRE(unlink(COPY) == 0);
    await_line("deleted");
    dlclose(handle);
    await_line("unloaded");
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"locks", locks},
                  {"bad_paths", bad_paths},
                  {"in_handler", in_handler},
                  {"in_confined_child", in_confined_child},
                  {"with_signals_blocked", with_signals_blocked},
                  {"allocates", allocates},
                  {"reuses_number", reuses_number},
                  {"unloads", unloads}};
    REQUIRE(count == 4 && chdir(arguments[3]) == 0);
    library = arguments[2];
    int fd = create(COPY);
    copy_library(fd);
    close(fd);
    REQUIRE(handle = dlopen("./" COPY, RTLD_NOW));
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(scenes[i].name, arguments[1]) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}
