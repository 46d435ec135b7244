#include "collector/query/sides.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "collector/store/load.h"
#include "common/statistics/assessment.h"
#include "contract/sample_labels.h"

bool sides_plan(struct sides *sides, sqlite3 *db, const struct query *query, const char *const *versions,
                struct error *err) {
    sides->evidence = evidence_new();
    sides->evidence.are_snapshots = api_type_is_snapshot(query->selection.type);
    sides->asked = query;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct query *own = &sides->queries[side];
        *own = (struct query){.selection = side == SIDE_NEW ? query->selection : query->base,
                              .choice = side == SIDE_NEW ? query->choice : query->base_choice,
                              .limit = query->limit,
                              .heaviest = query->heaviest,
                              .editor = query->editor};
        own->selection.readable = query->selection.readable;
        own->selection.version = versions ? versions[side] : own->selection.version;
        sides->walks[side] = walk_begin(db, own, (struct walk_manner){.grain = PLAN_FINEST}, err);
        if (sides->walks[side].failed)
            return false;
    }
    return true;
}

void sides_release(struct sides *sides) {
    evidence_release(&sides->evidence);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        walk_release(&sides->walks[side]);
}

/* ---- One part ---- */

struct reader {
    struct evidence *evidence;
    struct walk *walk;
    uint32_t *functions; /* the evidence's id plus one, by the walk's */
    size_t capacity;
    uint32_t most_functions;
    struct buffer pod;
};

static void release_reader(struct reader *reader) {
    free(reader->functions);
    buffer_release(&reader->pod);
}

/* TABLE_NONE for a new function that there is no room for. */
static uint32_t function_at(struct reader *reader, uint32_t location, uint32_t line) {
    struct names *names = &reader->walk->names;
    uint32_t shown = names_show_function(names, location, line);
    reader->evidence->failed |=
        !shown || !array_reserve(&reader->functions, &reader->capacity, shown + 1, sizeof *reader->functions);
    if (reader->evidence->failed)
        return TABLE_NONE;
    if (!reader->functions[shown] && evidence_count_functions(reader->evidence) < reader->most_functions) {
        const struct pprof_function *function = pprof_function(&names->pool, shown);
        reader->functions[shown] =
            1 + evidence_find_function(reader->evidence, pprof_text(&names->pool, function->name),
                                       pprof_text(&names->pool, function->file));
    }
    return reader->functions[shown] - 1;
}

static bool is_beyond_heap(const struct walk *walk, uint32_t location) {
    const struct pprof *pool = &walk->names.pool;
    const struct pprof_location *place = pprof_location(pool, location);
    return place->line_count == 1 &&
           strcmp(pprof_text(pool, pprof_function(pool, place->lines[0].function)->name), FRAME_BEYOND_HEAP) == 0;
}

/* What a node's callees come under. */
struct standing {
    uint32_t depth; /* of open calls */
    bool is_left_out, is_folded;
};

static struct standing read_node(struct reader *reader, uint32_t node, struct standing standing) {
    const struct walk *walk = reader->walk;
    uint32_t frame = walk->stacks.tree.nodes[node].key;
    bool is_labels = frame != CALLTREE_FOLDED && walk->is_labels[frame];
    uint32_t location = frame == CALLTREE_FOLDED || is_labels ? 0 : walk->meanings[frame];
    standing.is_left_out |= location && standing.depth == 0 && is_beyond_heap(walk, location);
    standing.is_folded |= !location && !is_labels;
    if (standing.is_left_out)
        return standing;
    evidence_leave(reader->evidence, standing.depth);
    for (uint32_t line = location && !standing.is_folded ? names_count_lines(&walk->names, location) : 0; line--;) {
        uint32_t function = function_at(reader, location, line);
        if ((standing.is_folded = function == TABLE_NONE))
            break;
        evidence_enter(reader->evidence, function);
        standing.depth++;
    }
    double amount = (double)calltree_amount(&walk->stacks.tree, node);
    (standing.is_folded ? evidence_add_folded : evidence_add)(reader->evidence, amount);
    return standing;
}

static void read_stacks(struct reader *reader) {
    const struct walk *walk = reader->walk;
    const struct calltree *tree = &walk->stacks.tree;
    AUTO(release_memory) struct standing *standings = calloc(tree->count, sizeof *standings);
    if ((reader->evidence->failed |= !standings))
        return;
    evidence_add(reader->evidence, (double)calltree_amount(tree, 0));
    for (uint32_t node = 1; node < tree->count; node++)
        standings[node] = read_node(reader, node, standings[tree->nodes[node].parent]);
    evidence_leave(reader->evidence, 0);
    for (uint32_t i = 0; i < walk->stacks.folded_count; i++) {
        const struct folded_self self = walk->stacks.folded[i];
        uint32_t location = walk->is_labels[self.frame] ? 0 : walk->meanings[self.frame];
        uint32_t function = location ? function_at(reader, location, 0) : TABLE_NONE;
        if (function != TABLE_NONE)
            evidence_add_folded_self(reader->evidence, function, (double)self.amount);
    }
}

/* ---- One side ---- */

static bool read_side(struct sides *sides, enum side side, struct error *err) {
    struct walk *walk = &sides->walks[side];
    AUTO(release_reader)
    struct reader reader = {&sides->evidence, .walk = walk,
                            .most_functions = evidence_count_functions(&sides->evidence) + SIDES_MAX_FUNCTIONS};
    const struct pick_span by_time = {0}, by_age = {.is_of_age = true, .birth = sides->births[side]};
    pick_steadily(&walk->plan.parts, ASSESSMENT_MOST_OBSERVATIONS);
    while ((walk->merged < ASSESSMENT_FEWEST_TO_PASS || !evidence_is_full(&sides->evidence, side)) && walk_next(walk)) {
        const struct store_match *part = walk->part;
        bool has_ended;
        if (sides->asked->is_unwanted)
            return error_set(err, EAGAIN, "the query was given up");
        if (!store_load_pod(walk->db, part, &reader.pod, &has_ended, err))
            return false;
        if (has_ended && sides->births[side]) /* it is one process's heap at its worst, and no release's usual one */
            continue;
        evidence_begin(
            &sides->evidence,
            (struct observation){.side = side,
                                 .pod = buffer_text(&reader.pod),
                                 .time = pick_place(part, &by_time),
                                 .age = part->age >= 0 || sides->births[side] ? pick_place(part, &by_age) : 0,
                                 .length = sides->is_rate ? (double)part->duration / SECOND : part->profiles,
                                 .profiles = part->profiles});
        read_stacks(&reader);
    }
    sides->evidence.unread[side] = MAX(walk->plan.matched - walk->merged - walk->skipped, 0);
    evidence_note_sampling(&sides->evidence, &walk->header.profile);
    return !walk->failed && (!sides->evidence.failed || error_no_memory(err));
}

/* A plan has either only profiles with a duration, or none. */
static bool is_timed(const struct walk *walk) {
    return !walk->plan.parts.count || walk->plan.parts.items[0].duration > 0;
}

bool sides_read(struct sides *sides, struct error *err) {
    const struct walk *base = &sides->walks[SIDE_BASE], *new = &sides->walks[SIDE_NEW];
    sides->is_rate = !sides->evidence.are_snapshots && is_timed(base) && is_timed(new);
    if (!read_side(sides, SIDE_BASE, err) || !read_side(sides, SIDE_NEW, err))
        return false;
    return !base->merged || !new->merged || strcmp(header_unit(&base->header), header_unit(&new->header)) == 0 ||
           error_set(err, EINVAL, "the base is in %.64s and the new side in %.64s, so they cannot be compared",
                     header_unit(&base->header), header_unit(&new->header));
}

void sides_write(struct json_writer *json, const struct sides *sides) {
    walk_write_unit(json, header_unit(&sides->walks[SIDE_BASE].header));
    json_write_flag(json, "perSecond", sides->is_rate);
    json_begin_object(json, "sides");
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct walk *walk = &sides->walks[side];
        json_begin_object(json, side_name(side));
        json_write_integer(json, "matched", walk->plan.matched);
        json_write_integer(json, "untimed", walk->plan.untimed);
        json_write_integer(json, "skipped", walk->skipped);
        json_write_number(json, "whole", evidence_whole(&sides->evidence, side));
        walk_write_seconds(json, sides->evidence.are_snapshots ? 0 : walk->duration);
        walk_write_comments(json, walk, true);
        json_end_object(json);
    }
    json_end_object(json);
}
