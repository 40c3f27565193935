#include "labels.h"

#include "command.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

static char *trimmed(char *line)
{
    line += strspn(line, " \t");
    for (size_t length = strlen(line); length > 0 && strchr(" \t", line[length - 1]);)
        line[--length] = '\0';
    return line;
}

bool read_labels(const char *path, labels *out)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    *out = (labels){0};
    if (!read_text(path, &out->text))
        return false;
    out->lines = (const char **)calloc(strlen(out->text) / 2 + 1, sizeof *out->lines);
    if (!out->lines)
        return complain("out of memory");
    char *rest = out->text;
    if (strncmp(rest, byte_order_mark, strlen(byte_order_mark)) == 0)
        rest += strlen(byte_order_mark);
    while (rest) {
        const char *line = trimmed(strsep(&rest, "\r\n"));
        if (*line)
            out->lines[out->count++] = line;
    }
    return out->count > 0 || complain("%s: the file has no labels", path);
}

void free_labels(labels *l)
{
    free((void *)l->lines);
    free(l->text);
}
