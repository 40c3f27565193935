/* The server example, with good and bad requests mixed among its threads. */
#include "running.h"
#include "support/notation.h"

static outcome run_server(const char *table, const char *threads, const char *input)
{
    path folder = temp_folder(), file = path_in(&folder, "table.npy");
    nde_scope *s = nde_scope_open(NULL);
    nde_save(s, file.text, NULL, (nde_array *[]){written(s, table)}, 1, NULL);
    close_scope(s);
    outcome result = run_example("server", ARGUMENTS(file.text, "--nearest", "2", "--threads", threads), input);
    remove_folder(&folder);
    return result;
}

/* At unit length, the rows are (1, 0), (0.8, 0.6), (0, 1), (-0.6, 0.8) and (0, 0). */
static const char table[] = "f32[[2 0] [4 3] [0 1] [-3 4] [0 0]]";

static const struct exchange {
    const char *request, *reply;
} exchanges[] = {
    {"0", "0 (1.000) 1 (0.800)\n"},
    {"1 5", "error: take: index 5 "},
    {"3\r", "3 (1.000) 2 (0.800)\n"},
    {"", "error: the request is empty\n"},
    {"0, 0, 2", "1 (0.984) 0 (0.894)\n"},
    {"1 two", "error: a request must be row numbers"},
    {"99999999999999999999", "error: take: index 9223372036854775807 "},
};

START_TEST(each_request_gets_its_own_reply)
{
    enum { REQUESTS = 20 * COUNT(exchanges) };
    char input[REQUESTS * 24], *end = input, wanted[100];
    for (int i = 0; i < REQUESTS; i++)
        end += sprintf(end, "%s\n", exchanges[i % COUNT(exchanges)].request);
    outcome result = run_server(table, _i ? "4" : "1", input);
    expect_success(&result);

    bool is_answered[REQUESTS] = {false};
    int n_replies = 0;
    for (const char *line = result.output; *line; line = strchr(line, '\n') + 1, n_replies++) {
        int asked = (int)strtol(line, NULL, 10);
        ck_assert(asked >= 1 && asked <= REQUESTS && !is_answered[asked - 1]);
        is_answered[asked - 1] = true;
        int length = sprintf(wanted, "%d: %s", asked, exchanges[(asked - 1) % COUNT(exchanges)].reply);
        ck_assert_msg(strncmp(line, wanted, (size_t)length) == 0, "wanted \"%s\", got \"%.80s\"", wanted, line);
    }
    ck_assert_int_eq(n_replies, REQUESTS);
}
END_TEST

START_TEST(survives_a_long_request)
{
    char input[10003] = {0};
    for (int i = 0; i < 10002; i++)
        input[i] = i % 2 == 0 ? '0' : i == 9999 ? '\n' : ' ';
    outcome result = run_server(table, "1", input);
    expect_success(&result);
    ck_assert_str_eq(result.output, "1: error: the request has too many rows\n2: 0 (1.000) 1 (0.800)\n");
}
END_TEST

static const struct refusal {
    const char *table, *threads;
    int status;
    const char *text;
} refusals[] = {
    {"f32[1 2]", "1", 1, "one array, which is 2-D"},
    {"f32[[1 2]]", "1", 1, "at most the number of rows, 1"},
    {"f32[[1] [nan]]", "1", 1, "NaN or infinite"},
    {table, "65", 2, "--threads must be at most 64"},
};

START_TEST(refuses_to_start)
{
    outcome result = run_server(refusals[_i].table, refusals[_i].threads, "0\n");
    expect_failure(&result, refusals[_i].status, refusals[_i].text);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, each_request_gets_its_own_reply, 0, 2);
    tcase_add_test(tc, survives_a_long_request);
    tcase_add_loop_test(tc, refuses_to_start, 0, COUNT(refusals));
}
