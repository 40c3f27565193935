#include "cli.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: nde list FILE                        names, dtypes, shapes and metadata\n"
    "       nde show FILE [NAME]                 one array, and its statistics\n"
    "       nde convert SOURCE TARGET [NAME...]  all the arrays, or those named\n"
    "       nde devices                          the GPUs and CUDA libraries that were found, and why\n"
    "\n"
    "Files are .npy, .npz, .safetensors or MXNet .params. TARGET's extension chooses its format.\n"
    "\n"
    "  -c, --compress        deflate a TARGET that is .npz\n"
    "      --convert-dtypes  load 8-bit floats, long doubles and NumPy's bfloat16 as dtypes that ndengine has\n"
    "  -q, --quiet           show no progress\n"
    "  -h, --help            show this text\n"
    "  -V, --version         show the version\n"
    "  --                    what follows is no option, even if it begins with -\n";

static const struct command {
    const char *name;
    int least_operands, most_operands;
    int (*run)(const invocation *call);
} commands[] = {
    {"list", 1, 1, list_arrays},
    {"show", 1, 2, show_array},
    {"convert", 2, INT_MAX, convert_file},
    {"devices", 0, 0, show_devices},
};

static int misuse(void)
{
    fputs(usage, stderr);
    return EXIT_USAGE;
}

static int run(const struct command *command, invocation *call)
{
    if (call->n_operands < command->least_operands || call->n_operands > command->most_operands) {
        complain("too %s arguments for %s", call->n_operands < command->least_operands ? "few" : "many", command->name);
        return misuse();
    }
    if (call->compress && command->run != convert_file) {
        complain("only convert takes --compress");
        return misuse();
    }
    if (call->convert_dtypes && command->run == show_devices) {
        complain("devices does not take --convert-dtypes");
        return misuse();
    }
    call->scope = nde_scope_open(NULL);
    int status = command->run(call);
    if (nde_wait_all(call->scope) != NDE_OK)
        status = complain("%s", nde_scope_message(call->scope));
    nde_scope_close(call->scope);
    return status;
}

static int dispatch(int argc, char **argv)
{
    static const struct option options[] = {
        {"compress", no_argument, NULL, 'c'}, {"convert-dtypes", no_argument, NULL, 'd'},
        {"quiet", no_argument, NULL, 'q'},    {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},  {0}};
    invocation call = {0};
    for (int option; (option = getopt_long(argc, argv, "cqhV", options, NULL)) != -1;) {
        if (option == '?')
            return misuse();
        if (option == 'h')
            return fputs(usage, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        if (option == 'V')
            return printf("nde %s\n", nde_version()) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        *(option == 'c' ? &call.compress : option == 'd' ? &call.convert_dtypes : &call.quiet) = true;
    }
    if (optind >= argc)
        return misuse();
    call.operands = argv + optind + 1;
    call.n_operands = argc - optind - 1;
    for (size_t i = 0; i < sizeof commands / sizeof commands[0]; i++)
        if (strcmp(argv[optind], commands[i].name) == 0)
            return run(&commands[i], &call);
    complain("'%s' is not a command", argv[optind]);
    return misuse();
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* names are UTF-8, whatever the user's locale */
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = complain("cannot write the output: %s", strerror(errno));
    return status;
}
