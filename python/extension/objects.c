/* Graphs and batches of sequences, as capsules that the package's classes hold. */
#include "binding.h"

static const char GRAPH[] = "ndengine.graph", SEQUENCES[] = "ndengine.sequences";

static void release_graph(PyObject *capsule)
{
    nde_graph_release(PyCapsule_GetPointer(capsule, GRAPH));
}

static void release_sequences(PyObject *capsule)
{
    nde_sequences_release(PyCapsule_GetPointer(capsule, SEQUENCES));
}

PyObject *ndpy_finish_graph(ndpy_call *call, nde_graph *graph)
{
    PyObject *capsule = graph ? PyCapsule_New(graph, GRAPH, release_graph) : NULL;
    if (capsule)
        nde_graph_retain(graph);
    return ndpy_finish_with(call, capsule);
}

PyObject *ndpy_finish_sequences(ndpy_call *call, nde_sequences *batch)
{
    PyObject *capsule = batch ? PyCapsule_New(batch, SEQUENCES, release_sequences) : NULL;
    if (capsule)
        nde_sequences_retain(batch);
    return ndpy_finish_with(call, capsule);
}

int ndpy_to_graph(PyObject *capsule, nde_graph **graph)
{
    *graph = PyCapsule_GetPointer(capsule, GRAPH);
    return *graph != NULL;
}

int ndpy_to_sequences(PyObject *capsule, nde_sequences **batch)
{
    *batch = PyCapsule_GetPointer(capsule, SEQUENCES);
    return *batch != NULL;
}
