#include <math.h>

#include "agent/samplers/heap/poisson.h"
#include "tests/unit/check.h"

enum { MEAN = 512 * 1024 };

TEST(distance_is_the_inverse_of_the_exponential_distribution) {
    for (uint64_t random = UINT64_MAX; random > 1; random -= random / 7 + 1) {
        double wanted = -log((double)(random | 1) / 0x1p64) * MEAN, got = (double)poisson_distance(random, MEAN);
        if (fabs(got - wanted) > 40 + wanted / 1e5)
            fail_msg("%g for %g", got, wanted);
    }
}

TEST(weight_is_the_size_over_its_chance) {
    for (uint64_t size = 1; size < UINT64_C(1) << 40; size += size / 3 + 1) {
        double wanted = (double)size / -expm1(-(double)size / MEAN), got = (double)poisson_weight(size, MEAN);
        if (fabs(got / wanted - 1) > 1e-4)
            fail_msg("%g for %g", got, wanted);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(distance_is_the_inverse_of_the_exponential_distribution),
        cmocka_unit_test(weight_is_the_size_over_its_chance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
