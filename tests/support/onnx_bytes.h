/* Small ONNX files, put together without an allocation. A list of names has commas between them. */
#ifndef TESTS_ONNX_BYTES_H
#define TESTS_ONNX_BYTES_H

#include <ndengine/types.h>

typedef struct proto {
    size_t size;
    uint8_t bytes[1000];
} proto;

proto join_protos(const proto *parts, size_t count);
#define PROTOS(...) join_protos((const proto[]){__VA_ARGS__}, sizeof((const proto[]){__VA_ARGS__}) / sizeof(proto))
#define NO_ATTRIBUTES ((proto){0})

/* A graph's parts. An input is float32, and an extent of NDE_OPEN is named "n". */
proto onnx_node(const char *operator_name, const char *inputs, const char *outputs, proto attributes);
proto onnx_input(const char *name, const int64_t *shape, int32_t ndim);
proto onnx_untyped_inputs(const char *names);
proto onnx_outputs(const char *names);
proto onnx_floats(const char *name, const float *elements, const int64_t *shape, int32_t ndim);
proto onnx_integer(const char *name, int64_t value);

proto onnx_graph_attribute(const char *name, proto graph);
proto onnx_model(proto graph);

/* For x of (n, 2): "hidden" is relu(x @ w.T) with w = [[1 2] [3 -4]], and a loop makes "y" four times that. */
proto onnx_sample(void);

#endif
