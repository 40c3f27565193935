#ifndef NDE_BASE_SIGNALS_H
#define NDE_BASE_SIGNALS_H

#include <signal.h>

/* On this thread, and so on any that it starts, until pthread_sigmask restores `before`. */
void nde_block_signals(sigset_t *before);

#endif
