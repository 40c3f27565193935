#include "plan.h"
#include "../limits/gpu_limit.h"
#include "support.h"

#include <getopt.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] = "usage: bench [--device cpu|cuda] [--rounds N] [--no-limit] [--check-only] [REGEX]\n"
                            "  REGEX         only the rows whose names match\n"
                            "  --rounds N    the median of N rounds (default 5)\n"
                            "  --no-limit    leave out the machine's limit, for a clean profile\n"
                            "  --check-only  run each row once at a small size and check it; time nothing\n";

static nde_device_type parse_device(const char *text)
{
    if (strcmp(text, "cpu") == 0)
        return NDE_CPU;
    if (strcmp(text, "cuda") == 0)
        return NDE_CUDA;
    fail("--device is cpu or cuda, not '%s'", text);
}

static int parse_rounds(const char *text)
{
    char *end;
    long rounds = strtol(text, &end, 10);
    if (*end || rounds < 1 || rounds > MAX_ROUNDS)
        fail("--rounds is from 1 to %d, not '%s'", MAX_ROUNDS, text);
    return (int)rounds;
}

/* Returns the rows' pattern. */
static const char *parse_arguments(bench_plan *plan, int argc, char **argv)
{
    static const struct option options[] = {{"device", required_argument, NULL, 'd'},
                                            {"rounds", required_argument, NULL, 'r'},
                                            {"no-limit", no_argument, NULL, 'n'},
                                            {"check-only", no_argument, NULL, 'c'},
                                            {"serve", no_argument, NULL, 's'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'd':
            plan->device = parse_device(optarg);
            break;
        case 'r':
            plan->rounds = parse_rounds(optarg);
            break;
        case 'n':
            plan->with_limits = false;
            break;
        case 'c':
            plan->check_only = true;
            break;
        case 's':
            plan->serve = true;
            break;
        default:
            fputs(USAGE, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? EXIT_SUCCESS : EXIT_FAILURE);
        }
    }
    if (argc - optind > 1)
        fail("give one pattern; 'add|sum' selects both");
    return optind < argc ? argv[optind] : "";
}

static void select_rows(bench_plan *plan, const char *pattern)
{
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        fail("'%s' is not a regular expression", pattern);
    if (row_count > MAX_ROWS)
        fail("there are more rows than MAX_ROWS");
    bench_scale scale = plan->check_only ? SCALE_CHECK : plan->device == NDE_CUDA ? SCALE_GPU : SCALE_CPU;
    for (int i = 0; i < row_count; i++) {
        bench_row row = row_at(i, scale);
        if (row_runs_on(&row, plan->device) && regexec(&regex, row.name, 0, NULL, 0) == 0)
            plan->rows[plan->row_count++] = row;
    }
    regfree(&regex);
    if (plan->row_count == 0)
        fail("no row of this device matches '%s'", pattern);
}

static void find_processor_name(char name[128])
{
    FILE *file = fopen("/proc/cpuinfo", "r");
    if (!file)
        return;
    char line[256];
    while (fgets(line, sizeof line, file) && sscanf(line, "model name : %127[^\n]", name) != 1)
        continue;
    fclose(file);
}

static void find_machine(bench_plan *plan)
{
    if (plan->device == NDE_CUDA)
        gpu_start(plan->machine, sizeof plan->machine);
    nde_scope *s = nde_scope_open(NULL);
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    nde_get_engine_config(s, &config);
    nde_scope_set_device(s, plan->device, 0);
    require_ok(s, "cannot start ndengine on this device");
    plan->threads = config.threads;
    if (plan->device == NDE_CPU) {
        char name[128] = "CPU";
        find_processor_name(name);
        snprintf(plan->machine, sizeof plan->machine, "%s, %s, threads: %d", name, config.isa, plan->threads);
    }
    nde_scope_close(s);
}

void make_plan(bench_plan *plan, int argc, char **argv)
{
    *plan = (bench_plan){.device = NDE_CPU, .with_limits = true, .rounds = 5};
    const char *pattern = parse_arguments(plan, argc, argv);
    if (!plan->check_only && getenv("NDE_TEST_STAND_IN"))
        fail("NDE_TEST_STAND_IN is set, and a stand-in's timings mean nothing: use --check-only");
    select_rows(plan, pattern);
    find_machine(plan);
}
