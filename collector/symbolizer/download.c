#include "collector/symbolizer/download.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#define SILENCE_SECONDS "30"

bool download_debug_file(const char *build_id, const char *max_bytes, struct buffer *path, struct error *err) {
    /* The library believes the size that the server states, and the kernel does not. */
    rlim_t most = strtoull(max_bytes, NULL, 10);
    signal(SIGXFSZ, SIG_IGN);
    if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){most, most}) != 0 ||
        setenv(DEBUGINFOD_MAXSIZE_ENV_VAR, max_bytes, 1) != 0 ||
        setenv(DEBUGINFOD_TIMEOUT_ENV_VAR, SILENCE_SECONDS, 1) != 0 ||
        setenv(DEBUGINFOD_RETRY_LIMIT_ENV_VAR, "0", 1) != 0)
        return error_errno(err, "limit the download");
    debuginfod_client *client = debuginfod_begin();
    if (!client)
        return error_no_memory(err);
    AUTO(release_memory) char *found = NULL;
    AUTO(release_fd) int fd = debuginfod_find_debuginfo(client, (const unsigned char *)build_id, 0, &found);
    debuginfod_end(client);
    if (fd == -EFBIG)
        return error_set(err, EFBIG, "the file is larger than the %s bytes that there is room for", max_bytes);
    if (fd == -EIO)
        return error_set(err, EIO, "the file could not be written, or is larger than %s bytes", max_bytes);
    if (fd < 0)
        return error_set(err, -fd, "%s", fd == -ETIME ? "it does not answer in time" : strerror(-fd));
    return buffer_append_text(path, found) || error_no_memory(err);
}
