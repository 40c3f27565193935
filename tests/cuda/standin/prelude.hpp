/* What NVRTC gives a kernel for free, in terms that g++ understands.
 * The standin_ symbols are those of kernel_runtime.h. */
#define __CUDACC_RTC__ 1
#define NDE_STANDIN 1

#define __global__ __attribute__((visibility("default"), noinline))
#define __device__
#define __host__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
/* Blocks run one at a time, so a module's zero-initialised data can serve as its shared memory. */
#define __shared__ static

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

/* The sanitizer's calls go to the stand-in, even in a program that has the real runtime. */
asm(".irp hook, init, read1, read2, read4, read8, read16, read_range, write1, write2, write4, write8, write16, "
    "write_range\n"
    ".set __tsan_\\hook, standin_\\hook\n"
    ".endr");

struct uint3 {
    unsigned x, y, z;
};
typedef uint3 dim3;
static const int warpSize = 32;

extern "C" {
extern const uint3 threadIdx asm("standin_thread_index"), blockIdx asm("standin_block_index");
extern const dim3 blockDim asm("standin_block_size"), gridDim asm("standin_grid_size");
void standin_sync_threads(int line);
void standin_sync_warp(unsigned mask);
unsigned long long standin_shuffle(unsigned mask, unsigned long long bits, int mode, int operand, int width);
void standin_atomic(void *address, size_t size);
void *standin_copy(void *to, const void *from, size_t size);
void *standin_fill(void *to, int byte, size_t size);
}

#define memcpy standin_copy
#define memset standin_fill
#define STANDIN_UNCHECKED __attribute__((no_sanitize("thread")))

/* Synchronisation */

#define __syncthreads() standin_sync_threads(__LINE__)
#define __threadfence() asm volatile("" ::: "memory")

static inline void __syncwarp(unsigned mask = ~0u)
{
    standin_sync_warp(mask);
}

template <class T> __forceinline__ T standin_shuffle_as(unsigned mask, T value, int mode, int operand, int width)
{
    union {
        unsigned long long bits;
        T value;
    } word = {0};
    word.value = value;
    word.bits = standin_shuffle(mask, word.bits, mode, operand, width);
    return word.value;
}

/* The unary plus promotes narrow integers as CUDA's overloads do, and refuses structs. */
#define STANDIN_SHUFFLE(name, mode)                                                                                    \
    template <class T> __forceinline__ auto name(unsigned mask, T value, int operand, int width = 32)                  \
    {                                                                                                                  \
        return standin_shuffle_as(mask, +value, mode, operand, width);                                                 \
    }
STANDIN_SHUFFLE(__shfl_sync, 0)
STANDIN_SHUFFLE(__shfl_up_sync, 1)
STANDIN_SHUFFLE(__shfl_down_sync, 2)
STANDIN_SHUFFLE(__shfl_xor_sync, 3)

/* Atomics. Threads switch only at barriers, so plain code is atomic. CUDA has none for long or for floats here. */

template <class T> struct standin_word;
#define STANDIN_WORD(T)                                                                                                \
    template <> struct standin_word<T> {                                                                               \
        typedef T type;                                                                                                \
    };
STANDIN_WORD(int)
STANDIN_WORD(unsigned)
STANDIN_WORD(long long)
STANDIN_WORD(unsigned long long)

#define STANDIN_ATOMIC(name, result, ...)                                                                              \
    template <class T, class Word = typename standin_word<T>::type> STANDIN_UNCHECKED T name(T *address, __VA_ARGS__)  \
    {                                                                                                                  \
        standin_atomic(address, sizeof(T));                                                                            \
        T old = *address;                                                                                              \
        *address = result;                                                                                             \
        return old;                                                                                                    \
    }
STANDIN_ATOMIC(atomicAdd, T(0ull + old + value), decltype(T()) value)
STANDIN_ATOMIC(atomicMin, value < old ? value : old, decltype(T()) value)
STANDIN_ATOMIC(atomicMax, value > old ? value : old, decltype(T()) value)
STANDIN_ATOMIC(atomicOr, old | value, decltype(T()) value)
STANDIN_ATOMIC(atomicExch, value, decltype(T()) value)
STANDIN_ATOMIC(atomicCAS, old == expected ? value : old, decltype(T()) expected, decltype(T()) value)

/* Bits */

#define __float_as_uint(x) __builtin_bit_cast(unsigned, static_cast<float>(x))
#define __float_as_int(x) __builtin_bit_cast(int, static_cast<float>(x))
#define __uint_as_float(x) __builtin_bit_cast(float, static_cast<unsigned>(x))
#define __int_as_float(x) __builtin_bit_cast(float, static_cast<int>(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, static_cast<double>(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, static_cast<long long>(x))
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __ffs __builtin_ffs
#define __ffsll __builtin_ffsll
#define __ldg(address) (*(address))

static __forceinline__ int __clz(int x)
{
    return x ? __builtin_clz(x) : 32;
}

static __forceinline__ int __clzll(long long x)
{
    return x ? __builtin_clzll(x) : 64;
}

static __forceinline__ unsigned __umulhi(unsigned a, unsigned b)
{
    return (unsigned long long)a * b >> 32;
}

static __forceinline__ unsigned long long __umul64hi(unsigned long long a, unsigned long long b)
{
    return (unsigned __int128)a * b >> 64;
}

/* Mathematics: libm's, under the C names and with CUDA's overloads for float. */

#define isnan __builtin_isnan
#define isinf(x) (__builtin_isinf(x) != 0)
#define isfinite __builtin_isfinite
#define signbit(x) (__builtin_signbit(x) != 0)

#define STANDIN_MATH(name, Result, parameters)                                                                         \
    extern "C" Result(double) name(parameters(double));                                                                \
    extern "C" Result(float) name##f(parameters(float));                                                               \
    Result(float) name(parameters(float)) asm(#name "f");
#define STANDIN_ONE(T) T
#define STANDIN_TWO(T) T, T
#define STANDIN_THREE(T) T, T, T
#define STANDIN_WITH_INT(T) T, int
#define STANDIN_WITH_INT_OUT(T) T, int *
#define STANDIN_LONG_LONG(T) long long
#define STANDIN_UNARY(name) STANDIN_MATH(name, STANDIN_ONE, STANDIN_ONE)
#define STANDIN_BINARY(name) STANDIN_MATH(name, STANDIN_ONE, STANDIN_TWO)

// clang-format off
STANDIN_UNARY(sqrt) STANDIN_UNARY(cbrt) STANDIN_UNARY(exp) STANDIN_UNARY(exp2) STANDIN_UNARY(exp10)
STANDIN_UNARY(expm1) STANDIN_UNARY(log) STANDIN_UNARY(log2) STANDIN_UNARY(log10) STANDIN_UNARY(log1p)
STANDIN_UNARY(sin) STANDIN_UNARY(cos) STANDIN_UNARY(tan) STANDIN_UNARY(asin) STANDIN_UNARY(acos) STANDIN_UNARY(atan)
STANDIN_UNARY(sinh) STANDIN_UNARY(cosh) STANDIN_UNARY(tanh) STANDIN_UNARY(asinh) STANDIN_UNARY(acosh)
STANDIN_UNARY(atanh) STANDIN_UNARY(erf) STANDIN_UNARY(erfc) STANDIN_UNARY(lgamma) STANDIN_UNARY(tgamma)
STANDIN_UNARY(fabs) STANDIN_UNARY(floor) STANDIN_UNARY(ceil) STANDIN_UNARY(trunc) STANDIN_UNARY(round)
STANDIN_UNARY(rint) STANDIN_UNARY(nearbyint)
STANDIN_BINARY(pow) STANDIN_BINARY(atan2) STANDIN_BINARY(hypot) STANDIN_BINARY(fmod) STANDIN_BINARY(remainder)
STANDIN_BINARY(copysign) STANDIN_BINARY(nextafter) STANDIN_BINARY(fmin) STANDIN_BINARY(fmax) STANDIN_BINARY(fdim)
STANDIN_MATH(fma, STANDIN_ONE, STANDIN_THREE)
STANDIN_MATH(ldexp, STANDIN_ONE, STANDIN_WITH_INT)
STANDIN_MATH(scalbn, STANDIN_ONE, STANDIN_WITH_INT)
STANDIN_MATH(frexp, STANDIN_ONE, STANDIN_WITH_INT_OUT)
STANDIN_MATH(llrint, STANDIN_LONG_LONG, STANDIN_ONE)
STANDIN_MATH(llround, STANDIN_LONG_LONG, STANDIN_ONE)
extern "C" int abs(int);
extern "C" long long llabs(long long);
// clang-format on

#define rsqrtf(x) (1 / sqrtf(x))

template <class T> __forceinline__ T rsqrt(T x)
{
    return 1 / sqrt(x);
}

template <class A, class B> __forceinline__ auto min(A a, B b)
{
    return a < b || b != b ? +a : +b;
}

template <class A, class B> __forceinline__ auto max(A a, B b)
{
    return a > b || b != b ? +a : +b;
}

/* Entry points. The compiler appends one STANDIN_ENTRY for each; the layout is that of struct kernel_entry. */

extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];

struct standin_entry {
    void (*run)(const void *argument);
    size_t argument_size, max_threads;
    char *image_begin, *shared_begin, *shared_end;
};

template <class T> T standin_argument_of(void (*kernel)(T));

#define STANDIN_ENTRY(name, max_threads, ...)                                                                          \
    static STANDIN_UNCHECKED void standin_run_##name(const void *argument)                                             \
    {                                                                                                                  \
        name(*static_cast<const decltype(standin_argument_of(name)) *>(argument));                                     \
    }                                                                                                                  \
    static_assert(sizeof standin_argument_of(name) <= 32764, "the kernel's parameter is too large");                   \
    extern "C" __attribute__((visibility("default"))) const standin_entry standin_entry_##name = {                     \
        standin_run_##name, sizeof standin_argument_of(name), max_threads, __ehdr_start, __bss_start, _end};
