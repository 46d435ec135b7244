/* Preloaded, it makes posix_spawn fail with EAGAIN while the file that $SHORTAGE_FILE names exists. */
#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *files,
                const posix_spawnattr_t *attributes, char *const argv[], char *const environment[]) {
    const char *sign = getenv("SHORTAGE_FILE");
    if (sign && access(sign, F_OK) == 0)
        return EAGAIN;
    __typeof__(posix_spawn) *real = dlsym(RTLD_NEXT, "posix_spawn");
    return real(pid, path, files, attributes, argv, environment);
}
