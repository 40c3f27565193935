/* Short ways to spell a node's pattern: (nde_model_node){OF(a, b), WITH(AN_INT("axis", 1))}. */
#ifndef NDE_MODEL_FORM_SPELLING_H
#define NDE_MODEL_FORM_SPELLING_H

#include "model/form/form.h"

#define LIST_OF(item, list, count, ...)                                                                                \
    .list = (item[]){__VA_ARGS__}, .count = sizeof((item[]){__VA_ARGS__}) / sizeof(item)
#define OF(...) LIST_OF(nde_tensor *, inputs, n_inputs, __VA_ARGS__)
#define WITH(...) LIST_OF(nde_setting, settings, n_settings, __VA_ARGS__)
#define AN_INT(key, value) ((nde_setting){key, NDE_SETTING_INT, .integer = (value)})
#define A_FLOAT(key, value) ((nde_setting){key, NDE_SETTING_FLOAT, .real = (value)})
#define A_STRING(key, value) ((nde_setting){key, NDE_SETTING_STRING, .string = (value)})
#define SOME_INTS(key, items, count) ((nde_setting){key, NDE_SETTING_INTS, (count), .integers = (items)})

#endif
