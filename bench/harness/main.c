/* Times ndengine beside the machine's limit. docs/benchmarks.md gives the method. */
#include "../limits/bandwidth.h"
#include "../limits/blas_alone.h"
#include "../limits/fma_peak.h"
#include "serve.h"
#include "standalone.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], BLAS_ALONE_FLAG) == 0)
        return blas_alone_main(argv[2], (int)strtol(argv[3], NULL, 10));
    if (argc == 3 && strcmp(argv[1], FMA_PEAK_FLAG) == 0)
        return fma_peak_main((int)strtol(argv[2], NULL, 10));
    if (argc == 3 && strcmp(argv[1], "--read-bandwidth") == 0)
        return printf("%.0f\n", measure_bandwidth(TRAFFIC_READ, (int)strtol(argv[2], NULL, 10))) < 0;
    static bench_plan plan;
    make_plan(&plan, argc, argv);
    if (plan.serve)
        return serve(&plan);
    return plan.check_only ? check_rows(&plan) : time_rows(&plan);
}
