/* tokens.h: splits a script into words and signs, in constant memory. It knows just enough JavaScript to pass over
 * comments, strings, templates and regular expressions. */
#pragma once

#include "sidecar/source_maps/stream.h"

enum { TOKEN_MAX_WORD_BYTES = 95, TOKEN_MAX_TEMPLATES = 64 };

/* Any other kind is a sign, such as '{'. */
enum { TOKEN_END = -1, TOKEN_WORD = 256, TOKEN_LITERAL };

struct token {
    int kind;
    uint32_t offset;                     /* in UTF-16 units, with no byte order mark */
    char word[TOKEN_MAX_WORD_BYTES + 1]; /* cut to fit; "" unless it is a word */
};

struct tokens {
    uint32_t offset; /* of what comes next; at the end, the script's length */
    bool is_astray;  /* something was never closed, so the tokens may be wrong */
    /* private */
    struct stream stream;
    bool expects_value, is_after_dot;
    unsigned templates, braces[TOKEN_MAX_TEMPLATES]; /* how many are open in each ${ } */
};

void tokens_open(struct tokens *tokens, struct extent script, struct effort *effort);
void tokens_next(struct tokens *tokens, struct token *out);
