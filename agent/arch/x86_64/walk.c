#include "agent/arch/x86_64/walk.h"

#include <string.h>
#include <sys/syscall.h>

#include "agent/arch/x86_64/decode.h"

enum { MAX_STEPS = 6000, MAX_FRAME = RULE_MAX_OFFSET };

/* A path's facts. */
enum {
    SP_LOST = 1,     /* `sp` no longer holds */
    FP_KNOWN = 2,    /* `fp` holds */
    FP_PUSHED = 4,   /* on this path, so what is popped was still in the register where the walk began */
    FP_RESTORED = 8, /* from `saved_fp` */
    SAW_CALL = 16,   /* the first was made at `call_sp` */
};

static void queue(struct code_walk *walk, struct x86_path path, uintptr_t at) {
    for (unsigned i = 0; i < walk->count; i++)
        if (walk->paths[i].at == at)
            return;
    path.at = at;
    if (walk->count < WALK_MAX_PATHS)
        walk->paths[walk->count++] = path;
}

static void set_sp_from_fp(struct x86_path *path, int32_t offset) {
    if (path->facts & FP_KNOWN) {
        path->sp = path->fp + offset;
        path->facts &= ~SP_LOST;
    } else {
        *path = (struct x86_path){.at = path->at, .sp = offset, .base = RULE_FP, .facts = FP_KNOWN};
    }
}

static void pop_fp(struct x86_path *path) {
    path->facts = (path->facts & ~FP_KNOWN) | FP_RESTORED;
    path->saved_fp = path->sp;
    path->sp += 8;
}

/* False when the path ends here. Jumps go on as new paths, so that a loop is followed once. */
static bool advance(struct code_walk *walk, struct x86_path *path, struct x86_instruction instruction) {
    path->at += instruction.length;
    bool is_far = instruction.value > MAX_FRAME || instruction.value < -MAX_FRAME;
    int32_t amount = is_far ? 2 * MAX_FRAME : instruction.value;
    switch (instruction.effect) {
    case X86_PUSH_FP:
        path->facts |= FP_PUSHED;
        /* fall through */
    case X86_MOVE_SP:
        path->sp += amount;
        break;
    case X86_LEAVE:
        set_sp_from_fp(path, 0);
        /* fall through */
    case X86_POP_FP:
        pop_fp(path);
        break;
    case X86_SP_FROM_FP:
        set_sp_from_fp(path, amount);
        break;
    case X86_FP_FROM_SP:
        path->fp = path->sp + amount;
        if (!(path->facts & SP_LOST))
            path->facts |= FP_KNOWN;
        break;
    case X86_LOSE_SP:
        path->facts |= SP_LOST;
        break;
    case X86_CALL:
        if (!(path->facts & (SAW_CALL | SP_LOST))) {
            path->call_sp = path->sp;
            path->facts |= SAW_CALL;
        }
        break;
    case X86_BRANCH:
    case X86_JUMP:
        queue(walk, *path, path->at + (uintptr_t)instruction.value);
        return instruction.effect == X86_BRANCH;
    case X86_RETURN:
    case X86_DEAD_END:
        return false;
    case X86_PLAIN:
        break;
    }
    return path->sp < MAX_FRAME && path->sp > -MAX_FRAME;
}

/* After a call that never returns, a path runs on into the next function. The stack is 16-byte aligned at a call,
 * which shows that up: that function's return leaves SP where it was at the call, 8 bytes out. */
static bool is_true_return(const struct x86_path *path) {
    if (path->facts & SP_LOST || path->sp < 0)
        return false;
    return !(path->facts & SAW_CALL) || (path->sp + 8 - path->call_sp) % 16 == 0;
}

static bool fetch(struct prober *prober, uintptr_t address, struct x86_instruction *instruction) {
    uint8_t code[X86_LOOKAHEAD];
    if (!memory_read(prober, address, code, sizeof code))
        return false;
    *instruction = x86_decode(code);
    return true;
}

/* Ends at `goal`, or with no goal at a return. */
static bool explore(struct code_walk *walk, struct prober *prober, struct x86_path *path, uintptr_t goal) {
    walk->paths[0] = *path;
    walk->count = 1;
    for (unsigned next = 0, steps = 0; next < walk->count; next++) {
        *path = walk->paths[next];
        for (struct x86_instruction instruction; steps++ < MAX_STEPS && fetch(prober, path->at, &instruction);) {
            bool arrived = goal ? path->at == goal : instruction.effect == X86_RETURN && is_true_return(path);
            if (arrived)
                return true;
            if (!advance(walk, path, instruction))
                break;
        }
    }
    return false;
}

bool x86_infer_rule(struct code_walk *walk, struct prober *prober, uintptr_t pc, bool after_call, struct rule *rule) {
    struct x86_path path = {.at = pc, .base = RULE_SP, .facts = after_call ? SAW_CALL : 0};
    if (!explore(walk, prober, &path, 0))
        return false;
    int64_t cfa = path.sp + 8;
    bool fp_is_on_stack = path.facts & FP_RESTORED && !(path.facts & FP_PUSHED);
    *rule = rule_make(path.base, cfa, fp_is_on_stack ? rule_slot(path.saved_fp - cfa) : RULE_UNCHANGED, rule_slot(-8));
    rule->inferred = true;
    return true;
}

/* The nearest `push rbp` before pc that has `mov rbp, rsp` close behind it; or 0. */
static uintptr_t find_prologue(struct prober *prober, uintptr_t pc) {
    enum { FURTHEST = 16 * 1024, GAP = 24 };
    uint8_t code[3];
    for (uintptr_t at = pc - 4, move = 0; pc - at < FURTHEST && memory_read(prober, at, code, sizeof code); at--) {
        bool is_move = code[0] == 0x48 && code[1] == 0x89 && code[2] == 0xe5, is_push = code[0] == 0x55;
        if (is_move)
            move = at;
        else if (is_push && move - at < GAP)
            return at;
    }
    return 0;
}

static struct x86_path follow_to_first_call(struct code_walk *walk, struct prober *prober, uintptr_t start) {
    struct x86_path path = {.at = start, .base = RULE_SP};
    struct x86_instruction instruction;
    while (!(path.facts & SAW_CALL) && path.at - start < MAX_STEPS && fetch(prober, path.at, &instruction))
        if (!advance(walk, &path, instruction))
            break;
    return path;
}

bool x86_infer_fp(struct code_walk *walk, struct prober *prober, uintptr_t start, uintptr_t pc, int64_t *distance) {
    struct x86_path path = {.at = start ? start : find_prologue(prober, pc), .base = RULE_SP};
    /* Where a switch hides the way there, the frame is as it was at the first call. */
    if (!explore(walk, prober, &path, pc))
        path = follow_to_first_call(walk, prober, start);
    *distance = (int64_t)path.fp - path.sp;
    return path.base == RULE_SP && (path.facts & (FP_KNOWN | SP_LOST)) == FP_KNOWN;
}

bool x86_follows_call(struct prober *prober, uintptr_t address) {
    enum { LONGEST_CALL = 7 };
    uint8_t code[LONGEST_CALL + X86_LOOKAHEAD] = {0};
    if (!memory_read(prober, address - LONGEST_CALL, code, LONGEST_CALL))
        return false;
    for (unsigned length = 2; length <= LONGEST_CALL; length++) {
        const uint8_t *first = &code[LONGEST_CALL - length];
        bool may_be_call = *first == 0xe8 || *first == 0xff;
        if (!may_be_call)
            continue;
        struct x86_instruction instruction = x86_decode(first);
        if (instruction.effect == X86_CALL && instruction.length == length)
            return true;
    }
    return false;
}

uintptr_t x86_caller_of_vfork(struct prober *prober, const struct registers *now) {
    enum { MOST_BYTES_BEFORE_CALL = 32 };
    enum { PUSH_RDI = 0x57, PUSH_RDX = 0x52 };                            /* glibc's and musl's next instruction */
    static const uint8_t call[] = {0xb8, SYS_vfork, 0, 0, 0, 0x0f, 0x05}; /* mov eax, SYS_vfork; syscall */
    uint8_t code[sizeof call + MOST_BYTES_BEFORE_CALL + sizeof call + 1];
    if (!memory_read(prober, now->pc - sizeof call, code, sizeof code))
        return 0;
    for (const uint8_t *at = code; at + sizeof call < code + sizeof code; at++)
        if (memcmp(at, call, sizeof call) == 0 && (at[sizeof call] == PUSH_RDI || at[sizeof call] == PUSH_RDX))
            return now->vfork_links[at[sizeof call] == PUSH_RDX];
    return 0;
}
