#include "inputs.h"
#include "support.h"

#include <math.h>

/* MurmurHash3's finaliser over a counter, as a fraction in [0, 1). */
static double uniform(int position, int64_t index)
{
    uint32_t bits = (uint32_t)index + (uint32_t)(position + 1) * 0x9E3779B9u;
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6Bu;
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35u;
    return (bits ^ (bits >> 16)) * 0x1p-32;
}

void *generate_input(const bench_row *row, int position)
{
    const bench_operand operand = row->operands[position];
    int64_t size = operand_size(&operand);
    void *data = allocate((size_t)size * (size_t)nde_dtype_size(operand.dtype));
    for (int64_t i = 0; i < size; i++) {
        double value = operand.low + (operand.high - operand.low) * uniform(position, i);
        switch (operand.dtype) {
        case NDE_FLOAT32:
            ((float *)data)[i] = (float)value;
            break;
        case NDE_FLOAT64:
            ((double *)data)[i] = value;
            break;
        case NDE_INT32:
            ((int32_t *)data)[i] = (int32_t)floor(value);
            break;
        case NDE_INT64:
            ((int64_t *)data)[i] = (int64_t)floor(value);
            break;
        default:
            fail("%s: no formula for %s inputs", row->name, nde_dtype_name(operand.dtype));
        }
    }
    return data;
}
