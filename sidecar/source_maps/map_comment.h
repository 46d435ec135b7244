/* map_comment.h: finds the sourceMappingURL comment that ends a script. */
#pragma once

#include "sidecar/source_maps/stream.h"

enum { MAP_URL_MAX_BYTES = 1024 };

struct map_comment {
    enum { COMMENT_NONE, COMMENT_URL, COMMENT_INLINE, COMMENT_FAR } kind;
    char url[MAP_URL_MAX_BYTES];
    struct extent map; /* an inline one */
};

/* An inline map puts the comment's start megabytes from the end. Unless `may_go_far`, that gives COMMENT_FAR. */
void map_comment_find(struct extent script, bool may_go_far, struct effort *effort, struct map_comment *comment);
