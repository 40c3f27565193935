/* One call of a primitive: a shape to iterate over, and strided views of buffers along it.
 * The shape is never empty, and the output never overlaps an operand. */
#ifndef NDE_BACKEND_CALL_H
#define NDE_BACKEND_CALL_H

#include "backend/program.h"

typedef struct nde_buffer nde_buffer;

enum { NDE_MAX_OPERANDS = 12, NDE_MAX_CALL_NDIM = NDE_MAX_NDIM + 1 };

typedef enum {
    /* out = program(operands). */
    NDE_MAP,
    /* Folds program(operands) over the reduced axes, on which `out` has stride 0. Otherwise it is row-major. */
    NDE_REDUCE,
    /* out = operands[0], moved along by operands[1] (int64 or uint64) times a stride. `out` is row-major. */
    NDE_GATHER,
    /* The last three axes are m, n and k. All have one dtype: a float, or an integer of at least 32 bits.
     * A float matrix passes nde_matrix_leading_stride. `out` is row-major. */
    NDE_MATMUL,
    /* For GPUs: copies contiguous elements to or from the host, or from another GPU. Strides are ignored. */
    NDE_TRANSFER,
    /* The reverse of a gather: operands[0] goes to `out`, moved along by operands[1] times a stride. `out` has stride
     * 0 on one axis, the only one along which elements can meet, and they are combined in its order. If any index is
     * bad, nothing is written. Only NDE_REPLACE takes the 16-bit floats, and bools take it and NDE_KEEP_LARGER. */
    NDE_SCATTER,
    /* Running totals along the middle of three axes, in float64 or 64-bit integers, in an order that follows from the
     * shape alone. Both views are row-major. float32 and float64 keep their dtype; bool, int32 and int64 give int64,
     * and uint64 keeps its own. */
    NDE_SCAN,
    /* A stable sort of each row of a row-major matrix of any dtype but the 16-bit floats. NaN is the largest, and -0
     * equals 0. The row-major `out` gets the first `sort.kept` elements of each row, or their int64 positions. */
    NDE_SORT,
    /* The int64 positions of the first `select.count` true elements of a contiguous vector of bools, which has as
     * many. */
    NDE_SELECT,
    /* For each element of the contiguous vector operands[0], its int64 place among the `search.extent` contiguous and
     * ascending elements of operands[1], in the order of NDE_SORT. Both have one dtype, not a 16-bit float. */
    NDE_SEARCH,
    /* A CSR matrix times a row-major one, giving the row-major (m, n) `out`; all are float32, or float64. The operands
     * are contiguous: m + 1 int64 starts, int32 or int64 columns, values, and the dense matrix. The structure is valid,
     * but the starts need not cover all `sparse.capacity` entries, and a row's columns may repeat or be unordered. */
    NDE_SPARSE_MATMUL,
    /* Optional: one pass over each row of a row-major float32 or float64 matrix. See neural.h. NDE_LAYER_NORM has two
     * more operands, contiguous rows of weights and biases. */
    NDE_NORMALIZE,
    /* Optional: each row of a row-major float32 or float64 matrix gives one float64, the sum of its squared deviations
     * over `reduce.divisor`. A row has at most NDE_LONGEST_VARIANCE_ROW elements. */
    NDE_VARIANCE,
    /* Optional: each row of the row-major matrix `out` is the operands' rows, of `join.widths` elements, end to end.
     * All have one dtype, and a whole row has at most NDE_LONGEST_JOINED_ROW bytes. */
    NDE_JOIN,
    /* Optional: a map onto a row-major `out`, whose program has one NDE_STEP_NORMALIZE. That step takes float32 or
     * float64 values, and normalises their lines along `normalize.axis`. The shape passes nde_suits_normalizing_map. */
    NDE_NORMALIZING_MAP,
    /* Optional: as NDE_REDUCE, for floats. It gives the sum of squared deviations over `reduce.divisor`, or its root.
     */
    NDE_SPREAD,
    NDE_N_PRIMITIVES
} nde_primitive;

enum { NDE_LONGEST_VARIANCE_ROW = 1 << 16, NDE_LONGEST_JOINED_ROW = 4096 };

/* The values are never 16-bit floats, and those of NDE_PROD are 64 bits wide. */
typedef enum { NDE_SUM, NDE_PROD, NDE_MIN, NDE_MAX, NDE_ARGMIN, NDE_ARGMAX, NDE_N_REDUCTIONS } nde_reduction;

/* NaN is the larger. */
typedef enum { NDE_REPLACE, NDE_ADD_TO, NDE_KEEP_LARGER } nde_combination;

typedef enum { NDE_SOFTMAX, NDE_LOG_SOFTMAX, NDE_LAYER_NORM } nde_normalization;

typedef struct nde_view {
    /* NULL for a counter: an int64 operand whose elements are their own offsets. */
    nde_buffer *buffer;
    nde_dtype dtype;
    int64_t offset; /* in elements, like the strides */
    int64_t strides[NDE_MAX_CALL_NDIM];
} nde_view;

typedef struct nde_index_check nde_index_check;

/* For a gather or a scatter. Negative int64 indices count from the end, and uint64 ones do not. */
typedef struct nde_indexing {
    int64_t extent, stride;
    int32_t along; /* a scatter's axis of stride 0 */
    nde_combination combination;
    nde_index_check *check; /* with streams: if not NULL, it takes the place of waiting to hear of a bad index */

    /* For nde_index_error. */
    int32_t axis;
    bool shows_sign;
    nde_status status;
    const char *complaint; /* static */
} nde_indexing;

struct nde_index_check {
    void *pending; /* the back end's; NULL if there is nothing to hear */
    nde_indexing indexing;
};

typedef struct nde_call {
    nde_primitive primitive;
    int32_t ndim, n_operands;
    union {
        struct {
            nde_reduction kind;
            uint64_t axes;   /* a bit for each */
            double divisor;  /* of a float sum */
            bool takes_root; /* for NDE_SPREAD */
        } reduce;
        nde_indexing gather;
        struct {
            nde_reduction kind; /* NDE_SUM or NDE_PROD */
        } scan;
        struct {
            bool descending, gives_positions;
            int64_t kept;
        } sort;
        struct {
            int64_t count;
        } select;
        struct {
            int64_t extent;
            bool after_equals;
        } search;
        struct {
            int64_t capacity;
        } sparse;
        struct {
            nde_normalization kind;
            int32_t axis; /* for NDE_NORMALIZING_MAP */
            double epsilon;
        } normalize;
        struct {
            int16_t widths[NDE_MAX_OPERANDS];
        } join;
    };
    int64_t shape[NDE_MAX_CALL_NDIM];
    nde_view out;
    nde_program program;
    nde_view operands[NDE_MAX_OPERANDS];
} nde_call;

/* Most of a call is unused room, which these leave alone. */
void nde_call_init(nde_call *call, nde_primitive primitive, const int64_t *shape, int32_t ndim);
void nde_call_copy(nde_call *to, const nde_call *from);

/* A map of `count` consecutive elements onto the start of `to`. With `from` NULL, zeros. */
void nde_call_init_flat(nde_call *call, nde_buffer *to, nde_buffer *from, nde_dtype dtype, int64_t count);

int64_t nde_call_size(const nde_call *call);

/* Roughly, in elements of a plain add. */
int64_t nde_call_cost(const nde_call *call);

/* Of one operand, and of all, counting a broadcast element once. */
int64_t nde_view_bytes(const nde_call *call, const nde_view *view);
int64_t nde_call_bytes_read(const nde_call *call);

static inline bool nde_is_reduction(nde_primitive primitive)
{
    return primitive == NDE_REDUCE || primitive == NDE_SPREAD;
}

static inline bool nde_checks_indices(nde_primitive primitive)
{
    return primitive == NDE_GATHER || primitive == NDE_SCATTER;
}

/* These also reach just the elements that their views' strides name. */
static inline bool nde_has_program(nde_primitive primitive)
{
    return primitive == NDE_MAP || primitive == NDE_NORMALIZING_MAP || nde_is_reduction(primitive);
}

/* A line is never shared out, so a few very long ones would leave most of a device idle. */
bool nde_suits_normalizing_map(const int64_t *shape, int32_t ndim, int32_t axis);

static inline bool nde_call_is_constant(const nde_call *call)
{
    return call->primitive == NDE_MAP && call->program.n_steps == 1 && call->n_operands == 0;
}

static inline bool nde_call_writes_zeros(const nde_call *call)
{
    return nde_call_is_constant(call) && call->program.steps[0].constant.bits == 0;
}

static inline bool nde_reduction_finds_position(nde_reduction kind)
{
    return kind == NDE_ARGMIN || kind == NDE_ARGMAX;
}

/* What a reduction of such values gives, before the cast to the output's dtype. */
nde_dtype nde_reduced_dtype(nde_reduction kind, nde_dtype values);

/* Floats keep their dtype, and other totals are 64 bits wide. */
static inline nde_dtype nde_dtype_of_totals(nde_dtype values)
{
    return nde_is_float(values) ? values : nde_reduced_dtype(NDE_SUM, values);
}

/* How BLAS can take a matrix: its leading stride, and whether it is stored by columns. 0 if it cannot. */
int64_t nde_matrix_leading_stride(int64_t rows, int64_t cols, int64_t row_stride, int64_t col_stride, bool *by_columns);

/* The error of a gather or scatter that met `index`: the bad one that comes first in the indices' memory. */
struct nde_error;
nde_status nde_index_error(struct nde_error *error, const nde_indexing *indexing, uint64_t index);

#endif
