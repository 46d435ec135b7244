/* wording.h: what a comparison or a verdict says, in sentences. Each note is appended with a NUL after it. */
#pragma once

#include "common/statistics/assessment.h"

/* One sentence: what changed, or what is missing. */
void wording_sum_up(struct buffer *out, const struct assessment *assessment);
/* What a reader should know to weigh it. `names` are the sides'. */
void wording_note_assessment(struct buffer *out, const struct assessment *assessment,
                             const char *const names[SIDE_COUNT]);
void wording_note_comparison(struct buffer *out, const struct comparison *comparison,
                             const char *const names[SIDE_COUNT]);
