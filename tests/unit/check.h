/* check.h: cmocka, with the headers that it needs first. A failure leaves by longjmp, so tests avoid AUTO. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/cleanup.h"

#define TEST(claim) static void claim(void **state UNUSED)
