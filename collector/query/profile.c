/* The pprof file to download. A few single profiles are merged from the files as they were uploaded. Anything more is
 * made from the stored stacks, which lack numeric labels and the addresses of code that has a source file. */
#include <errno.h>

#include "collector/query/walk.h"
#include "collector/store/load.h"
#include "common/pprof/origin.h"
#include "contract/sample_labels.h"

enum { MAX_FRAMES = PPROF_MAX_FRAMES / 2 }; /* in all stacks of a file that is made from a tree */

struct download {
    struct pprof profile;
    struct pprof_origin origin;
    int64_t duration;
};

static void release_download(struct download *download) {
    pprof_release(&download->profile);
    *download = (struct download){0};
}

/* ---- From files ---- */

/* EDOM if their columns differ, and EFBIG if together they are too large. */
static bool merge_files(sqlite3 *db, const struct query *query, const struct query_plan *plan, struct download *out,
                        struct error *err) {
    const struct selection *selection = &query->selection;
    const struct pprof_merging how = {.amount = PPROF_AMOUNT_MEASURED,
                                      .editor = query->editor,
                                      .choice = query->choice,
                                      .by_age = selection->by_age,
                                      .min_age = selection->min_age,
                                      .max_age = selection->max_age};
    AUTO(buffer_release) struct buffer file = {0};
    out->origin = (struct pprof_origin){.matched = (size_t)plan->matched, .untimed = (size_t)plan->untimed};
    for (const struct store_match *part = plan->parts.items; part < plan->parts.items + plan->parts.count; part++) {
        if (query->is_unwanted)
            return error_set(err, EAGAIN, "the query was given up");
        if (pprof_bytes(&out->profile) >= QUERY_MAX_MERGED_BYTES)
            return error_set(err, EFBIG, "the files are too large to merge");
        int64_t before = how.by_age ? pprof_total(&out->profile) : 0;
        if (!store_load_file(db, part->id, &file, err) ||
            !pprof_merge(&out->profile, file.data, file.length, &how, err))
            return false;
        if (how.by_age && pprof_total(&out->profile) == before) {
            out->origin.matched--; /* the ages asked for lie between those of its processes */
        } else {
            out->origin.merged++;
            out->duration = pprof_sum(out->duration, part->duration);
        }
    }
    return true;
}

/* Leaves `out` empty and succeeds where the stacks will do better. */
static bool try_files(sqlite3 *db, const struct query *query, struct download *out, struct error *err) {
    AUTO(query_plan_release) struct query_plan plan = {0};
    if (!query_plan_make(db, query, PLAN_FEW_SINGLES, &plan, err))
        return false;
    bool are_few_files = query->limit || plan.parts.count <= QUERY_FEW_PROFILES;
    for (size_t i = 0; i < plan.parts.count; i++)
        are_few_files &= !plan.parts.items[i].is_sum;
    if (!are_few_files || merge_files(db, query, &plan, out, err))
        return true;
    release_download(out);
    return err->code == EDOM || store_is_damage(err);
}

/* ---- From stacks. The tree's keys are locations, but those of the root's children are labels. ---- */

static uint32_t view_locations(struct walk *walk, uint32_t frame, uint32_t keys[PPROF_MAX_INLINED]) {
    keys[0] = walk->meanings[frame];
    if (!walk->is_labels[frame] || !walk->query->choice.group_key)
        return 1;
    keys[1] = walk_find_group(walk, keys[0]);
    return 2;
}

static bool has_values(const struct calltree *tree, uint32_t node) {
    for (size_t column = 0; column < tree->columns; column++)
        if (calltree_values(tree, node)[column])
            return true;
    return false;
}

static bool has_too_many_frames(struct calltree *tree, const struct names *names) {
    AUTO(release_memory) uint32_t *depths = tree->failed ? NULL : calloc(tree->count, sizeof *depths);
    tree->failed = !depths;
    size_t frames = 0;
    for (uint32_t node = 1; depths && node < tree->count; node++) {
        struct calltree_node link = tree->nodes[node];
        bool is_location = link.parent && link.key != CALLTREE_FOLDED;
        depths[node] = depths[link.parent] + (is_location ? names_count_lines(names, link.key) : 1);
        frames += has_values(tree, node) ? depths[node] : 0;
    }
    return frames > MAX_FRAMES;
}

static uint32_t copy_labels(struct pprof *into, const struct pprof *from, uint32_t id) {
    size_t count;
    const struct pprof_label *source = pprof_labels(from, id, &count);
    struct pprof_label labels[PPROF_MAX_LABELS] = {0};
    for (size_t i = 0; i < count; i++) {
        labels[i].key = pprof_string(into, pprof_text(from, source[i].key));
        labels[i].text = pprof_string(into, pprof_text(from, source[i].text));
    }
    return pprof_add_labels(into, labels, count);
}

static void add_samples(struct pprof *profile, const struct calltree *tree, const struct pprof *pool) {
    AUTO(release_memory) uint32_t *copies = calloc(pool->locations.count + 1, sizeof *copies);
    AUTO(release_memory) uint32_t *stack = calloc(tree->count, sizeof *stack);
    profile->failed |= !copies || !stack;
    for (uint32_t leaf = 1; leaf < tree->count && !profile->failed; leaf++) {
        if (!has_values(tree, leaf))
            continue;
        size_t depth = 0;
        uint32_t labels = 0;
        for (uint32_t node = leaf; node; node = tree->nodes[node].parent) {
            uint32_t key = tree->nodes[node].key;
            if (key == CALLTREE_FOLDED)
                stack[depth++] = pprof_add_frame(profile, FRAME_FOLDED, NULL, 0);
            else if (tree->nodes[node].parent)
                stack[depth++] = copies[key] = copies[key] ?: names_copy_location(profile, pool, key);
            else
                labels = copy_labels(profile, pool, key);
        }
        pprof_add_sample(profile, stack, depth, labels, calltree_values(tree, leaf));
    }
}

static bool add_up_stacks(sqlite3 *db, const struct query *query, struct download *out, struct error *err) {
    AUTO(walk_release) struct walk walk = walk_begin(db, query, (struct walk_manner){.keeps_columns = true}, err);
    AUTO(calltree_release) struct calltree tree = {0};
    if (!walk_into_tree(&walk, view_locations, &tree))
        return false;
    while (has_too_many_frames(&tree, &walk.names))
        calltree_fold(&tree, calltree_count_unfolded(&tree) * 2 / 3, walk.merged, NULL);
    if (tree.failed)
        return error_no_memory(err);
    *out = (struct download){.profile = walk.header.profile,
                             .origin = {.merged = (size_t)walk.merged,
                                        .matched = (size_t)walk.plan.matched,
                                        .untimed = (size_t)walk.plan.untimed,
                                        .unusable = (size_t)walk.skipped},
                             .duration = walk.duration};
    walk.header = (struct header){0};
    out->profile.time_nanos = walk.first;
    add_samples(&out->profile, &tree, &walk.names.pool);
    return true;
}

/* ---- The reply ---- */

/* What division leaves of one sample is carried to the next, so that the total is the average of the totals. */
static void average(struct download *download) {
    struct pprof *profile = &download->profile;
    int64_t count = (int64_t)download->origin.merged, carried[PPROF_MAX_COLUMNS] = {0};
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        int64_t *values = pprof_sample(profile, i).values;
        for (size_t column = 0; column < profile->column_count; column++) {
            int64_t value = pprof_sum(values[column], carried[column]);
            values[column] = value / count;
            carried[column] = value % count;
        }
    }
    download->duration /= count;
    download->origin.is_average = true;
}

bool query_profile(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    AUTO(release_download) struct download download = {0};
    if (!try_files(db, query, &download, err))
        return false;
    if (!download.origin.merged) {
        release_download(&download);
        if (!add_up_stacks(db, query, &download, err))
            return false;
    }
    if (!download.origin.merged)
        return error_set(err, ENOENT, "no profile matches");
    if (query->averages)
        average(&download);
    pprof_origin_write(&download.profile, &download.origin);
    download.profile.duration_nanos = download.duration;
    return pprof_write(&download.profile, out, err);
}
