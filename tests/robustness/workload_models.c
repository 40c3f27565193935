#include "robustness/workload.h"
#include "support/onnx_bytes.h"

void use_model(trial *t)
{
    nde_scope *s = t->s;
    const proto file = onnx_sample();
    nde_model *model = nde_model_from_memory(s, file.bytes, file.size, NULL);
    nde_array *x = nde_reshape(s, VECTOR(s, float, 2, 1, 0, 1), NDE_SHAPE(2, 2)), *y;
    nde_model_run(s, model, NULL, &x, 1, &y, 1);
    CLAIM_VALUES(t, y, 16, 8, 8, 0);
    nde_model *inner = nde_model_with_outputs(s, model, (const char *[]){"product"}, 1);
    nde_assign(s, nde_model_parameter(s, model, "w"), nde_int(s, 2));
    nde_model_run(s, inner, NULL, &x, 1, &y, 1);
    CLAIM_VALUES(t, y, 6, 6, 2, 2);
    CLAIM(t, nde_model_describe(s, inner, NULL, 0) > 0);
}
