/* One binary serves machines without CUDA too. No test here may load a driver that works. */
#include "support/ramp.h"
#include "support/values.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *driver, *complaint;
} cases[] = {
    {"/no/such/libcuda.so", "the CUDA driver could not be loaded from NDE_CUDA_DRIVER: /no/such/libcuda.so"},
    {"libm.so.6", "NDE_CUDA_DRIVER: libm.so.6 has no cuInit"},
};

START_TEST(requests_say_what_is_missing_and_the_cpu_works_on)
{
    const char *complaint = cases[_i].complaint;
    setenv("NDE_CUDA_DRIVER", cases[_i].driver, 1);
    nde_scope *s = nde_scope_open(NULL);
    nde_array *x = ramp(s, 0, 1, 5);
    ck_assert_int_eq(nde_device_count(s, NDE_CUDA), 0);
    ck_assert_int_eq(nde_device_count(s, NDE_CPU), 1);

    nde_get_device_info(s, NDE_CUDA, 0, &(nde_device_info){.size = sizeof(nde_device_info)});
    expect_error(s, NDE_ERROR_DEVICE, complaint);
    nde_scope_set_device(s, NDE_CUDA, 0);
    expect_error(s, NDE_ERROR_DEVICE, complaint);
    expect_refusal(s, nde_create(s, NDE_SHAPE(5), NDE_CUDA, 0, true, NDE_INT32), NDE_ERROR_DEVICE, complaint);
    expect_refusal(s, nde_to_device(s, x, NDE_CUDA, 0), NDE_ERROR_DEVICE, complaint);

    char text[1024], start[8];
    const int64_t length = nde_describe_devices(s, text, sizeof text);
    ck_assert_msg(length == (int64_t)strlen(text) && strstr(text, complaint), "%s", text);
    ck_assert_int_eq(nde_describe_devices(s, NULL, 0), length);
    ck_assert_int_eq(nde_describe_devices(s, start, sizeof start), length);
    ck_assert_str_eq(start, "cpu: CP");
    ck_assert_int_eq(nde_describe_devices(s, NULL, 1), -1);
    expect_error(s, NDE_ERROR_ARGUMENT, "the buffer is NULL");

    nde_array *sum = nde_add(s, x, ramp(s, 1, 1, 5));
    ck_assert_int_eq(nde_device_of(sum), NDE_CPU);
    expect_ramp(s, sum, 1, 2);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, requests_say_what_is_missing_and_the_cpu_works_on, 0, COUNT(cases));
}
