#include "ops/nn/trials.h"

START_TEST(the_kernels_give_what_the_formulas_do)
{
    nde_scope *s = open_setup(_i % N_SETUPS);
    if (!s)
        return;
    try_layer(s, _i / N_SETUPS, (uint64_t)_i);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() == NDE_CPU)
        tcase_add_loop_test(tc, the_kernels_give_what_the_formulas_do, 0, N_LAYERS * N_SETUPS);
}
