/* traffic.h: how much work each profile saw. Profiles count no requests, but traffic moves all functions alike and a
 * release seldom does. So the functions that have kept in step with each other are the measure of it. */
#pragma once

#include "common/statistics/panel.h"

/* Fills `work`, by observation. On the base side it adds up to the same as the lengths. False if memory runs out.
 * `is_disputed` is whether it has gone by a minority of the functions. */
MUST_USE bool traffic_find_work(const struct evidence *evidence, double *work, bool *is_disputed);

/* The least and the most of a function's amount that may come with time and not with traffic, as a timer's does. */
struct fixed_part {
    double least, most;
};
/* The panels' exposures are the work. */
struct fixed_part traffic_find_fixed_part(const struct evidence *evidence, const struct panel panels[SIDE_COUNT],
                                          const double *amounts);

/* By what factor's logarithm the whole could have moved up (direction 1) or down (-1) through traffic alone, going by
 * how it swung and drifted within the sides. The panels' exposures are the lengths. */
double traffic_find_leeway(const struct panel panels[SIDE_COUNT], const double *wholes, int direction);
