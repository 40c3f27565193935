/* The numbers are the fields of ONNX's schema. */
#include "support/onnx_bytes.h"

#include <stdlib.h>
#include <string.h>

enum { ONNX_FLOAT = 1, ONNX_INT64 = 7, ONNX_GRAPH = 5 };

static void add_bytes(proto *p, const void *bytes, size_t size)
{
    if (size > sizeof p->bytes - p->size)
        abort();
    memcpy(p->bytes + p->size, bytes, size);
    p->size += size;
}

static void add_varint(proto *p, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        add_bytes(p, &(uint8_t){(uint8_t)(number | 0x80)}, 1);
    add_bytes(p, &(uint8_t){(uint8_t)number}, 1);
}

static proto number(int field, int64_t value)
{
    proto p = {0};
    add_varint(&p, (uint64_t)field << 3);
    add_varint(&p, (uint64_t)value);
    return p;
}

static proto bytes(int field, const void *data, size_t size)
{
    proto p = {0};
    add_varint(&p, (uint64_t)field << 3 | 2);
    add_varint(&p, size);
    add_bytes(&p, data, size);
    return p;
}

static proto text(int field, const char *string)
{
    return bytes(field, string, strlen(string));
}

static proto nested(int field, proto inner)
{
    return bytes(field, inner.bytes, inner.size);
}

proto join_protos(const proto *parts, size_t count)
{
    proto p = {0};
    for (size_t i = 0; i < count; i++)
        add_bytes(&p, parts[i].bytes, parts[i].size);
    return p;
}

/* Each name as a field; and that inside another, unless `outer` is 0. */
static proto each_name(int outer, int field, const char *names)
{
    proto p = {0};
    for (const char *end = names; *end; names = end + 1) {
        end = names + strcspn(names, ",");
        const proto name = bytes(field, names, (size_t)(end - names));
        p = PROTOS(p, outer ? nested(outer, name) : name);
    }
    return p;
}

proto onnx_node(const char *operator_name, const char *inputs, const char *outputs, proto attributes)
{
    return nested(1, PROTOS(each_name(0, 1, inputs), each_name(0, 2, outputs), text(4, operator_name), attributes));
}

proto onnx_input(const char *name, const int64_t *shape, int32_t ndim)
{
    proto dims = {0};
    for (int32_t axis = 0; axis < ndim; axis++)
        dims = PROTOS(dims, nested(1, shape[axis] == NDE_OPEN ? text(2, "n") : number(1, shape[axis])));
    return nested(11, PROTOS(text(1, name), nested(2, nested(1, PROTOS(number(1, ONNX_FLOAT), nested(2, dims))))));
}

proto onnx_untyped_inputs(const char *names)
{
    return each_name(11, 1, names);
}

proto onnx_outputs(const char *names)
{
    return each_name(12, 1, names);
}

proto onnx_floats(const char *name, const float *elements, const int64_t *shape, int32_t ndim)
{
    proto dims = {0};
    size_t size = sizeof *elements;
    for (int32_t axis = 0; axis < ndim; axis++) {
        dims = PROTOS(dims, number(1, shape[axis]));
        size *= (size_t)shape[axis];
    }
    return nested(5, PROTOS(dims, number(2, ONNX_FLOAT), text(8, name), bytes(9, elements, size)));
}

proto onnx_integer(const char *name, int64_t value)
{
    return nested(5, PROTOS(number(2, ONNX_INT64), number(7, value), text(8, name)));
}

proto onnx_graph_attribute(const char *name, proto graph)
{
    return nested(5, PROTOS(text(1, name), nested(6, graph), number(20, ONNX_GRAPH)));
}

proto onnx_model(proto graph)
{
    return PROTOS(number(1, 10), nested(7, graph), nested(8, number(2, 21)));
}

proto onnx_sample(void)
{
    const proto body = PROTOS(onnx_untyped_inputs("i,go,v"), onnx_node("Add", "v,hidden", "more", NO_ATTRIBUTES),
                              onnx_outputs("go,more"));
    return onnx_model(
        PROTOS(onnx_input("x", NDE_SHAPE(NDE_OPEN, 2)), onnx_floats("w", (const float[]){1, 2, 3, -4}, NDE_SHAPE(2, 2)),
               onnx_integer("three", 3), onnx_node("Transpose", "w", "turned", NO_ATTRIBUTES),
               onnx_node("MatMul", "x,turned", "product", NO_ATTRIBUTES),
               onnx_node("Relu", "product", "hidden", NO_ATTRIBUTES),
               onnx_node("Loop", "three,,hidden", "y", onnx_graph_attribute("body", body)), onnx_outputs("y")));
}
