#include "io/stream/output.h"

#include "base/alloc.h"
#include "base/integers.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { FILE_BUFFER_BYTES = 256 << 10 };

nde_output nde_output_to(int descriptor)
{
    /* A write past this limit would raise SIGXFSZ, which ends the process. */
    struct rlimit limit;
    bool is_limited = descriptor >= 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < INT64_MAX;
    return (nde_output){.descriptor = descriptor, .max_bytes = is_limited ? (int64_t)limit.rlim_cur : INT64_MAX};
}

static bool write_at(const nde_output *output, int64_t offset, const char *data, int64_t size, nde_file_fault *fault)
{
    for (int64_t done = 0; done < size;) {
        ssize_t written = pwrite(output->descriptor, data + done, (size_t)(size - done), offset + done);
        if (written == 0)
            errno = ENOSPC;
        if (written > 0)
            done += written;
        else if (errno != EINTR)
            return nde_file_fail_system(fault, "write it");
    }
    return true;
}

bool nde_output_flush(nde_output *output, nde_file_fault *fault)
{
    bool ok = write_at(output, output->buffer_offset, output->buffer, output->buffered, fault);
    output->buffer_offset = output->position;
    output->buffered = 0;
    return ok;
}

static bool copy_to_buffer(nde_output *output, const void *data, int64_t size, nde_file_fault *fault)
{
    int64_t at = output->position - output->buffer_offset;
    if (at + size > output->capacity) {
        int64_t capacity = nde_larger(at + size, 2 * output->capacity);
        char *buffer = nde_realloc(output->buffer, (size_t)capacity);
        if (!buffer)
            return nde_file_fail_memory(fault);
        output->buffer = buffer;
        output->capacity = capacity;
    }
    memcpy(output->buffer + at, data, (size_t)size);
    output->buffered = nde_larger(output->buffered, at + size);
    return true;
}

static bool write_to_file(nde_output *output, const void *data, int64_t size, nde_file_fault *fault)
{
    int64_t at = output->position - output->buffer_offset;
    bool fits_buffer = at >= 0 && at <= output->buffered && size <= FILE_BUFFER_BYTES - at;
    if (!fits_buffer && !nde_output_flush(output, fault))
        return false;
    return size > FILE_BUFFER_BYTES ? write_at(output, output->position, data, size, fault)
                                    : copy_to_buffer(output, data, size, fault);
}

bool nde_output_write(nde_output *output, const void *data, int64_t size, nde_file_fault *fault)
{
    if (size > output->max_bytes - output->position) {
        errno = EFBIG;
        return nde_file_fail_system(fault, "write it");
    }
    if (size > 0 && !(output->descriptor < 0 ? copy_to_buffer : write_to_file)(output, data, size, fault))
        return false;
    output->position += size;
    output->bytes = nde_larger(output->bytes, output->position);
    return true;
}
