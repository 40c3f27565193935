#include "bandwidth.h"
#include "../harness/support.h"
#include "../harness/timing.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#define WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDE_VECTORS
#endif

/* A buffer is as long as a large row's operand, so that the last cache helps both alike. */
enum { BUFFER_BYTES = 64 << 20, CHUNK_BYTES = 512 << 10, CHUNKS = BUFFER_BYTES / CHUNK_BYTES };

typedef uint64_t lanes __attribute__((vector_size(32)));
enum { CHUNK_LENGTH = CHUNK_BYTES / sizeof(lanes) };

/* Each loop works on one chunk. Those that only read leave one vector in `out`, or the compiler would drop them. */
typedef struct {
    void (*run)(lanes *out, const lanes *a, const lanes *b);
    bench_traffic traffic;
    int buffers;
} memory_loop;

WIDE_VECTORS static void read_in_order(lanes *out, const lanes *a, const lanes *b)
{
    (void)b;
    lanes seen = {0};
    for (int i = 0; i < CHUNK_LENGTH; i += 4)
        seen |= (a[i] | a[i + 1]) | (a[i + 2] | a[i + 3]);
    *out = seen;
}

/* Several streams keep more cache misses in flight. */
WIDE_VECTORS static void read_four_streams(lanes *out, const lanes *a, const lanes *b)
{
    (void)b;
    enum { QUARTER = CHUNK_LENGTH / 4 };
    lanes seen = {0};
    for (int i = 0; i < QUARTER; i++)
        seen |= (a[i] | a[i + QUARTER]) | (a[i + 2 * QUARTER] | a[i + 3 * QUARTER]);
    *out = seen;
}

static void copy(lanes *out, const lanes *a, const lanes *b)
{
    (void)b;
    memcpy(out, a, CHUNK_BYTES);
}

WIDE_VECTORS static void add(lanes *out, const lanes *a, const lanes *b)
{
    for (int i = 0; i < CHUNK_LENGTH; i++)
        out[i] = a[i] + b[i];
}

#ifdef __x86_64__
/* Streaming stores spare the read of each line that is about to be overwritten. */
static void copy_streaming(lanes *out, const lanes *a, const lanes *b)
{
    (void)b;
    for (int i = 0; i < 2 * CHUNK_LENGTH; i++)
        _mm_stream_si128((__m128i *)out + i, ((const __m128i *)a)[i]);
    _mm_sfence();
}

static void add_streaming(lanes *out, const lanes *a, const lanes *b)
{
    for (int i = 0; i < 2 * CHUNK_LENGTH; i++)
        _mm_stream_si128((__m128i *)out + i, _mm_add_epi64(((const __m128i *)a)[i], ((const __m128i *)b)[i]));
    _mm_sfence();
}
#endif

static const memory_loop loops[] = {
    {.run = read_in_order, .traffic = TRAFFIC_READ, .buffers = 1},
    {.run = read_four_streams, .traffic = TRAFFIC_READ, .buffers = 1},
    {.run = copy, .traffic = TRAFFIC_READ_AND_WRITE, .buffers = 2},
    {.run = add, .traffic = TRAFFIC_READ_AND_WRITE, .buffers = 3},
#ifdef __x86_64__
    {.run = copy_streaming, .traffic = TRAFFIC_READ_AND_WRITE, .buffers = 2},
    {.run = add_streaming, .traffic = TRAFFIC_READ_AND_WRITE, .buffers = 3},
#endif
};

/* The threads and buffers last as long as the process. Between rounds the threads sleep at the barrier. */
static struct {
    lanes *out, *a, *b;
    pthread_barrier_t barrier;
    const memory_loop *loop;
    int64_t chunks_to_do;
    _Atomic int64_t next_chunk;
} team;

/* All passes of a round are one run of chunks, so no thread waits for another until the end. */
static void take_part(void)
{
    pthread_barrier_wait(&team.barrier);
    for (int64_t chunk; (chunk = atomic_fetch_add(&team.next_chunk, 1)) < team.chunks_to_do;) {
        int64_t offset = chunk % CHUNKS * CHUNK_LENGTH;
        team.loop->run(team.out + offset, team.a + offset, team.b + offset);
    }
    pthread_barrier_wait(&team.barrier);
}

static void *keep_taking_part(void *unused)
{
    for (;;)
        take_part();
    return unused;
}

/* Pages that were never written would all be the same page of zeros. */
static lanes *written_buffer(void)
{
    return memset(allocate(BUFFER_BYTES), 1, BUFFER_BYTES);
}

static void start_team(int threads)
{
    team.out = written_buffer();
    team.a = written_buffer();
    team.b = written_buffer();
    pthread_barrier_init(&team.barrier, NULL, (unsigned)threads);
    for (int i = 1; i < threads; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, keep_taking_part, NULL) != 0)
            fail("cannot start a thread to measure bandwidth");
        pthread_detach(thread);
    }
}

static double run_passes(void *unused, int64_t count)
{
    (void)unused;
    team.chunks_to_do = count * CHUNKS;
    team.next_chunk = 0;
    double start = now();
    take_part();
    return (now() - start) / (double)count;
}

static double bandwidth_of(const memory_loop *loop)
{
    team.loop = loop;
    return (double)loop->buffers * BUFFER_BYTES / time_round(run_passes, NULL);
}

static const memory_loop *find_best_loop(bench_traffic traffic)
{
    const memory_loop *best = NULL;
    double best_bandwidth = 0;
    for (int attempt = 0; attempt < 3; attempt++) {
        for (size_t i = 0; i < sizeof loops / sizeof loops[0]; i++) {
            double bandwidth = loops[i].traffic == traffic ? bandwidth_of(&loops[i]) : 0;
            if (bandwidth > best_bandwidth) {
                best_bandwidth = bandwidth;
                best = &loops[i];
            }
        }
    }
    return best;
}

double measure_bandwidth(bench_traffic traffic, int threads)
{
    static const memory_loop *best_loops[2];
    if (!team.out)
        start_team(threads);
    if (!best_loops[traffic])
        best_loops[traffic] = find_best_loop(traffic);
    return bandwidth_of(best_loops[traffic]);
}
