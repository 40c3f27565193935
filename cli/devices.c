/* nde devices */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

int show_devices(const invocation *call)
{
    /* Asking twice would try each compiler twice. */
    static char text[1 << 18];
    if (nde_describe_devices(call->scope, text, sizeof text) < 0)
        return EXIT_FAILURE;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        print_escaped(stdout, line, strlen(line));
        putchar('\n');
    }
    return EXIT_SUCCESS;
}
