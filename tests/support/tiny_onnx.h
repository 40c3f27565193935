/* Small ONNX files for the programs' tests, written field by field with the numbers of onnx.proto. */
#ifndef TESTS_TINY_ONNX_H
#define TESTS_TINY_ONNX_H

#include "support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ONNX_FLOAT = 1, ONNX_INT64 = 7, ONNX_BOOL = 9 };

typedef struct proto {
    size_t size;
    unsigned char at[1024];
} proto;

static inline void add_varint(proto *p, uint64_t value)
{
    ck_assert_uint_le(p->size + 10, sizeof p->at);
    for (; value >= 128; value >>= 7)
        p->at[p->size++] = (unsigned char)(value | 128);
    p->at[p->size++] = (unsigned char)value;
}

static inline void add_number(proto *p, unsigned field, int64_t value)
{
    add_varint(p, field << 3);
    add_varint(p, (uint64_t)value);
}

static inline void add_bytes(proto *p, unsigned field, const void *data, size_t size)
{
    add_varint(p, field << 3 | 2);
    add_varint(p, size);
    ck_assert_uint_le(p->size + size, sizeof p->at);
    memcpy(p->at + p->size, data, size);
    p->size += size;
}

static inline void add_message(proto *p, unsigned field, const proto *inner)
{
    add_bytes(p, field, inner->at, inner->size);
}

/* One string for each of the words that commas part. */
static inline void add_words(proto *p, unsigned field, const char *words)
{
    for (size_t length = 0; *words; words += length + (words[length] != '\0')) {
        length = strcspn(words, ",");
        add_bytes(p, field, words, length);
    }
}

/* `extents` is such as "batch,3", or NULL to declare no shape. */
static inline void add_declaration(proto *graph, unsigned field, const char *name, int type, const char *extents)
{
    proto shape = {0}, tensor = {0}, kind = {0}, value = {0};
    for (const char *at = extents; at && *at; at += *at == ',') {
        proto extent = {0};
        size_t length = strcspn(at, ",");
        if (strspn(at, "0123456789") == length)
            add_number(&extent, 1, strtoll(at, NULL, 10));
        else
            add_bytes(&extent, 2, at, length);
        add_message(&shape, 1, &extent);
        at += length;
    }
    add_number(&tensor, 1, type);
    if (extents)
        add_message(&tensor, 2, &shape);
    add_message(&kind, 1, &tensor);
    add_words(&value, 1, name);
    add_message(&value, 2, &kind);
    add_message(graph, field, &value);
}

static inline void add_input(proto *graph, const char *name, int type, const char *extents)
{
    add_declaration(graph, 11, name, type, extents);
}

static inline void add_output(proto *graph, const char *name, int type, const char *extents)
{
    add_declaration(graph, 12, name, type, extents);
}

static inline proto onnx_node(const char *name, const char *operator_name, const char *inputs, const char *outputs)
{
    proto node = {0};
    add_words(&node, 1, inputs);
    add_words(&node, 2, outputs);
    add_words(&node, 3, name);
    add_words(&node, 4, operator_name);
    return node;
}

static inline void add_node(proto *graph, proto node)
{
    add_message(graph, 1, &node);
}

static inline proto with_integers(proto node, const char *name, const int64_t *numbers, int32_t count)
{
    proto attribute = {0};
    add_words(&attribute, 1, name);
    for (int32_t i = 0; i < count; i++)
        add_number(&attribute, 8, numbers[i]);
    add_number(&attribute, 20, 7);
    add_message(&node, 5, &attribute);
    return node;
}

static inline proto with_graph(proto node, const char *name, const proto *graph)
{
    proto attribute = {0};
    add_words(&attribute, 1, name);
    add_message(&attribute, 6, graph);
    add_number(&attribute, 20, 5);
    add_message(&node, 5, &attribute);
    return node;
}

static inline void save_onnx(const char *file_name, const proto *graph)
{
    proto operator_set = {0}, model = {0};
    add_number(&operator_set, 2, 17);
    add_number(&model, 1, 8);
    add_message(&model, 7, graph);
    add_message(&model, 8, &operator_set);
    FILE *file = fopen(file_name, "wb");
    ck_assert(file && fwrite(model.at, model.size, 1, file) == 1 && fclose(file) == 0);
}

#endif
