#include "serve.h"
#include "../limits/limit.h"
#include "support.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *json_bool(bool value)
{
    return value ? "true" : "false";
}

static void print_dtype_and_shape(nde_dtype dtype, const int64_t *shape, int32_t rank)
{
    printf("\"dtype\": \"%s\", \"shape\": [", nde_dtype_name(dtype));
    for (int32_t axis = 0; axis < rank; axis++)
        printf("%s%" PRId64, axis ? ", " : "", shape[axis]);
    putchar(']');
}

static void print_row(const bench_row *row, nde_device_type device)
{
    char label[128];
    row_label(row, label, sizeof label);
    printf("{\"name\": \"%s\", \"label\": \"%s\", \"tolerance\": %.17g, \"limit_target\": %.17g, \"host_only\": %s, "
           "\"operands\": [",
           row->name, label, row->tolerance, limit_target(row, device), json_bool(row->kind == KIND_QUEUEING));
    for (int i = 0; i < row_operand_count(row); i++) {
        const bench_operand *operand = &row->operands[i];
        printf("%s{\"low\": %.17g, \"high\": %.17g, ", i ? ", " : "", operand->low, operand->high);
        print_dtype_and_shape(operand->dtype, operand->shape, operand_rank(operand));
        putchar('}');
    }
    fputs("]}", stdout);
}

static void greet(const bench_plan *plan)
{
    printf("{\"description\": \"%s\", \"threads\": %d, \"rows\": [", plan->machine, plan->threads);
    for (int i = 0; i < plan->row_count; i++) {
        fputs(i ? ", " : "", stdout);
        print_row(&plan->rows[i], plan->device);
    }
    puts("]}");
    fflush(stdout);
}

static void send_result(const bench_trial *trial)
{
    nde_array *result = trial->result;
    size_t bytes = (size_t)array_bytes(result);
    void *data = allocate(bytes);
    nde_read(trial->scope, result, data, nde_size(result), nde_dtype_of(result));
    require_ok(trial->scope, trial->row.name);
    printf("{\"allocated_only_result\": %s, \"compulsory_bytes\": %" PRId64 ", ",
           json_bool(trial->allocated_only_result), trial->compulsory_bytes);
    print_dtype_and_shape(nde_dtype_of(result), nde_shape(result), nde_ndim(result));
    puts("}");
    fwrite(data, 1, bytes, stdout);
    free(data);
}

/* Only the name matters here. The rest of the line describes the row to the peers. */
static const bench_row *row_to_load(const bench_plan *plan, const char *command)
{
    char name[64];
    if (sscanf(command, "load %63s", name) == 1)
        for (int i = 0; i < plan->row_count; i++)
            if (strcmp(plan->rows[i].name, name) == 0)
                return &plan->rows[i];
    fail("unexpected command: %s", command);
}

int serve(const bench_plan *plan)
{
    setpgid(0, 0);
    greet(plan);
    bench_trial trial = {0};
    bench_limit limit = {0};
    char command[4096];
    while (fgets(command, sizeof command, stdin)) {
        bool may_time = trial.scope && !plan->check_only;
        if (may_time && strcmp(command, "time\n") == 0) {
            printf("%.17g\n", trial_time(&trial));
        } else if (may_time && strcmp(command, "limit\n") == 0) {
            printf("%.17g\n", limit_time(&limit));
        } else {
            const bench_row *row = row_to_load(plan, command);
            if (trial.scope) {
                limit_close(&limit);
                trial_close(&trial);
            }
            trial = trial_open(row, NULL, plan->device);
            limit = limit_open(&trial, plan->threads);
            send_result(&trial);
        }
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
