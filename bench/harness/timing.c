#include "timing.h"

#include <stdlib.h>
#include <time.h>

static const double WARM_UP_SECONDS = 0.01, ROUND_SECONDS = 0.06;

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

double time_round(timed_work work, void *state)
{
    int64_t count = 1;
    double seconds;
    while ((seconds = work(state, count)) * (double)count < WARM_UP_SECONDS)
        count *= 2;
    return work(state, (int64_t)(ROUND_SECONDS / seconds) + 1);
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

void let_threads_settle(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 150000000}, NULL);
}
