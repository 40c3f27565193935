/* The fourier primitive. */
#include "cpu/fft/fourier.h"

static void choose_scales(nde_fourier_work *work, const nde_fourier *how, bool is_paired)
{
    const double sign = how->is_backward ? -1 : 1;
    const nde_point_format reals = is_paired ? NDE_POINTS_PAIRED : NDE_POINTS_REAL;
    const bool from_reals = work->kind == NDE_REAL_TO_HALF, to_reals = how->kind == NDE_HALF_TO_REAL;
    work->from_format = from_reals ? reals : NDE_POINTS_COMPLEX;
    work->to_format = to_reals ? reals : NDE_POINTS_COMPLEX;
    work->sign_in = is_paired ? 1 : sign;
    work->scale[0] = how->scale * (from_reals && is_paired ? 0.5 : to_reals && !is_paired ? 2 : 1);
    work->scale[1] = work->scale[0] * (to_reals ? -1 : is_paired ? 1 : sign);
    work->mirroring = (nde_mirroring){.points = work->plan->key.points,
                                      .twiddles = work->plan->mirror_twiddles,
                                      .sign_in = from_reals ? 1 : sign,
                                      .sign_out = from_reals ? sign : 1,
                                      .to_spectrum = from_reals};
}

/* Fills in the second halves of the spectra. An item is a point of all of a matrix's lines. */
static void reflect(void *context, int64_t first, int64_t end)
{
    const nde_fourier_work *work = context;
    const int64_t each = work->length - work->to.used, bytes = 2 * work->length * work->inner * work->loops->real_bytes;
    for (int64_t matrix = first / each; matrix * each < end; matrix++)
        work->loops->reflect(work->to.data + matrix * bytes, work->length, work->inner,
                             1 + nde_larger(first - matrix * each, 0), 1 + nde_lesser(end - matrix * each, each));
}

nde_status nde_cpu_fourier(nde_backend *backend, const nde_call *call, nde_work *unused, nde_error *error)
{
    (void)unused;
    nde_cpu *cpu = (nde_cpu *)backend;
    const nde_fourier *how = NDE_PARAMETERS(call, nde_fourier);
    const nde_fft_loops *loops = call->out.dtype == NDE_FLOAT64 ? NDE_LOOPS(cpu->loops, nde_fft64_loops)
                                                                : NDE_LOOPS(cpu->loops, nde_fft32_loops);
    const int64_t outer = call->shape[0], length = call->shape[1], inner = call->shape[2];
    const int64_t side_by_side = inner > 1 ? inner : outer;
    const nde_fourier_kind kind = how->kind == NDE_REAL_TO_WHOLE ? NDE_REAL_TO_HALF : how->kind;
    const bool is_paired = how->kind != NDE_COMPLEX_TO_COMPLEX && length % 2 == 0;
    const int64_t points = is_paired ? length / 2 : length;
    const nde_fft_key key = {.loops = loops,
                             .points = points,
                             .points_in = nde_lesser(points, nde_points_read(kind, length)),
                             .points_out = nde_lesser(points, nde_points_written(kind, length)),
                             .lanes_filled = (int32_t)nde_pieces(side_by_side, nde_pieces(side_by_side, loops->lanes)),
                             .is_paired = is_paired,
                             .is_strided = inner > 1};
    nde_fft_plan *plan = nde_take_fft_plan(cpu, &key);
    if (!plan)
        return nde_cpu_lacked_room(error);
    nde_fourier_work work = {.cpu = cpu,
                             .loops = loops,
                             .plan = plan,
                             .kind = kind,
                             .outer = outer,
                             .length = length,
                             .inner = inner,
                             .from = {nde_view_data(&call->operands[0]), nde_parts_read(kind), how->given,
                                      nde_lesser(how->given, nde_points_read(how->kind, length))},
                             .to = {nde_view_data(&call->out), nde_parts_written(kind),
                                    nde_points_written(how->kind, length), nde_points_written(kind, length)}};
    choose_scales(&work, how, is_paired);
    void (*transform)(nde_fourier_work *) =
        plan->design.method == NDE_FFT_ACROSS ? nde_transform_across : nde_transform_each_line;
    transform(&work);
    /* Each thread needs its own working space, and there may be memory for only one. */
    if (work.lacks_memory && cpu->threads > 1) {
        work.lacks_memory = false;
        work.is_alone = true;
        transform(&work);
    }
    if (!work.lacks_memory && work.to.used < work.to.extent)
        nde_cpu_share(cpu, outer * (length - work.to.used), 4 * inner, reflect, &work);
    nde_give_fft_plan(cpu, plan);
    return work.lacks_memory ? nde_cpu_lacked_room(error) : NDE_OK;
}
