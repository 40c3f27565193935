#include "backend/primitives/map.h"

const nde_primitive nde_map_primitive = {
    .name = "map", .cpu = nde_cpu_map, .cuda = nde_cuda_map, .touches = NDE_TOUCHES_VIEWS, .is_map = true};
const nde_primitive nde_transfer_primitive = {.name = "transfer",
                                              .cuda = nde_cuda_transfer,
                                              .element_cost = 1,
                                              .touches = NDE_TOUCHES_BYTES,
                                              .trusts_inputs = true};
