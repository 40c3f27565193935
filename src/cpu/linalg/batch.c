/* A task on a batch of matrices. A batch is shared among the engine's threads, and LAPACK shares a lone matrix among
 * OpenBLAS's. */
#include "cpu/linalg/method.h"
#include "cpu/linalg/outcomes.h"

#include <limits.h>

typedef struct batch {
    const nde_call *call;
    const nde_method *method;
    nde_solver solver;
    int32_t n_results;
    int64_t result_bytes[NDE_MOST_MATRIX_RESULTS], offsets[NDE_N_PARTS + 1];
    nde_first_failure failure;
    atomic_bool has_stopped;
    nde_error *error; /* for the thread that set that */
} batch;

static const nde_method *const methods[] = {
    [NDE_SOLVE] = &nde_by_lu,      [NDE_INVERSE] = &nde_by_lu,  [NDE_COFACTORS] = &nde_by_lu,
    [NDE_DET] = &nde_by_lu,        [NDE_SLOGDET] = &nde_by_lu,  [NDE_CHOLESKY] = &nde_by_cholesky,
    [NDE_QR] = &nde_by_qr,         [NDE_QR_R] = &nde_by_qr,     [NDE_EIGH] = &nde_by_eigh,
    [NDE_EIGVALSH] = &nde_by_eigh, [NDE_EIG] = &nde_by_eig,     [NDE_EIGVALS] = &nde_by_eig,
    [NDE_SVD] = &nde_by_svd,       [NDE_SVDVALS] = &nde_by_svd, [NDE_LSTSQ] = &nde_by_lstsq};

/* float32 gains enough from its precision, and the upper triangle would give other signs than LAPACK's. */
static const nde_method *method_for(const nde_matrix_task *task, nde_dtype dtype)
{
    enum { LEAST_TO_REFLECT = 128 };
    const nde_method *method = nde_needs_lapack(task, dtype) ? methods[task->kind] : &nde_by_elimination;
    const bool reflects = method == &nde_by_eigh && dtype == NDE_FLOAT64 && !task->upper && task->n >= LEAST_TO_REFLECT;
    return reflects ? &nde_by_reflections : method;
}

void nde_transpose_matrix(const nde_solver *solver, char *to, int64_t to_stride, const char *from, int64_t from_stride,
                          int64_t rows, int64_t cols)
{
    enum { BLOCK = 64, WIDEST = 16 };
    const int64_t size = solver->size;
    for (int64_t row = 0; row < rows; row += BLOCK) {
        for (int64_t col = 0; col < cols; col += BLOCK) {
            const int64_t height = nde_lesser(BLOCK, rows - row), width = nde_lesser(BLOCK, cols - col);
            char *target = to + (col * to_stride + row) * size;
            const char *source = from + (row * from_stride + col) * size;
            if (size < WIDEST)
                solver->cpu->loops->moves->copy[size](&(nde_panel){target, to_stride, 1},
                                                      &(nde_panel){(char *)source, 1, from_stride}, width, height);
            for (int64_t j = 0; size == WIDEST && j < width; j++)
                for (int64_t i = 0; i < height; i++)
                    memcpy(target + (j * to_stride + i) * WIDEST, source + (i * from_stride + j) * WIDEST, WIDEST);
        }
    }
}

/* Adding one to an exponent of all ones carries into the sign. */
bool nde_are_finite(const nde_solver *solver, const char *elements, int64_t count)
{
    const int64_t n_reals = solver->is_complex ? 2 * count : count;
    uint64_t wide = 0;
    uint32_t narrow = 0;
    for (int64_t i = 0; solver->is_double && i < n_reals; i++)
        wide |= (nde_bits_of_f64(((const double *)elements)[i]) & INT64_MAX) + (UINT64_C(1) << 52);
    for (int64_t i = 0; !solver->is_double && i < n_reals; i++)
        narrow |= (nde_bits_of_f32(((const float *)elements)[i]) & INT32_MAX) + (UINT32_C(1) << 23);
    return !(wide >> 63) && !(narrow >> 31);
}

static bool is_finite(const nde_solver *solver, const char *a)
{
    const int64_t n = solver->n;
    if (!nde_reads_a_triangle(solver->task->kind))
        return nde_are_finite(solver, a, solver->m * n);
    for (int64_t row = 0; row < n; row++)
        if (!nde_are_finite(solver, a + (row * n + (solver->task->upper ? row : 0)) * solver->size,
                            solver->task->upper ? n - row : row + 1))
            return false;
    return true;
}

static int run_one(const batch *all, nde_solver *solver, int64_t index)
{
    const int64_t m = solver->m, n = solver->n, size = solver->size;
    const char *a = nde_view_data(&all->call->operands[0]) + index * m * n * size;
    solver->b = solver->cols ? nde_view_data(&all->call->operands[1]) + index * m * solver->cols * size : NULL;
    for (int32_t i = 0; i < all->n_results; i++)
        solver->results[i] = nde_result_data(all->call, i) + index * all->result_bytes[i];
    if (is_finite(solver, a)) {
        solver->a = a;
        if (!all->method->is_our_own)
            nde_transpose_matrix(solver, solver->parts[NDE_MATRIX], m, a, n, m, n);
        return all->method->run(solver);
    }
    if (nde_iterates(solver->task->kind))
        return NDE_NOT_FINITE;
    for (int32_t i = 0; i < all->n_results; i++)
        for (int64_t at = 0; at < all->result_bytes[i] / (solver->is_double ? 8 : 4); at++)
            nde_set_real(solver, solver->results[i], at, NAN);
    return NDE_SOLVED;
}

typedef struct range {
    batch *all;
    char *space;
    int64_t first, end;
    nde_error error;
} range;

static void run_guarded(void *context)
{
    range *r = context;
    nde_solver solver = r->all->solver;
    solver.error = &r->error;
    for (int part = 0; part < NDE_N_PARTS; part++)
        solver.parts[part] = r->space + r->all->offsets[part];
    for (int64_t i = r->first; i < r->end && i < r->all->failure / NDE_N_OUTCOMES; i++) {
        const int outcome = run_one(r->all, &solver, i);
        if (outcome == NDE_STOPPED)
            return;
        nde_note_outcome(&r->all->failure, i, outcome);
    }
}

static bool run_on(const batch *all, int threads, void (*body)(void *context), void *context, nde_error *error)
{
    if (!all->method->is_our_own)
        return nde_with_lapack(threads, body, context, error);
    body(context);
    return true;
}

static void run_range(void *context, int64_t first, int64_t end)
{
    batch *all = context;
    nde_cpu *cpu = (nde_cpu *)all->solver.cpu;
    nde_room room;
    const bool has_room = nde_cpu_take_room(cpu, &room, all->offsets[NDE_N_PARTS]);
    range r = {all, room.data, first, end, {.status = NDE_OK}};
    if (has_room)
        run_on(all, all->solver.threads, run_guarded, &r, &r.error);
    else
        nde_cpu_lacked_room(&r.error);
    if (r.error.status != NDE_OK && !atomic_exchange(&all->has_stopped, true))
        *all->error = r.error;
    nde_cpu_give_room(cpu, &room);
}

static void measure(void *context)
{
    batch *all = context;
    nde_solver *solver = &all->solver;
    solver->lengths[NDE_MATRIX] = (int64_t)solver->m * solver->n;
    solver->stride = solver->m;
    all->method->measure(solver);
    solver->lwork = (int)nde_clamp(solver->lengths[NDE_WORK], 1, INT_MAX);
    for (int part = 0; part < NDE_N_PARTS; part++) {
        const int64_t size = part == NDE_INTEGERS ? (int64_t)sizeof(int)
                             : part == NDE_REALS  ? solver->size / (1 + solver->is_complex)
                                                  : solver->size;
        /* Some of OpenBLAS's kernels read a little past their operands. */
        all->offsets[part + 1] =
            all->offsets[part] + nde_round_up(solver->lengths[part] * size, NDE_CACHE_LINE) + NDE_CACHE_LINE;
    }
}

nde_status nde_cpu_matrices(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    enum { SMALL_FOR_OPENBLAS = 32 * 32, SMALL = 96 * 96, FEWEST_A_THREAD = 4, LARGE = 256 * 256 };
    (void)work;
    const nde_cpu *cpu = (nde_cpu *)backend;
    const nde_matrix_task *task = NDE_PARAMETERS(call, nde_matrix_task);
    const nde_dtype dtype = call->operands[0].dtype;
    const nde_lapack *lapack = nde_needs_lapack(task, dtype) ? nde_loaded_lapack() : NULL;
    const bool is_complex = nde_is_complex(dtype), is_double = nde_part_dtype(dtype) == NDE_FLOAT64;
    batch all = {.call = call,
                 .method = method_for(task, dtype),
                 .solver = {cpu, lapack ? &lapack->of[is_complex][is_double] : NULL, task, (int)task->m, (int)task->n,
                            (int)nde_lesser(task->m, task->n), (int)task->cols, nde_itemsize(dtype), is_complex,
                            is_double, .lwork = 0},
                 .failure = INT64_MAX,
                 .error = error};
    nde_matrix_result results[NDE_MOST_MATRIX_RESULTS];
    all.n_results = nde_matrix_results(task, dtype, results);
    for (int32_t i = 0; i < all.n_results; i++)
        all.result_bytes[i] = nde_matrix_result_size(&results[i]) * nde_itemsize(results[i].dtype);
    if (!run_on(&all, 0, measure, &all, error))
        return error->status;

    const int64_t elements = task->m * (task->n + task->cols);
    const bool is_small = elements <= (lapack ? SMALL_FOR_OPENBLAS : SMALL);
    const bool shares = is_small || ((!lapack || nde_lapack_can_be_narrowed(lapack)) &&
                                     task->count >= (int64_t)cpu->threads * (elements < LARGE ? 1 : FEWEST_A_THREAD));
    all.solver.threads = lapack && is_small && task->count == 1 ? 0 : shares ? 1 : cpu->threads;
    if (shares)
        nde_cpu_share(cpu, task->count, nde_matrix_cost(task), run_range, &all);
    else
        run_range(&all, 0, task->count);
    return all.has_stopped ? error->status : nde_report_outcome(all.failure, task, error);
}
