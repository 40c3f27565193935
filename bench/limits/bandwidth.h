/* Main memory's bandwidth, from plain C on huge pages that are reused. */
#ifndef BENCH_BANDWIDTH_H
#define BENCH_BANDWIDTH_H

typedef enum { TRAFFIC_READ, TRAFFIC_READ_AND_WRITE } bench_traffic;

/* One round of the best loop for that traffic, in bytes a second. The first call fixes the number of threads. */
double measure_bandwidth(bench_traffic traffic, int threads);

#endif
