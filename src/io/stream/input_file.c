#include "io/stream/input_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool measure(nde_input_file *file, nde_file_fault *fault)
{
    struct stat facts;
    if (fstat(file->descriptor, &facts) != 0)
        return nde_file_fail_system(fault, "read it");
    if (!S_ISREG(facts.st_mode))
        return nde_file_fail_irregular(fault, S_ISDIR(facts.st_mode));
    file->bytes = facts.st_size;
    return true;
}

bool nde_input_file_open(nde_input_file *file, const char *path, nde_file_fault *fault)
{
    *file = (nde_input_file){0};
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    do
        file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    while (file->descriptor < 0 && errno == EINTR);
    if (file->descriptor < 0)
        return nde_file_fail_system(fault, "open it");
    if (measure(file, fault))
        return true;
    nde_input_file_close(file);
    return false;
}

static bool refuse_shrunk(nde_file_fault *fault)
{
    return nde_file_fail(fault, NDE_ERROR_IO, "the file is too short: it shrank while it was open");
}

bool nde_input_file_read(const nde_input_file *file, int64_t offset, void *out, int64_t size, nde_file_fault *fault)
{
    if (offset < 0 || size > file->bytes - offset)
        return nde_file_fail_cut(fault, file->bytes, "its data");
    if (file->descriptor < 0 && size > 0) {
        memcpy(out, file->memory + offset, (size_t)size);
        return true;
    }
    for (int64_t done = 0; done < size;) {
        ssize_t got = pread(file->descriptor, (char *)out + done, (size_t)(size - done), offset + done);
        if (got > 0)
            done += got;
        else if (got == 0)
            return refuse_shrunk(fault);
        else if (errno != EINTR)
            return nde_file_fail_system(fault, "read it");
    }
    return true;
}

bool nde_input_file_check_size(const nde_input_file *file, nde_file_fault *fault)
{
    nde_input_file now = *file;
    return measure(&now, fault) && (now.bytes >= file->bytes || refuse_shrunk(fault));
}

void nde_input_file_close(nde_input_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

static bool read_as_source(void *file, int64_t offset, void *out, int64_t size, nde_file_fault *fault)
{
    return nde_input_file_read(file, offset, out, size, fault);
}

nde_source nde_source_of_file(nde_input_file *file)
{
    return (nde_source){.read = read_as_source, .context = file, .bytes = file->bytes};
}

bool nde_file_fail_cut(nde_file_fault *fault, int64_t file_bytes, const char *part)
{
    return nde_file_fail(fault, NDE_ERROR_FORMAT, "the file is too short: it ends at byte %" PRId64 ", in %s",
                         file_bytes, part);
}
