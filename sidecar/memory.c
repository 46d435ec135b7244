#include "sidecar/memory.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "common/log.h"

enum {
    MIB = 1 << 20,
    LEAST_CAP_BYTES = 8 * MIB,
    RESERVED_BYTES = 8 * MIB, /* the supervisor, the agent's files, `status`, and the code that is running */
    LARGE_BLOCK_BYTES = 128 * 1024,
    RESOLVER_STACK_BYTES = 256 * 1024,
};

size_t memory_cap(size_t container_limit, size_t queue_bytes) {
    size_t kernels_share = container_limit / 16;
    size_t others = queue_bytes + RESERVED_BYTES + kernels_share;
    return MAX(container_limit, others + LEAST_CAP_BYTES) - others;
}

void memory_confine(const struct sidecar_config *config) {
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES); /* fixed, so that large blocks always go back to the kernel */
    pthread_attr_t threads;
    if (pthread_attr_init(&threads) == 0) { /* libcurl looks names up in threads, whose stacks count */
        pthread_attr_setstacksize(&threads, RESOLVER_STACK_BYTES);
        pthread_setattr_default_np(&threads);
        pthread_attr_destroy(&threads);
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* a core file would hold the token */
    rlim_t cap = memory_cap(config->memory_limit, config->queue_bytes);
    if (config->memory_limit && setrlimit(RLIMIT_DATA, &(struct rlimit){cap, cap}) != 0)
        log_warning("The worker's memory cannot be capped: %m.");
}
