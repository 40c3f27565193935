/* Uses each part of the dense core: creation, views, arithmetic, math, casts, reductions, take, matmul and printing. */
#include <ndengine/ndengine.h>
#include <stdio.h>

#if NDE_VERSION_NUMBER < NDE_MAKE_VERSION(0, 1, 0)
#error "the version must be known to the preprocessor"
#endif

int main(void)
{
    nde_scope *s = nde_scope_open(NULL);
    int64_t last_row_first[] = {1, 0};
    nde_array *x = nde_reshape(s, nde_arange(s, 1, 7, 1, NDE_FLOAT32), NDE_SHAPE(2, 3));
    nde_array *gram = nde_matmul(s, x, nde_matrix_transpose(s, x)); /* [[14 32] [32 77]] */
    nde_array *ones = nde_exp(s, nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(2)));
    nde_array *sums = nde_add(s, nde_sum(s, gram, NDE_AXES(1), false), ones);
    nde_array *result = nde_take(s, sums, NDE_FROM_HOST(s, last_row_first, 2, NDE_SHAPE(2)), 0);

    char text[64];
    if (nde_format(s, nde_astype(s, result, NDE_INT32), text, sizeof text) >= 0)
        printf("%s %s %s\n", NDE_VERSION, nde_version(), text);
    else
        puts(nde_scope_message(s));
    return nde_scope_close(s) != NDE_OK || nde_version_number() != NDE_VERSION_NUMBER;
}
