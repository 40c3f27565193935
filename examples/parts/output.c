#include "output.h"

#include "command.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool can_save(const char *path, nde_file_format format)
{
    if (nde_file_format_for_path(path) != format)
        return complain("%s: the output's name must end in .%s", path, nde_file_format_name(format));
    return can_write(path);
}

bool can_write(const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    return access(dirname(copy), W_OK | X_OK) == 0 || complain("%s: cannot write there: %s", path, strerror(errno));
}
