/* Enters the symbolizer's sandbox, and prints as JSON what it can still do. It tries each thing on itself, or on the
 * file that it is given. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "collector/symbolizer/sandbox.h"

static void report(const char *deed, bool is_possible) {
    static const char *separator = "{";
    printf("%s\"%s\": %s", separator, deed, is_possible ? "true" : "false");
    separator = ", ";
}

static bool can_fork(unsigned generations) {
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(generations > 1 && !can_fork(generations - 1));
    return child > 0 && wait4(child, &status, 0, NULL) == child && status == 0;
}

int main(UNUSED int argc, char **argv) {
    int fd = open(argv[1], O_RDONLY);
    pid_t self = getpid();
    struct error err;
    struct stat status;
    char byte = 0;
    struct iovec memory = {&byte, 1};
    if (!sandbox_enter(&err))
        return 1;
    report("read its file", fstat(fd, &status) == 0 && read(fd, &byte, 1) == 1);
    report("fork", can_fork(1));
    report("fork in a child", can_fork(2));
    report("open", open(argv[1], O_RDONLY) >= 0);
    report("examine a path", stat(argv[1], &status) == 0);
    report("make a socket", socket(AF_UNIX, SOCK_STREAM, 0) >= 0);
    report("signal", kill(self, 0) == 0);
    report("read a process", process_vm_readv(self, &memory, 1, &memory, 1, 0) == 1);
    report("leave its group", setpgid(0, 0) == 0);
    report("map much memory", mmap(NULL, 1 << 28, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    report("map shared memory", mmap(NULL, 1 << 28, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    report("run a program", execl("/bin/false", "false", NULL) == 0);
    puts("}");
}
