#include "cuda/support/twins.h"

twins open_twins(void)
{
    return (twins){.scopes = {nde_scope_open(NULL), open_scope(NULL)}};
}

void begin_twin(nde_job *job, twins *t, int side, const nde_primitive *primitive, const int64_t *shape, int32_t ndim,
                nde_dtype dtype, const int64_t *result_shape, int32_t result_ndim)
{
    nde_scope *s = t->scopes[side];
    t->results[side] = nde_array_new(s, "twin", s->device, dtype, result_shape, result_ndim);
    ck_assert_msg(t->results[side], "%s", nde_scope_message(s));
    nde_job_begin(job, s, "twin", s->device, primitive, shape, ndim);
    nde_job_set_result(job, t->results[side]);
}

void add_whole_operand(nde_job *job, const nde_array *a)
{
    nde_broadcast_strides(nde_job_add_operand(job, a)->strides, job->call.ndim, a->shape, a->strides, a->ndim);
}

void expect_twins_to_agree(twins *t, int case_number)
{
    values want = read_values(t->scopes[0], t->results[0]);
    expect_values(t->scopes[1], t->results[1], &want, EXACTLY, "case %d", case_number);
    free_values(&want);
    close_scope(t->scopes[0]);
    close_scope(t->scopes[1]);
}
