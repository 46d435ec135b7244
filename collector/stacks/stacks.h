/* stacks.h: the stored call tree of one profile or of a sum, read back. stacks.proto explains terms and frames. */
#pragma once

#include "collector/stacks/calltree.h"
#include "collector/stacks/stacks.pb-c.h"
#include "common/buffer.h"

enum { STACKS_MAX_BYTES = 128 * 1024 * 1024 /* once expanded */ };

/* Either a row of the store's terms or, with id 0, a packed Kept__Term. */
struct term {
    int64_t id;
    const uint8_t *text;
    size_t length;
};

struct frame_line {
    uint64_t term, number;
};

/* The amount of the folded stacks that ended in a frame. */
struct folded_self {
    uint32_t frame;
    int64_t amount;
};

struct stacks {
    const Kept__Header *header; /* has a column or more */
    struct calltree tree;       /* its keys are frames, and each node is followed at once by its callees */
    struct term *terms;
    struct frame_line *lines;
    uint32_t *frame_starts; /* frame F has the lines from frame_starts[F] up to frame_starts[F + 1] */
    struct folded_self *folded;
    uint32_t term_count, frame_count, folded_count;
    /* private */
    Kept__Stacks *kept;
};

/* Start from {0}, and release it whatever the outcome. EINVAL if the bytes are damaged. */
MUST_USE bool stacks_read(struct stacks *stacks, const void *bytes, size_t size, struct error *err);
void stacks_release(struct stacks *stacks);
/* Appends a protobuf message. */
bool stacks_pack(struct buffer *out, const ProtobufCMessage *message);
