/* A model as ONNX's standard has it, for whoever writes the file. */
#ifndef NDE_MODEL_EXPORT_EXPORT_H
#define NDE_MODEL_EXPORT_EXPORT_H

#include "model/model.h"

enum { NDE_EXPORTED_OPSET = 20 };

/* A copy of the source's form with the model's outputs, the nodes that those need, and its counts of uses. */
nde_form *nde_needed_form(nde_scope *s, const nde_model *model);

/* The same for a model that did not come from ONNX, in the standard's nodes alone. Each tensor that is used has a name
 * of its own, and the inputs and outputs have dtypes and ranks. */
nde_form *nde_export_form(nde_scope *s, const nde_model *model);

/* The outputs of a model that did, with dtypes and ranks, in `memory`. It may run the model to find them. */
nde_model_tensor_info *nde_declare_outputs(nde_scope *s, nde_model *model, nde_form *memory);

/* A port as it is declared, and otherwise as the last run saw it. */
nde_model_tensor_info nde_known_info(const nde_model_port *port);

bool nde_may_have_changed(nde_model_source *source, const nde_tensor *parameter);

/* 0 for a dtype that has none. */
int32_t nde_onnx_number_of(nde_dtype dtype);

#endif
