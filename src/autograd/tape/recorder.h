#ifndef NDE_AUTOGRAD_TAPE_RECORDER_H
#define NDE_AUTOGRAD_TAPE_RECORDER_H

#include "ndarray/exec/history.h"

/* A scope's, while it is recording or paused. */
extern const nde_recorder nde_tape_recorder;

#endif
