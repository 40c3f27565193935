/* Creates, adds, sums and reads, and so must link nothing else. */
#include <ndengine/ndengine.h>

int main(void)
{
    nde_scope *s = nde_scope_open(NULL);
    float values[] = {1, 2, 3}, total = 0;
    nde_array *x = NDE_FROM_HOST(s, values, 3, NDE_SHAPE(3));
    NDE_READ(s, nde_sum(s, nde_add(s, x, nde_ones(s, NDE_FLOAT32, NDE_SHAPE(3))), NDE_ALL_AXES, false), &total, 1);
    return nde_scope_close(s) != NDE_OK || total != 9;
}
