#include "cli.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: nde list FILE                        a file's arrays, or a model's inputs, outputs and operators\n"
    "       nde show FILE [NAME]                 one array, and its statistics\n"
    "       nde convert SOURCE TARGET [NAME...]  all the arrays, or those named\n"
    "       nde run MODEL [INPUT...]             a model's outputs, printed or saved\n"
    "       nde bench MODEL [INPUT...]           its latency, and its time by layer\n"
    "       nde devices                          the GPUs and CUDA libraries that were found, and why\n"
    "\n"
    "Files are .npy, .npz, .safetensors or MXNet .params. TARGET's extension chooses its format.\n"
    "A MODEL is an ONNX file or an MXNet symbol. An INPUT is NAME=FILE, or a FILE alone if it names its arrays or the\n"
    "model has one input. bench also takes NAME=1x3x224x224, and makes up what is not given.\n"
    "\n"
    "  -o, --save TARGET     run: save the outputs there\n"
    "      --output NAME     run, bench: take this tensor or node as an output; may be repeated\n"
    "      --params FILE     the weights of an MXNet MODEL, if they are not beside it\n"
    "      --device DEVICE   run, bench: cpu, cuda or cuda:N\n"
    "      --runs N          bench: time N runs, instead of as many as fit in a second\n"
    "      --layers N        bench: show the N slowest layers, instead of 20\n"
    "      --nodes           list: every node of a model, with its outputs\n"
    "  -c, --compress        deflate a TARGET that is .npz\n"
    "      --convert-dtypes  load 8-bit floats, long doubles and NumPy's bfloat16 as dtypes that ndengine has\n"
    "  -q, --quiet           show no progress\n"
    "  -h, --help            show this text\n"
    "  -V, --version         show the version\n"
    "  --                    what follows is no option, even if it begins with -\n";

enum { DEFAULT_LAYERS = 20, MOST_RUNS = 10000000 };

static const struct option options[] = {{"save", required_argument, NULL, 'o'},
                                        {"output", required_argument, NULL, 'O'},
                                        {"params", required_argument, NULL, 'p'},
                                        {"device", required_argument, NULL, 'D'},
                                        {"runs", required_argument, NULL, 'r'},
                                        {"layers", required_argument, NULL, 'l'},
                                        {"nodes", no_argument, NULL, 'n'},
                                        {"compress", no_argument, NULL, 'c'},
                                        {"convert-dtypes", no_argument, NULL, 'd'},
                                        {"quiet", no_argument, NULL, 'q'},
                                        {"help", no_argument, NULL, 'h'},
                                        {"version", no_argument, NULL, 'V'},
                                        {0}};

static const struct command {
    const char *name;
    int least_operands, most_operands;
    const char *letters; /* of the options that it takes */
    int (*run)(const invocation *call);
} commands[] = {
    {"list", 1, 1, "qdpn", list_file},
    {"show", 1, 2, "qd", show_array},
    {"convert", 2, INT_MAX, "qdc", convert_file},
    {"run", 1, INT_MAX, "qdpODoc", run_model},
    {"bench", 1, INT_MAX, "qdpODrl", bench_model},
    {"devices", 0, 0, "q", show_devices},
};

static int misuse(void)
{
    fputs(usage, stderr);
    return EXIT_USAGE;
}

static int run(const struct command *command, invocation *call, const bool is_given[])
{
    if (call->n_operands < command->least_operands || call->n_operands > command->most_operands) {
        complain("too %s arguments for %s", call->n_operands < command->least_operands ? "few" : "many", command->name);
        return misuse();
    }
    for (const struct option *option = options; option->name; option++) {
        if (is_given[option->val] && !strchr(command->letters, option->val)) {
            complain("%s does not take --%s", command->name, option->name);
            return misuse();
        }
    }
    call->scope = nde_scope_open(NULL);
    int status = EXIT_FAILURE;
    if (nde_scope_set_device(call->scope, call->device, call->device_id) == NDE_OK)
        status = command->run(call);
    if (nde_wait_all(call->scope) != NDE_OK)
        status = complain("%s", nde_scope_message(call->scope));
    nde_scope_close(call->scope);
    return status;
}

static bool parse_device(const char *text, invocation *call)
{
    static const char numbered[] = "cuda:";
    int64_t id = strcmp(text, "cpu") == 0 || strcmp(text, "cuda") == 0 ? 0 : -1;
    if (strncmp(text, numbered, strlen(numbered)) == 0)
        id = parse_number(text + strlen(numbered), strlen(text) - strlen(numbered));
    if (id < 0 || id > INT32_MAX) {
        complain("the device must be cpu, cuda or cuda:N, not '%s'", text);
        return false;
    }
    call->device = strcmp(text, "cpu") == 0 ? NDE_CPU : NDE_CUDA;
    call->device_id = (int32_t)id;
    return true;
}

static bool parse_count(const char *name, const char *text, int64_t most, int64_t *count)
{
    *count = parse_number(text, strlen(text));
    if (*count < 1 || *count > most)
        complain("%s must be a whole number from 1 to %" PRId64 ", not '%s'", name, most, text);
    return *count >= 1 && *count <= most;
}

static bool take_option(int letter, const char *value, invocation *call)
{
    switch (letter) {
    case 'o':
        call->target = value;
        return true;
    case 'O':
        call->outputs[call->n_outputs++] = value;
        return true;
    case 'p':
        call->params = value;
        return true;
    case 'D':
        return parse_device(value, call);
    case 'r':
        return parse_count("--runs", value, MOST_RUNS, &call->n_runs);
    case 'l':
        return parse_count("--layers", value, INT32_MAX, &call->n_layers);
    default:
        return letter != '?';
    }
}

static int dispatch(int argc, char **argv, invocation *call)
{
    bool is_given[UCHAR_MAX + 1] = {false};
    for (int letter; (letter = getopt_long(argc, argv, "o:cqhV", options, NULL)) != -1;) {
        if (letter == 'h')
            return fputs(usage, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        if (letter == 'V')
            return printf("nde %s\n", nde_version()) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        if (!take_option(letter, optarg, call))
            return misuse();
        is_given[letter] = true;
    }
    if (optind >= argc)
        return misuse();
    call->compress = is_given['c'];
    call->convert_dtypes = is_given['d'];
    call->quiet = is_given['q'];
    call->lists_nodes = is_given['n'];
    call->operands = argv + optind + 1;
    call->n_operands = argc - optind - 1;
    for (size_t i = 0; i < sizeof commands / sizeof commands[0]; i++)
        if (strcmp(argv[optind], commands[i].name) == 0)
            return run(&commands[i], call, is_given);
    complain("'%s' is not a command", argv[optind]);
    return misuse();
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* names are UTF-8, whatever the user's locale */
    invocation call = {.device = NDE_CPU, .n_layers = DEFAULT_LAYERS};
    call.outputs = (const char **)calloc((size_t)argc + 1, sizeof *call.outputs);
    int status = call.outputs ? dispatch(argc, argv, &call) : complain("out of memory");
    free((void *)call.outputs);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = complain("cannot write the output: %s", strerror(errno));
    return status;
}
