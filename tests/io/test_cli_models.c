/* The nde command, on models. */
#include "io/running_nde.h"
#include "support/tiny_onnx.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

#define ODD_NAME "\x1b[z"
#define ODD_NAME_SHOWN "\\x1b[z"

static void write_text(const char *name, const char *extension, const char *text)
{
    FILE *file = fopen(path_in(&folder, name, extension).path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void make_files(void)
{
    folder = temp_folder();
    proto pair = {0}, single = {0};
    add_input(&pair, "a", ONNX_FLOAT, "batch,2");
    add_input(&pair, "b=c", ONNX_FLOAT, "batch,2");
    add_node(&pair, onnx_node("plus", "Add", "a,b=c", "sum"));
    add_node(&pair, onnx_node(ODD_NAME, "Relu", "sum", "y"));
    add_node(&pair, onnx_node("minus", "Neg", "a", ODD_NAME "2"));
    add_output(&pair, "y", ONNX_FLOAT, "batch,2");
    add_output(&pair, ODD_NAME "2", ONNX_FLOAT, NULL);
    save_onnx(path_in(&folder, "pair", "onnx").path, &pair);
    add_input(&single, "x", ONNX_FLOAT, NULL);
    add_node(&single, onnx_node("", "Neg", "x", "y"));
    add_output(&single, "y", ONNX_FLOAT, NULL);
    save_onnx(path_in(&folder, "single", "onnx").path, &single);

    nde_scope *s = nde_scope_open(NULL);
    nde_array *arrays[] = {array_of(s, NDE_FLOAT32, NUMBERS(1, -5), NDE_SHAPE(1, 2)),
                           array_of(s, NDE_FLOAT32, NUMBERS(2, 3), NDE_SHAPE(1, 2)), vector_of(s, NDE_FLOAT64, 1)};
    nde_save(s, path_in(&folder, "a", "npy").path, NULL, arrays, 1, NULL);
    nde_save(s, path_in(&folder, "b", "npy").path, NULL, arrays + 1, 1, NULL);
    nde_save(s, path_in(&folder, "k=1", "npy").path, NULL, arrays + 2, 1, NULL);
    nde_save(s, path_in(&folder, "both", "npz").path, (const char *[]){"a", "b=c"}, arrays, 2, NULL);
    close_scope(s);
}

START_TEST(lists_a_model)
{
    expect_run("list pair.onnx", 0,
               "input   a        float32   (batch, 2)\n"
               "input   b=c      float32   (batch, 2)\n"
               "output  y        float32   (batch, 2)\n"
               "output  " ODD_NAME_SHOWN "2  float32   any shape\n"
               "     1  Add\n     1  Neg\n     1  Relu\n"
               "model: 3 nodes, 0 parameters, 0 B\n",
               true);
    expect_run("list --nodes pair.onnx", 0, "node    plus    Add   -> sum\nnode    " ODD_NAME_SHOWN "  Relu  -> y\n",
               false);
    expect_run("list --nodes a.npy", 1, "are for a model", false);
}
END_TEST

START_TEST(runs_and_prints)
{
    static const char want[] = "y  float32  (1, 2)\n[[3. 0.]]\n" ODD_NAME_SHOWN "2  float32  (1, 2)\n[[-1.  5.]]\n";
    expect_run("run pair.onnx b=c=b.npy a=a.npy", 0, want, true);
    expect_run("run pair.onnx both.npz", 0, want, true);
    expect_run("run pair.onnx a=both.npz b=c=b.npy --device cpu", 0, want, true);
    expect_run("run single.onnx b.npy", 0, "y  float32  (1, 2)\n[[-2. -3.]]\n", true);
}
END_TEST

START_TEST(saves_outputs_and_inner_tensors)
{
    expect_run("run pair.onnx both.npz -o out.npz", 0, "y  float32  (1, 2)\n", false);
    expect_run("show out.npz y", 0, "[[3. 0.]]\n", false);
    expect_run("run -q pair.onnx both.npz --output sum --output minus -o out.npz", 0, "", true);
    expect_run("show out.npz sum", 0, "[[ 3. -2.]]\n", false);
    expect_run("run -q pair.onnx a.npy --output minus -o out.npy", 0, "", true);
    expect_run("show out.npy", 0, "[[-1.  5.]]\n", false);
}
END_TEST

START_TEST(keeps_inputs_and_old_outputs)
{
    ck_assert_int_eq(symlink("a.npy", path_in(&folder, "link", "npy").path), 0);
    expect_run("run single.onnx a.npy -o ./a.npy", 1, "./a.npy is one of the inputs", false);
    expect_run("run single.onnx x=a.npy -o link.npy", 1, "link.npy is one of the inputs", false);
    expect_run("run single.onnx k=1.npy -o a.npy", 1, "float64", false);
    expect_run("show a.npy", 0, "[[ 1. -5.]]\n", false);
}
END_TEST

START_TEST(runs_an_mxnet_pair)
{
    write_text("net-symbol", "json",
               "{\"nodes\": [{\"op\": \"null\", \"name\": \"data\", \"inputs\": []},"
               "{\"op\": \"null\", \"name\": \"w\", \"inputs\": []},"
               "{\"op\": \"elemwise_add\", \"name\": \"sum\", \"inputs\": [[0, 0, 0], [1, 0, 0]]}],"
               "\"arg_nodes\": [0, 1], \"heads\": [[2, 0, 0]]}");
    nde_scope *s = nde_scope_open(NULL);
    for (int i = 0; i < 2; i++) {
        nde_array *w = array_of(s, NDE_FLOAT32, NUMBERS(10 + i, 10), NDE_SHAPE(1, 2));
        nde_save(s, path_in(&folder, i ? "other" : "net-0000", "params").path, (const char *[]){"arg:w"}, &w, 1, NULL);
    }
    close_scope(s);
    expect_run("list net-symbol.json", 0, "1 parameter, 8 B\n", false);
    expect_run("run net-symbol.json a.npy -o net-0000.params", 1, "may hold a model's weights", false);
    expect_run("run net-symbol.json a.npy", 0, "[[11.  5.]]\n", false);
    expect_run("run net-symbol.json a.npy --params other.params", 0, "[[12.  5.]]\n", false);
}
END_TEST

START_TEST(benches_with_made_up_inputs)
{
    expect_run("bench --runs 2 pair.onnx", 0, "a  float32  (1, 2)\ninput      b=c  float32  (1, 2)\n", false);
    expect_run("bench --runs 2 pair.onnx a=7x2", 0, "b=c  float32  (7, 2)\n", false);
    expect_run("bench --runs 2 pair.onnx both.npz", 0, "the median of 2 runs", false);
    expect_run("bench --runs 1 pair.onnx", 0, "  " ODD_NAME_SHOWN "\n", false);
    expect_run("bench --runs 1 --layers 1 pair.onnx", 0, "shows all\n", false);
    expect_run("bench --runs 1 single.onnx 2,3,4", 0, "100.0%       1  Neg\n", false);
    expect_run("bench single.onnx", 1, "does not declare a shape for 'x'", false);
    expect_run("bench pair.onnx a=7x3", 1, "(batch, 2)", false);
    expect_run("bench single.onnx 999999999999x999999999999", 1, "nde: ", false);
}
END_TEST

START_TEST(says_what_is_wrong)
{
    proto graph = {0};
    add_input(&graph, "x", ONNX_FLOAT, NULL);
    add_node(&graph, onnx_node("", "Levitate", "x", "y"));
    add_output(&graph, "y", ONNX_FLOAT, NULL);
    save_onnx(path_in(&folder, "novel", "onnx").path, &graph);
    write_text("text", "npy", "neither arrays nor a model");

    expect_run("list novel.onnx", 1, "Levitate", false);
    expect_run("list text.npy", 1, "text.npy: ", false);
    expect_run("run absent.onnx", 1, "absent.onnx: cannot open it", false);
    expect_run("run pair.onnx a.npy", 1, "has 2 inputs, so say which one a.npy is for", false);
    expect_run("run pair.onnx a=a.npy", 1, "b=c", false);
    expect_run("run single.onnx wrong=a.npy", 1, "wrong", false);
    expect_run("run single.onnx x=absent.npy", 1, "absent.npy: cannot open it", false);
    expect_run("run single.onnx a.npy --output out.npz", 1, "to save a file, use -o out.npz", false);
    expect_run("run pair.onnx both.npz -o out.npy", 1, "can hold one array, not 2", false);
    expect_run("run pair.onnx both.npz -o out.txt", 1, "the extension must be", false);
    expect_run("run single.onnx a.npy --device gpu", 2, "must be cpu, cuda or cuda:N", false);
    expect_run("bench single.onnx --runs 0", 2, "--runs must be a whole number", false);
    expect_run("bench single.onnx -o x.npz", 2, "bench does not take --save", false);
}
END_TEST

static void save_endless_loop(const char *path)
{
    proto body = {0}, graph = {0};
    add_input(&body, "turn", ONNX_INT64, "");
    add_input(&body, "goes_on", ONNX_BOOL, "");
    add_input(&body, "before", ONNX_FLOAT, NULL);
    add_node(&body, onnx_node("", "Identity", "goes_on", "still"));
    add_node(&body, onnx_node("", "Neg", "before", "after"));
    add_output(&body, "still", ONNX_BOOL, "");
    add_output(&body, "after", ONNX_FLOAT, NULL);
    add_input(&graph, "x", ONNX_FLOAT, "1");
    add_node(&graph, with_graph(onnx_node("", "Loop", ",,x", "y"), "body", &body));
    add_output(&graph, "y", ONNX_FLOAT, NULL);
    save_onnx(path, &graph);
}

START_TEST(an_interrupt_ends_an_endless_loop)
{
    temp_file model = path_in(&folder, "endless", "onnx");
    save_endless_loop(model.path);
    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    void (*handler)(int) = signal(SIGINT, SIG_DFL); /* a test in the background would pass on SIG_IGN */
    char program[] = BUILD_DIR "/nde", *argv[] = {program, "bench", model.path, NULL}, first;
    pid_t child = 0;
    ck_assert_int_eq(posix_spawn(&child, program, &actions, NULL, argv, environ), 0);
    signal(SIGINT, handler);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    ck_assert_int_eq(read(ends[0], &first, 1), 1); /* it prints the inputs, and then runs */
    usleep(50000);
    int outcome = 0;
    ck_assert(kill(child, SIGINT) == 0 && waitpid(child, &outcome, 0) == child);
    ck_assert_msg(WIFSIGNALED(outcome) && WTERMSIG(outcome) == SIGINT, "it ended with %#x", outcome);
    close(ends[0]);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, make_files, remove_folder);
    tcase_add_test(tc, lists_a_model);
    tcase_add_test(tc, runs_and_prints);
    tcase_add_test(tc, saves_outputs_and_inner_tensors);
    tcase_add_test(tc, keeps_inputs_and_old_outputs);
    tcase_add_test(tc, runs_an_mxnet_pair);
    tcase_add_test(tc, benches_with_made_up_inputs);
    tcase_add_test(tc, says_what_is_wrong);
    tcase_add_test(tc, an_interrupt_ends_an_endless_loop);
}
