/* The operands' values. inputs.py computes the same ones. */
#ifndef BENCH_INPUTS_H
#define BENCH_INPUTS_H

#include "rows.h"

/* The elements of the row's operand at `position`, row-major. Release with free. */
void *generate_input(const bench_row *row, int position);

#endif
