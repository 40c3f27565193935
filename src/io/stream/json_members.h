/* Walks a JSON object, and has Jansson parse one key or value at a time.
 *
 * As one tree, a header could take forty times its size, and as much stack as its nesting asked for. */
#ifndef NDE_IO_STREAM_JSON_MEMBERS_H
#define NDE_IO_STREAM_JSON_MEMBERS_H

#include "io/stream/fault.h"

#include <jansson.h>

enum { NDE_MAX_JSON_DEPTH = 16 };

typedef struct nde_json_text {
    const char *start, *next, *end;
    nde_file_fault *fault;
} nde_json_text;

/* Must consume the key's value. */
typedef bool (*nde_json_member_fn)(nde_json_text *text, const json_t *key, void *context);

bool nde_json_walk_object(nde_json_text *text, nde_json_member_fn visit, void *context);

/* The same for a list. `visit` must consume one item. */
bool nde_json_walk_list(nde_json_text *text, bool (*visit)(nde_json_text *text, void *context), void *context);

/* A string of any size, or another value that is small and shallow; for json_decref. NULL with a fault. */
json_t *nde_json_take_value(nde_json_text *text);

/* Piece by piece, so the value may be of any size. */
bool nde_json_skip_value(nde_json_text *text);

/* The first character after any blanks, or NUL at the end. */
char nde_json_peek(nde_json_text *text);

/* Consumes the token if it comes next. */
bool nde_json_accept(nde_json_text *text, const char *token);

bool nde_json_expect_end(nde_json_text *text);

/* Returns false. */
bool nde_json_fail_depth(nde_json_text *text);

#endif
