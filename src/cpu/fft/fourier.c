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

static nde_fft_key key_for(const nde_fourier_work *work)
{
    const int64_t side_by_side = work->inner > 1 ? work->inner : work->outer, lanes = work->loops->lanes;
    const bool is_paired = work->kind != NDE_COMPLEX_TO_COMPLEX && work->length % 2 == 0;
    const int64_t points = is_paired ? work->length / 2 : work->length;
    return (nde_fft_key){.loops = work->loops,
                         .points = points,
                         .points_in = nde_lesser(points, nde_points_read(work->kind, work->length)),
                         .points_out = nde_lesser(points, work->to.used),
                         .lanes_filled = (int32_t)nde_pieces(side_by_side, nde_pieces(side_by_side, lanes)),
                         .is_paired = is_paired,
                         .is_strided = work->inner > 1};
}

/* False if memory has run out. */
static bool transform_axis(nde_cpu *cpu, const nde_view *to, const nde_view *from, const int64_t *shape,
                           const nde_fourier *how, bool is_alone)
{
    const nde_fourier_kind kind = how->kind == NDE_REAL_TO_WHOLE ? NDE_REAL_TO_HALF : how->kind;
    const int64_t length = shape[1];
    nde_fourier_work work = {.cpu = cpu,
                             .loops = to->dtype == NDE_FLOAT64 ? NDE_LOOPS(cpu->loops, nde_fft64_loops)
                                                               : NDE_LOOPS(cpu->loops, nde_fft32_loops),
                             .kind = kind,
                             .outer = shape[0],
                             .length = length,
                             .inner = shape[2],
                             .from = {nde_view_data(from), nde_parts_read(kind), how->given,
                                      nde_lesser(how->given, nde_points_read(kind, length))},
                             .to = {nde_view_data(to), nde_parts_written(kind), nde_points_written(how->kind, length),
                                    nde_points_written(kind, length)},
                             .is_alone = is_alone};
    const nde_fft_key key = key_for(&work);
    nde_fft_plan *plan = nde_take_fft_plan(cpu, &key);
    if (!plan)
        return false;
    work.plan = plan;
    choose_scales(&work, how, key.is_paired);
    (plan->design.method == NDE_FFT_ACROSS ? nde_transform_across : nde_transform_each_line)(&work);
    if (!work.lacks_memory && work.to.used < work.to.extent)
        nde_cpu_share(cpu, work.outer * (length - work.to.used), 4 * work.inner, reflect, &work);
    nde_give_fft_plan(cpu, plan);
    return !work.lacks_memory;
}

static bool transform_axes(nde_cpu *cpu, const nde_call *call, bool is_alone)
{
    const nde_fourier *how = NDE_PARAMETERS(call, nde_fourier);
    bool ok = transform_axis(cpu, &call->out, &call->operands[0], call->shape, how, is_alone);
    for (int32_t i = 0; ok && i < how->n_further; i++) {
        const nde_fourier plain = {.is_backward = how->is_backward, .given = how->further[i][1], .scale = 1};
        ok = transform_axis(cpu, &call->out, &call->out, how->further[i], &plain, is_alone);
    }
    return ok;
}

/* Each thread needs its own working space, and there may be memory for only one. */
nde_status nde_cpu_fourier(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_cpu *cpu = (nde_cpu *)backend;
    const bool ok = transform_axes(cpu, call, false) || (cpu->threads > 1 && transform_axes(cpu, call, true));
    return ok ? NDE_OK : nde_cpu_lacked_room(error);
}
