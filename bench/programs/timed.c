/* Times one program for compare_programs.py, in a process of its own: timed PROGRAM INPUTS RESULT MODEL SECONDS
 * wall|cpu
 *
 * Saves the first run's result, and prints the median seconds of the later runs and the bytes of peak memory.
 */
#include "../harness/support.h"
#include "../harness/timing.h"
#include "programs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_SAMPLES = 1024 };
static const double SAMPLE_SECONDS = 0.02;

static double cpu_now(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static double status_bytes(const char *field)
{
    double kibibytes = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            kibibytes = strtod(line + strlen(field), NULL);
    if (status)
        fclose(status);
    return kibibytes * 1024;
}

/* Each result is waited for, as a step's loss would be, and at the end all else too. */
static double time_runs(nde_scope *s, const program *p, int64_t count, double (*read_clock)(void))
{
    const double start = read_clock();
    for (int64_t i = 0; i < count; i++) {
        nde_wait(s, p->run(s));
        nde_scope_reset(s);
    }
    nde_wait_all(s);
    require_ok(s, p->name);
    return (read_clock() - start) / (double)count;
}

int main(int argc, char **argv)
{
    const program *p = argc == 7 ? find_program(argv[1]) : NULL;
    if (!p)
        fail("usage: timed PROGRAM INPUTS RESULT MODEL SECONDS wall|cpu");
    double (*read_clock)(void) = strcmp(argv[6], "cpu") == 0 ? cpu_now : now;
    const double resident = status_bytes("VmRSS:");

    nde_scope *s = nde_scope_open(NULL), *scratch = nde_scope_open(NULL);
    nde_file *inputs = nde_file_open(s, argv[2], NULL);
    p->prepare(s, inputs, argv[4]);
    nde_file_close(inputs);
    nde_wait_all(s);
    require_ok(s, "preparing");
    nde_array *result = p->run(scratch);
    nde_save(scratch, argv[3], NULL, (nde_array *[]){p->trained ? p->trained(scratch) : result}, 1, NULL);
    nde_scope_reset(scratch);

    double samples[MOST_SAMPLES];
    int n_samples = 0;
    const double end = read_clock() + strtod(argv[5], NULL);
    for (int64_t count = 1; n_samples == 0 || (n_samples < MOST_SAMPLES && read_clock() < end);) {
        const double seconds = time_runs(scratch, p, count, read_clock);
        if (seconds * (double)count < SAMPLE_SECONDS)
            count *= 2;
        else
            samples[n_samples++] = seconds;
    }
    printf("%.9f %.0f\n", median(samples, n_samples), status_bytes("VmHWM:") - resident);
    nde_scope_close(scratch);
    return nde_scope_close(s);
}
