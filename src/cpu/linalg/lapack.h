/* LAPACK, loaded at run time so that a program need not link it. Every argument of a routine is an address, so one
 * declaration serves the dtypes. The numbers at the end are the lengths of Fortran's strings. */
#ifndef NDE_CPU_LINALG_LAPACK_H
#define NDE_CPU_LINALG_LAPACK_H

#include "backend/dtype.h"
#include "base/error.h"

/* X(the real routine, the complex one). */
/* clang-format off */
#define NDE_FOR_LAPACK_ROUTINES(X) \
    X(getrf, getrf) X(getrs, getrs) X(getri, getri) X(potrf, potrf) X(geqrf, geqrf) X(orgqr, ungqr) \
    X(stedc, stedc) X(syevd, heevd) X(geev, geev) X(gesdd, gesdd) X(gelsd, gelsd)
/* clang-format on */

typedef const int *nde_in;

typedef struct nde_routines {
    void (*getrf)(nde_in m, nde_in n, void *a, nde_in lda, int *pivots, int *info);
    void (*getrs)(const char *turn, nde_in n, nde_in cols, const void *a, nde_in lda, nde_in pivots, void *b,
                  nde_in ldb, int *info, size_t);
    void (*getri)(nde_in n, void *a, nde_in lda, nde_in pivots, void *work, nde_in lwork, int *info);
    void (*potrf)(const char *triangle, nde_in n, void *a, nde_in lda, int *info, size_t);
    void (*geqrf)(nde_in m, nde_in n, void *a, nde_in lda, void *tau, void *work, nde_in lwork, int *info);
    void (*orgqr)(nde_in m, nde_in n, nde_in k, void *a, nde_in lda, const void *tau, void *work, nde_in lwork,
                  int *info);
    /* As the real routine has it. */
    void (*stedc)(const char *job, nde_in n, void *d, void *e, void *z, nde_in ldz, void *work, nde_in lwork,
                  int *iwork, nde_in liwork, int *info, size_t);
    union {
        void (*syevd)(const char *job, const char *triangle, nde_in n, void *a, nde_in lda, void *w, void *work,
                      nde_in lwork, int *iwork, nde_in liwork, int *info, size_t, size_t);
        void (*heevd)(const char *job, const char *triangle, nde_in n, void *a, nde_in lda, void *w, void *work,
                      nde_in lwork, void *rwork, nde_in lrwork, int *iwork, nde_in liwork, int *info, size_t, size_t);
    };
    union {
        void (*geev)(const char *left, const char *right, nde_in n, void *a, nde_in lda, void *wr, void *wi, void *vl,
                     nde_in ldvl, void *vr, nde_in ldvr, void *work, nde_in lwork, int *info, size_t, size_t);
        void (*complex_geev)(const char *left, const char *right, nde_in n, void *a, nde_in lda, void *w, void *vl,
                             nde_in ldvl, void *vr, nde_in ldvr, void *work, nde_in lwork, void *rwork, int *info,
                             size_t, size_t);
    };
    union {
        void (*gesdd)(const char *job, nde_in m, nde_in n, void *a, nde_in lda, void *s, void *u, nde_in ldu, void *vt,
                      nde_in ldvt, void *work, nde_in lwork, int *iwork, int *info, size_t);
        void (*complex_gesdd)(const char *job, nde_in m, nde_in n, void *a, nde_in lda, void *s, void *u, nde_in ldu,
                              void *vt, nde_in ldvt, void *work, nde_in lwork, void *rwork, int *iwork, int *info,
                              size_t);
    };
    union {
        void (*gelsd)(nde_in m, nde_in n, nde_in cols, void *a, nde_in lda, void *b, nde_in ldb, void *s,
                      const void *rcond, int *rank, void *work, nde_in lwork, int *iwork, int *info);
        void (*complex_gelsd)(nde_in m, nde_in n, nde_in cols, void *a, nde_in lda, void *b, nde_in ldb, void *s,
                              const void *rcond, int *rank, void *work, nde_in lwork, void *rwork, int *iwork,
                              int *info);
    };
} nde_routines;

typedef struct nde_lapack {
    nde_routines of[2][2]; /* by whether the dtype is complex, and of double precision */

    /* For OpenBLAS; otherwise NULL. */
    int (*get_threads)(void);
    void (*set_threads)(int threads);
    enum { NDE_NO_THREADS, NDE_OWN_THREADS, NDE_OPENMP_THREADS } threading;
    bool is_the_hosts; /* the program had loaded it already */

    /* For its OpenMP build. */
    int (*get_openmp_threads)(void);
    void (*set_openmp_threads)(int threads);
} nde_lapack;

/* NULL until it has been loaded. */
const nde_lapack *nde_loaded_lapack(void);

/* For a caller's thread, outside any job. OpenBLAS installs a handler for forks that ends its threads, so
 * `before_use` must put one in front of that which lets running calls end. */
nde_status nde_load_lapack(bool (*before_use)(void), nde_error *error);

/* Runs `body`, which calls LAPACK, where OpenBLAS can neither end nor hang the process: see guard.c. It may use up to
 * `threads` of OpenBLAS's own, or with 0 is too small for them. False with an error. */
bool nde_with_lapack(int threads, void (*body)(void *context), void *context, nde_error *error);

/* Whether calls that ask for one thread get just one. */
static inline bool nde_lapack_can_be_narrowed(const nde_lapack *lapack)
{
    return lapack->threading != NDE_OWN_THREADS || !lapack->is_the_hosts;
}

/* OpenBLAS maps this much for each call at once and each of its threads, and tries for ever if it cannot. */
enum { NDE_OPENBLAS_BUFFER_BYTES = 129 << 20 };
bool nde_could_map(int64_t bytes);

#endif
