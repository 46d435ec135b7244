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

bool memory_has_own_container(const struct sidecar_config *config) {
    return *config->pod && !config->for_podprof_run;
}

static bool is_lower_than_told(const struct sidecar_config *config, size_t container_limit) {
    return container_limit && (!config->memory_limit || container_limit < config->memory_limit);
}

size_t memory_queue_bytes(const struct sidecar_config *config, size_t container_limit) {
    if (!is_lower_than_told(config, container_limit))
        return config->queue_bytes;
    return MIN(config->queue_bytes, container_limit / 8);
}

struct sidecar_config memory_fit(const struct sidecar_config *config) {
    struct sidecar_config fitted = *config;
    AUTO(cgroup_close) struct cgroup cgroup;
    size_t limit = cgroup_open(&cgroup) && memory_has_own_container(config) ? cgroup_limit(&cgroup) : 0;
    fitted.queue_bytes = memory_queue_bytes(config, limit);
    if (is_lower_than_told(config, limit))
        fitted.memory_limit = limit;
    return fitted;
}

/* The queue and the kernel each have a share kept for them, and count for more once they have outgrown it. */
static size_t cap_beside(size_t container_limit, size_t queue_bytes, struct cgroup_use use) {
    size_t kernels_share = container_limit / 16;
    size_t others = MAX(queue_bytes, use.tmpfs) + MAX(kernels_share, use.kernel) + RESERVED_BYTES;
    return MAX(container_limit, others + LEAST_CAP_BYTES) - others;
}

size_t memory_cap(size_t container_limit, size_t queue_bytes) {
    return cap_beside(container_limit, queue_bytes, (struct cgroup_use){0});
}

struct memory_verdict memory_judge(size_t container_limit, size_t queue_bytes, struct cgroup_use use) {
    size_t cap = cap_beside(container_limit, queue_bytes, use), used = cgroup_use_total(use);
    size_t whole_cap = memory_cap(container_limit, queue_bytes);
    bool is_squeezed = cap < whole_cap && cap <= MAX(whole_cap / 2, LEAST_CAP_BYTES);
    return (struct memory_verdict){.cap = cap,
                                   .is_short = is_squeezed || used + RESERVED_BYTES > container_limit,
                                   .must_end = used + RESERVED_BYTES / 2 > container_limit};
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
