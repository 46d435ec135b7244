#include "sidecar/supervisor/memory_guard.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/log.h"
#include "sidecar/memory.h"
#include "sidecar/shortage.h"

#define SHORTEST_INTERVAL (20 * MILLISECOND)
#define INTERVAL_PAST_HALF (100 * MILLISECOND)
#define USUAL_INTERVAL (2 * SECOND)

void memory_guard_open(struct memory_guard *guard, const struct sidecar_config *config) {
    *guard = (struct memory_guard){.config = config};
    if (!cgroup_open(&guard->cgroup) || !memory_has_own_container(config))
        return;
    shortage_share();
    guard->look_by = clock_steady();
}

void memory_guard_close(struct memory_guard *guard) {
    cgroup_close(&guard->cgroup);
}

void memory_guard_expect_worker(struct memory_guard *guard) {
    guard->workers_limit = guard->look_by ? cgroup_limit(&guard->cgroup) : 0;
}

static void set_cap(pid_t worker, size_t cap) {
    struct rlimit limit;
    if (prlimit(worker, RLIMIT_DATA, NULL, &limit) == 0 && limit.rlim_cur != cap)
        prlimit(worker, RLIMIT_DATA, &(struct rlimit){MIN(cap, limit.rlim_max), limit.rlim_max}, NULL);
}

static void restrain(const struct memory_guard *guard, pid_t worker, size_t limit, struct memory_verdict verdict) {
    bool was_lowered = !guard->workers_limit || limit < guard->workers_limit;
    if (was_lowered) { /* its queue and budgets are shares of the limit that it found */
        log_info("The memory limit is now %zu MiB, so the worker is started again.", limit >> 20);
        kill(worker, SIGKILL);
    } else if (verdict.must_end) {
        log_warning("The container is at its memory limit of %zu MiB, so the worker is ended.", limit >> 20);
        shortage_note(SHORTAGE_ENDED_WORKER);
        kill(worker, SIGKILL);
    } else {
        set_cap(worker, verdict.cap);
    }
}

void memory_guard_look(struct memory_guard *guard, pid_t worker) {
    int64_t now = clock_steady();
    if (!guard->look_by || now - guard->looked_at < SHORTEST_INTERVAL)
        return;
    guard->looked_at = now;
    guard->look_by = now + USUAL_INTERVAL;
    guard->is_short = false;
    size_t limit = cgroup_limit(&guard->cgroup);
    if (!limit)
        return;
    struct cgroup_use use = cgroup_use(&guard->cgroup);
    struct memory_verdict verdict = memory_judge(limit, memory_queue_bytes(guard->config, limit), use);
    if (cgroup_use_total(use) > limit / 2)
        guard->look_by = now + INTERVAL_PAST_HALF;
    guard->is_short = verdict.is_short;
    if (verdict.is_short)
        shortage_note(SHORTAGE_HELD_PROCESSES);
    if (worker)
        restrain(guard, worker, limit, verdict);
}
