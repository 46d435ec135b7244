/* loader LIBRARY HOW: runs a temporary copy of codec.c's library, as JNI loaders do. HOW is the call that deletes the
 * copy, or "fork", "memfd" or "suffixed". It prints what the agent's hooks on those calls must not change. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int delete_copy(const char *how, const char *path, int folder) {
    if (strcmp(how, "remove") == 0)
        return remove(path);
    if (strcmp(how, "unlinkat") == 0)
        return unlinkat(folder, basename(path), 0);
    return strcmp(how, "memfd") == 0 ? 0 : unlink(path);
}

int main(int count, char **arguments) {
    const char *how = arguments[count - 1];
    char path[64] = "/tmp/libunpackedXXXXXX.so";
    if (strcmp(how, "suffixed") == 0)
        snprintf(path, sizeof path, "/tmp/libcodec.soXXXXXX");
    int copy = strcmp(how, "memfd") == 0 ? memfd_create("unpacked", 0) : mkstemps(path, strstr(path, "X.so") ? 3 : 0);
    if (sendfile(copy, open(arguments[1], O_RDONLY), NULL, 1 << 30) <= 0)
        return 1;
    if (strcmp(how, "memfd") == 0)
        snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    unsigned long (*run)(unsigned long) = dlsym(dlopen(path, RTLD_NOW), "codec_run");
    int folder = open("/tmp", O_RDONLY);
    errno = EDOM;
    int deleted = delete_copy(how, path, folder), cause = errno;
    int again = delete_copy(how, path, folder), second_cause = errno, wild = unlink((char *)(size_t)count);
    printf("%d %d, %d %d, %d %d, next descriptor %d\n", deleted, cause, again, second_cause, wild, errno, dup(0));
    fflush(stdout);
    if (strcmp(how, "fork") == 0 && fork() > 0)
        return wait(NULL) < 0;
    while (clock() < CLOCKS_PER_SEC * 4 / 10)
        run(1000000);
    return 0;
}
