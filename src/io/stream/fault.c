#include "io/stream/fault.h"

#include "base/utf8.h"
#include "ndarray/context/scope.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A longer path loses its start, to leave room in the message for the cause. */
enum { MAX_SHOWN_PATH = NDE_MESSAGE_SIZE / 2 };

enum { SHORT_EXCERPT = 64 };

bool nde_file_fail(nde_file_fault *fault, nde_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->cause, sizeof fault->cause, format, arguments);
    va_end(arguments);
    fault->status = status;
    fault->system_error = 0;
    return false;
}

bool nde_file_fail_memory(nde_file_fault *fault)
{
    return nde_file_fail(fault, NDE_ERROR_MEMORY, "out of memory");
}

bool nde_file_fail_irregular(nde_file_fault *fault, bool is_directory)
{
    nde_file_fail(fault, NDE_ERROR_IO, "it is %s",
                  is_directory ? "a directory" : "a pipe or a device, not a regular file");
    fault->system_error = is_directory ? EISDIR : 0;
    return false;
}

bool nde_file_fail_system(nde_file_fault *fault, const char *action)
{
    const int number = errno;
    nde_file_fail(fault, number == ENOMEM ? NDE_ERROR_MEMORY : NDE_ERROR_IO, "cannot %s: %s", action, strerror(number));
    fault->system_error = number;
    return false;
}

bool nde_file_fail_as_scope(nde_file_fault *fault, nde_scope *s)
{
    nde_file_fail(fault, nde_scope_status(s), "%s", nde_scope_message(s));
    fault->system_error = nde_scope_errno(s);
    nde_scope_clear_error(s);
    return false;
}

bool nde_file_fail_as_content(nde_file_fault *fault, nde_scope *s)
{
    nde_file_fail_as_scope(fault, s);
    if (fault->status != NDE_ERROR_MEMORY && fault->status != NDE_ERROR_DEVICE)
        fault->status = NDE_ERROR_FORMAT;
    return false;
}

bool nde_file_blame_part(nde_file_fault *fault, const char *format, ...)
{
    char part[sizeof fault->cause];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(part, sizeof part, format, arguments);
    va_end(arguments);
    nde_file_fault plain = *fault;
    nde_file_fail(fault, plain.status, "%s: %s", part, plain.cause);
    fault->system_error = plain.system_error;
    return false;
}

bool nde_file_blame(nde_file_fault *fault, const char *name)
{
    return nde_file_blame_part(fault, "array '%s'", nde_excerpt_of_name(name).text);
}

void *nde_file_report(nde_scope *s, const char *call, const char *path, const nde_file_fault *fault)
{
    if (!nde_scope_is_ok(s))
        return NULL;
    path = path ? path : "the buffer";
    size_t length = strlen(path);
    size_t omitted = length > MAX_SHOWN_PATH ? length - MAX_SHOWN_PATH : 0;
    while (omitted > 0 && (path[omitted] & 0xc0) == 0x80) /* the middle of a UTF-8 character */
        omitted++;
    nde_scope_fail(s, fault->status, "%s: %s%s: %s", call, omitted ? "..." : "", path + omitted, fault->cause);
    s->error.system_error = fault->system_error;
    return NULL;
}

static nde_excerpt excerpt_within(size_t room, const char *bytes, size_t size)
{
    nde_excerpt excerpt = {{0}};
    size_t length = 0, taken = 0;
    while (taken < size && length + sizeof "\\xNN..." <= room) {
        uint32_t code = 0;
        size_t width = nde_decode_utf8(bytes + taken, size - taken, &code);
        if (width && nde_is_printable(code) && code != '\\') {
            memcpy(excerpt.text + length, bytes + taken, width);
            length += width;
            taken += width;
        } else {
            length += (size_t)snprintf(excerpt.text + length, room - length, "\\x%02x", (unsigned char)bytes[taken++]);
        }
    }
    if (taken < size)
        memcpy(excerpt.text + length, "...", sizeof "...");
    return excerpt;
}

nde_excerpt nde_excerpt_of(const char *bytes, size_t size)
{
    return excerpt_within(SHORT_EXCERPT, bytes, size);
}

nde_excerpt nde_excerpt_of_name(const char *name)
{
    return excerpt_within(sizeof(nde_excerpt), name, strlen(name));
}
