#include "model/nodes/families.h"

#include <string.h>

const nde_node_type *nde_find_node_type(const char *name, int32_t opset)
{
#define LIST_FAMILY(list) list,
    static const nde_node_type *const families[] = {NDE_NODE_FAMILIES(LIST_FAMILY)};
    const nde_node_type *found = NULL;
    for (size_t i = 0; i < sizeof families / sizeof families[0]; i++)
        for (const nde_node_type *type = families[i]; type->name; type++) {
            const bool serves = type->since == NDE_OWN_TYPE ? opset == NDE_OWN_TYPE : type->since <= opset;
            if (serves && *type->name == *name && strcmp(type->name, name) == 0 &&
                (!found || type->since > found->since))
                found = type;
        }
    return found;
}
