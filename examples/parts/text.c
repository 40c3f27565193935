#include "text.h"

#include "command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistr.h>

/* Reading stops after a zero byte, which no text has. */
bool read_text(const char *path, char **text)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return complain("%s: cannot open it: %s", path, strerror(errno));
    size_t capacity = 0;
    errno = 0;
    const ssize_t size = getdelim(text, &capacity, '\0', file);
    const int error = ferror(file) || size < 0 ? errno : 0;
    fclose(file);
    if (error)
        return complain("%s: cannot read it: %s", path, strerror(error));
    if (size < 0)
        return complain("%s: the file is empty", path);

    const char *bad = (const char *)u8_check((const uint8_t *)*text, (size_t)size);
    if (!bad && (*text)[size - 1] != '\0')
        return true;
    int64_t line = 1;
    for (const char *at = *text; *at && at != bad; at++)
        line += *at == '\n';
    return complain("%s: line %" PRId64 " is not UTF-8 text; convert the file, with iconv for one", path, line);
}
