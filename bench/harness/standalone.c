#include "standalone.h"
#include "../limits/limit.h"
#include "cross_check.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    double ours, spread, limit;
    bool correct, allocated_only_result;
} outcome;

int check_rows(const bench_plan *plan)
{
    int failures = 0;
    for (int i = 0; i < plan->row_count; i++) {
        bench_trial trial = trial_open(&plan->rows[i], NULL, plan->device);
        bool correct = cross_check(&trial);
        if (plan->with_limits) {
            /* Opening a GPU's limit checks it too. */
            bench_limit limit = limit_open(&trial, plan->threads);
            limit_close(&limit);
        }
        bool wasteful = trial.row.allocates_only_result && !trial.allocated_only_result;
        printf("%s: %s%s\n", trial.row.name, correct ? "ok" : "WRONG", wasteful ? ", but allocated temporaries" : "");
        failures += !correct;
        trial_close(&trial);
    }
    printf("%d of %d rows are correct.\n", plan->row_count - failures, plan->row_count);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

static outcome measure(const bench_plan *plan, const bench_row *row)
{
    bench_trial trial = trial_open(row, NULL, plan->device);
    /* On the CPU the check is left to --check-only and compare.py, so that a profile shows the row alone. */
    outcome result = {.correct = plan->device == NDE_CPU || cross_check(&trial),
                      .allocated_only_result = trial.allocated_only_result};
    if (result.correct) {
        bench_limit limit = plan->with_limits ? limit_open(&trial, plan->threads) : (bench_limit){0};
        double ours[MAX_ROUNDS], limits[MAX_ROUNDS];
        for (int round = 0; round < plan->rounds; round++) {
            ours[round] = trial_time(&trial);
            limits[round] = plan->with_limits ? limit_time(&limit) : 0;
        }
        result.ours = median(ours, plan->rounds);
        result.spread = (ours[plan->rounds - 1] - ours[0]) / result.ours;
        result.limit = median(limits, plan->rounds);
        limit_close(&limit);
    }
    trial_close(&trial);
    return result;
}

static void print_time_cell(double seconds)
{
    static const char *const units[] = {"ns", "us", "ms"};
    double value = seconds * 1e9;
    int unit = 0;
    for (; unit < 2 && value >= 999.5; unit++)
        value /= 1000;
    printf(" %6.*f %s |", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value, units[unit]);
}

static void print_line(const bench_row *row, const outcome *result)
{
    char label[128];
    row_label(row, label, sizeof label);
    printf("| %-40s |", label);
    if (result->correct) {
        print_time_cell(result->ours);
        printf(" %5.0f%% |", 100 * result->spread);
    } else {
        printf(" %9s | %6s |", "WRONG", "");
    }
    if (result->limit > 0) {
        print_time_cell(result->limit);
        printf(" %7.0f%% |\n", 100 * result->limit / result->ours);
    } else {
        printf(" %9s | %8s |\n", "", "");
    }
    fflush(stdout);
}

static void print_limit_target(const bench_plan *plan, const outcome *results, bool for_matmul)
{
    int count = 0, missed = 0;
    for (int i = 0; i < plan->row_count; i++) {
        const bench_row *row = &plan->rows[i];
        double target = limit_target(row, plan->device);
        if (target == 0 || (row->kind == KIND_MATMUL) != for_matmul)
            continue;
        if (count++ == 0)
            printf("- %s, at least %.0f%% of %s:", for_matmul ? "matmul" : "element-wise work, chains and reductions",
                   100 * target, for_matmul ? "plain cuBLAS" : "the copy's bandwidth");
        if (!results[i].correct || results[i].limit < target * results[i].ours)
            printf("%s %s", missed++ ? "," : " MISSED by", row->name);
    }
    if (count)
        puts(missed ? "" : " met");
}

static void print_targets(const bench_plan *plan, const outcome *results)
{
    putchar('\n');
    for (int i = 0; i < plan->row_count; i++)
        if (plan->rows[i].allocates_only_result)
            printf("- %s allocates only its result: %s\n", plan->rows[i].name,
                   results[i].allocated_only_result ? "met" : "MISSED");
    if (plan->device == NDE_CPU)
        return;
    if (plan->with_limits) {
        print_limit_target(plan, results, false);
        print_limit_target(plan, results, true);
    }
    puts("- chain_large at 3x PyTorch, queue_add in half of PyTorch's time: not measured; "
         "run make bench BENCH_ARGS=\"--device cuda\"");
}

int time_rows(const bench_plan *plan)
{
    printf("%s; rounds: %d\n\n", plan->machine, plan->rounds);
    printf("| %-40s |  ndengine | spread |     limit | of limit |\n", "row");
    puts("| ---------------------------------------- | --------: | -----: | --------: | -------: |");
    let_threads_settle();
    outcome results[MAX_ROWS];
    bool all_correct = true;
    for (int i = 0; i < plan->row_count; i++) {
        results[i] = measure(plan, &plan->rows[i]);
        print_line(&plan->rows[i], &results[i]);
        all_correct = all_correct && results[i].correct;
    }
    print_targets(plan, results);
    return all_correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
