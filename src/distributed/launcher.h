/* What started this process, and the MPI that goes with it. */
#ifndef NDE_DISTRIBUTED_LAUNCHER_H
#define NDE_DISTRIBUTED_LAUNCHER_H

#include "base/error.h"

typedef struct nde_launch {
    const char *variable; /* that shows the launcher; NULL without one */
    long size;            /* 0 if it does not say */
    bool suits_mpich;     /* rather than Open MPI */
} nde_launch;

nde_launch nde_find_launch(void);

/* Fills nde_mpi from an MPI that the process has loaded. False if there is none. */
bool nde_bind_loaded_mpi(void);

/* Loads the launcher's, and fills nde_mpi. */
bool nde_load_mpi(const nde_launch *launch, nde_error *error);

#endif
