/* function_head.h: finds the word of a script that gave a function its name. No I/O.
 *
 * A map has names for words, not for functions, and V8 places a function at its parameters. The word that is there, or
 * nearest, is often a parameter or a neighbour. So a word counts only where it declares the name that V8 reports. */
#pragma once

#include <stddef.h>

struct function_head {
    size_t start;      /* of the keywords and name before the parameters */
    size_t word;       /* where the name is declared */
    size_t word_bytes; /* how much of the name that is: in `a.parse`, only `a`. 0 if there is no such word */
};

/* `text` is code around the function, which V8 says is at text[start]. A NUL ends it. */
struct function_head function_head_find(const char *text, size_t start, const char *name);
