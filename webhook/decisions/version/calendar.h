/* calendar.h: recognises dates and clock times. Each call gives the length of the one that `text` begins with, or 0. */
#pragma once

#include <stddef.h>

/* 20261225 or 2026-12-25, also with _ . or / between the parts. Digits may follow the first form. */
size_t calendar_match_date(const char *text);
/* A date with a time of day, a Unix time in seconds or finer, or 05:30:00. */
size_t calendar_match_time(const char *text);
