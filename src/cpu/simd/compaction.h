/* For each mask of eight lanes, the lanes' numbers, a byte each: first those whose bit is set, then the others. */
#ifndef NDE_CPU_SIMD_COMPACTION_H
#define NDE_CPU_SIMD_COMPACTION_H

#include <stdint.h>

#define SET_BEFORE(mask, lane) __builtin_popcount((mask) & ((1 << (lane)) - 1))
#define PLACED(mask, lane)                                                                                             \
    ((uint64_t)(lane) << 8 * ((mask) >> (lane)&1 ? SET_BEFORE(mask, lane)                                              \
                                                 : SET_BEFORE(mask, 8) + (lane)-SET_BEFORE(mask, lane)))
#define ORDERS_1(m)                                                                                                    \
    PLACED(m, 1) | PLACED(m, 2) | PLACED(m, 3) | PLACED(m, 4) | PLACED(m, 5) | PLACED(m, 6) | PLACED(m, 7)
#define ORDERS_4(m) ORDERS_1(m), ORDERS_1((m) + 1), ORDERS_1((m) + 2), ORDERS_1((m) + 3)
#define ORDERS_16(m) ORDERS_4(m), ORDERS_4((m) + 4), ORDERS_4((m) + 8), ORDERS_4((m) + 12)
#define ORDERS_64(m) ORDERS_16(m), ORDERS_16((m) + 16), ORDERS_16((m) + 32), ORDERS_16((m) + 48)

static const uint64_t set_lanes_first[256] = {ORDERS_64(0), ORDERS_64(64), ORDERS_64(128), ORDERS_64(192)};

#endif
