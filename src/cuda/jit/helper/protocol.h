/* What passes between the library and the helper process that runs NVRTC, over a socket that is the helper's stdin.
 * The helper's one argument is NVRTC's file. It greets, answers requests in turn, and ends when the socket closes. */
#ifndef NDE_CUDA_JIT_HELPER_PROTOCOL_H
#define NDE_CUDA_JIT_HELPER_PROTOCOL_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

enum { NDE_MOST_ARCHITECTURES = 64, NDE_MOST_HELPER_STRINGS = 128 };

typedef struct nde_greeting {
    int32_t version; /* as a driver's: 12080 for 12.8; 0 if it could not be loaded */
    int32_t n_architectures, architectures[NDE_MOST_ARCHITECTURES];
    char text[1024]; /* the file's path, or why it could not be loaded */
} nde_greeting;

/* Strings follow, each with its zero: the source, the options, the headers' names, and the headers. */
typedef struct nde_request {
    int32_t wants_ptx, n_options, n_headers, size;
} nde_request;

/* The code follows, or after a failure its description and log. */
typedef struct nde_reply {
    uint32_t result, size;
} nde_reply;

/* A broken socket raises no signal, and a signal does not break these off. */
static inline bool nde_send_all(int socket, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t sent = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

static inline bool nde_receive_all(int socket, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t received = recv(socket, (char *)data + done, size - done, 0);
        if (received == 0 || (received < 0 && errno != EINTR))
            return false;
        done += received > 0 ? (size_t)received : 0;
    }
    return true;
}

#endif
