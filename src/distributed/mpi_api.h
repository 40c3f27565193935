/* Our own declarations of MPI, for both of its binary interfaces: Open MPI's, and MPICH's, which Intel MPI, MVAPICH and
 * Cray's share. */
#ifndef NDE_DISTRIBUTED_MPI_API_H
#define NDE_DISTRIBUTED_MPI_API_H

#include "base/error.h"

/* A pointer in Open MPI, and an int in MPICH. On a little-endian machine, either is passed and stored as the low part
 * of this, so one that MPI fills in must start as 0. */
typedef uintptr_t nde_mpi_handle;

typedef int nde_mpi_copier(nde_mpi_handle, int, void *, void *, void *, int *);
typedef int nde_mpi_deleter(nde_mpi_handle, int, void *, void *);

/* clang-format off */
/* X(the name after MPI_, parameters). Each gives 0 or an error code. */
#define NDE_FOR_MPI_FUNCTIONS(X)                                                                                      \
    X(Initialized, (int *))                                                                                           \
    X(Finalized, (int *))                                                                                             \
    X(Init_thread, (int *, char ***, int, int *))                                                                     \
    X(Query_thread, (int *))                                                                                          \
    X(Is_thread_main, (int *))                                                                                        \
    X(Finalize, (void))                                                                                               \
    X(Get_library_version, (char *, int *))                                                                           \
    X(Error_string, (int, char *, int *))                                                                             \
    X(Comm_dup, (nde_mpi_handle, nde_mpi_handle *))                                                                   \
    X(Comm_split_type, (nde_mpi_handle, int, int, nde_mpi_handle, nde_mpi_handle *))                                  \
    X(Comm_free, (nde_mpi_handle *))                                                                                  \
    X(Comm_rank, (nde_mpi_handle, int *))                                                                             \
    X(Comm_size, (nde_mpi_handle, int *))                                                                             \
    X(Comm_set_errhandler, (nde_mpi_handle, nde_mpi_handle))                                                          \
    X(Comm_create_keyval, (nde_mpi_copier *, nde_mpi_deleter *, int *, void *))                                       \
    X(Comm_set_attr, (nde_mpi_handle, int, void *))                                                                   \
    X(Test, (nde_mpi_handle *, int *, void *))                                                                        \
    X(Reduce_local, (const void *, void *, int, nde_mpi_handle, nde_mpi_handle))                                      \
    X(Ibarrier, (nde_mpi_handle, nde_mpi_handle *))                                                                   \
    X(Ibcast, (void *, int, nde_mpi_handle, int, nde_mpi_handle, nde_mpi_handle *))                                   \
    X(Iallreduce, (const void *, void *, int, nde_mpi_handle, nde_mpi_handle, nde_mpi_handle, nde_mpi_handle *))      \
    X(Ialltoall, (const void *, int, nde_mpi_handle, void *, int, nde_mpi_handle, nde_mpi_handle, nde_mpi_handle *))  \
    X(Iallgather, (const void *, int, nde_mpi_handle, void *, int, nde_mpi_handle, nde_mpi_handle, nde_mpi_handle *))

/* X(our name, the object in Open MPI, the number in MPICH) */
#define NDE_FOR_MPI_HANDLES(X)                                \
    X(world, "ompi_mpi_comm_world", 0x44000000)               \
    X(self, "ompi_mpi_comm_self", 0x44000001)                 \
    X(no_info, "ompi_mpi_info_null", 0x1c000000)              \
    X(errors_return, "ompi_mpi_errors_return", 0x54000001)    \
    X(byte, "ompi_mpi_byte", 0x4c00010d)                      \
    X(int32, "ompi_mpi_int32_t", 0x4c000439)                  \
    X(int64, "ompi_mpi_int64_t", 0x4c00083a)                  \
    X(float32, "ompi_mpi_float", 0x4c00040a)                  \
    X(float64, "ompi_mpi_double", 0x4c00080b)                 \
    X(max, "ompi_mpi_op_max", 0x58000001)                     \
    X(min, "ompi_mpi_op_min", 0x58000002)                     \
    X(sum, "ompi_mpi_op_sum", 0x58000003)                     \
    X(prod, "ompi_mpi_op_prod", 0x58000004)

#define NDE_MPI_FUNCTION(name, parameters) int (*name) parameters;
#define NDE_MPI_HANDLE(name, object, number) nde_mpi_handle name;
typedef struct nde_mpi_api {
    NDE_FOR_MPI_FUNCTIONS(NDE_MPI_FUNCTION)
    NDE_FOR_MPI_HANDLES(NDE_MPI_HANDLE)
    void *in_place;
    int by_machine; /* MPI_COMM_TYPE_SHARED */
} nde_mpi_api;
/* clang-format on */

enum { NDE_MPI_THREAD_SERIALIZED = 2, NDE_MPI_THREAD_MULTIPLE = 3 };

extern nde_mpi_api nde_mpi;

/* Fills the table from a library that dlopen gave. */
bool nde_mpi_bind(void *library, nde_error *error);

/* Whether a call succeeded. If not, the error names it. */
bool nde_mpi_ok(int code, const char *function, nde_error *error);
#define NDE_MPI(error, function, ...) nde_mpi_ok(nde_mpi.function(__VA_ARGS__), #function, error)

#endif
