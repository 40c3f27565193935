/* Prepares an evaluator: a loop for each step of the program, and a tile for each value. */
#include "cpu/map/evaluator.h"

#include "cpu/simd/tiles.h"

enum { LONGEST_TILE = 2048 };

_Static_assert(NDE_STEP_SUBTRACT == NDE_STEP_ADD + 1 && NDE_STEP_MULTIPLY == NDE_STEP_ADD + 2 &&
                   NDE_STEP_DIVIDE == NDE_STEP_ADD + 3,
               "the order of nde_pair_loops");

static nde_step_loop loop_of(const nde_loops *loops, const nde_program *program, const nde_step *step)
{
    nde_dtype input = nde_value_dtype(program, step->in[0]);
    if (step->kind == NDE_STEP_CAST)
        return loops->casts->from_to[input][step->dtype];
    if (step->kind == NDE_STEP_WHERE)
        return NDE_LOOPS(loops, nde_step_loops)->where[nde_itemsize(step->dtype)];
    return NDE_LOOPS(loops, nde_step_loops)->arithmetic[step->kind][nde_loop_dtype(input)];
}

static void add_step(nde_evaluator *e, const nde_program *program, int value)
{
    const nde_step *step = &program->steps[value];
    nde_step_loop loop = loop_of(e->loops, program, step);
    nde_step_loop by_constant =
        NDE_LOOPS(e->loops, nde_constant_loops)->arithmetic[step->kind][nde_value_dtype(program, step->in[0])];
    nde_step_loop by_single = by_constant ? by_constant : loop;
    e->steps[e->n_steps++] = (nde_tile_step){loop,
                                             {loop, by_single, loop, by_single},
                                             (uint8_t)value,
                                             step->n_inputs,
                                             {step->in[0], step->in[1], step->in[2]}};
    for (int i = 0; i < step->n_inputs; i++)
        e->read_whole[step->in[i]] |= i != 1 || !by_constant;
}

/* Either input may be a single element. The first is named again as the third, which chooses the form. */
static void add_arithmetic(nde_evaluator *e, const nde_program *program, int value)
{
    const nde_step *step = &program->steps[value];
    const nde_step_loop loop = NDE_LOOPS(e->loops, nde_step_loops)->arithmetic[step->kind][step->dtype];
    const nde_step_loop *from_single = NDE_LOOPS(e->loops, nde_pair_loops)->from_single +
                                       ((step->dtype == NDE_FLOAT64) * 4 + step->kind - NDE_STEP_ADD) * 2;
    e->steps[e->n_steps++] =
        (nde_tile_step){loop,
                        {loop, NDE_LOOPS(e->loops, nde_constant_loops)->arithmetic[step->kind][step->dtype],
                         from_single[0], from_single[1]},
                        (uint8_t)value,
                        2,
                        {step->in[0], step->in[1], step->in[0]}};
}

static void add_pair(nde_evaluator *e, const nde_program *program, int value, int side)
{
    const nde_step *second = &program->steps[value], *first = &program->steps[second->in[side]];
    const int kinds =
        ((second->dtype == NDE_FLOAT64) * 3 + first->kind - NDE_STEP_ADD) * 4 + second->kind - NDE_STEP_ADD;
    const nde_step_loop *forms = NDE_LOOPS(e->loops, nde_pair_loops)->all + (kinds * 2 + side) * 4;
    e->steps[e->n_steps++] = (nde_tile_step){forms[0],
                                             {forms[0], forms[1], forms[2], forms[3]},
                                             (uint8_t)value,
                                             3,
                                             {first->in[0], first->in[1], second->in[!side]}};
    e->read_whole[first->in[0]] = true;
}

static bool is_float_arithmetic(const nde_step *step, nde_step_kind last)
{
    return step->kind >= NDE_STEP_ADD && step->kind <= last &&
           (step->dtype == NDE_FLOAT32 || step->dtype == NDE_FLOAT64);
}

enum { ALONE, TAKES_LEFT, TAKES_RIGHT, TAKEN };

/* A step may compute one of its inputs on the way, if nothing else reads that. */
static void find_pairs(const nde_program *program, uint8_t *roles)
{
    uint8_t uses[NDE_MAX_STEPS];
    for (int i = 0; i < program->n_steps; i++) {
        uses[i] = i == program->result;
        for (int input = 0; input < program->steps[i].n_inputs; input++)
            uses[program->steps[i].in[input]]++;
    }
    for (int i = 0; i < program->n_steps; i++) {
        const nde_step *step = &program->steps[i];
        for (int side = 0; side < 2 && roles[i] == ALONE && is_float_arithmetic(step, NDE_STEP_DIVIDE); side++) {
            const int input = step->in[side];
            if (uses[input] == 1 && roles[input] == ALONE &&
                is_float_arithmetic(&program->steps[input], NDE_STEP_MULTIPLY)) {
                roles[i] = (uint8_t)(TAKES_LEFT + side);
                roles[input] = TAKEN;
            }
        }
    }
}

static bool needs_tile(const nde_evaluator *e, int value)
{
    return e->call->program.steps[value].kind != NDE_STEP_CONSTANT || e->read_whole[value];
}

/* Gives each value its place among the bytes of one element, and returns how many those are. A step takes over the
 * place of an earlier one that nothing will read again. Loads and constants keep theirs from tile to tile. */
static int64_t place_values(const nde_evaluator *e, int64_t *places)
{
    const nde_program *program = &e->call->program;
    uint8_t last_use[NDE_MAX_STEPS], holders[NDE_MAX_STEPS];
    int64_t bytes = 0;
    for (int i = 0; i < program->n_steps; i++) {
        places[i] = bytes;
        last_use[i] = (uint8_t)i;
        bytes += program->steps[i].n_inputs == 0 && needs_tile(e, i) ? nde_itemsize(program->steps[i].dtype) : 0;
    }
    for (const nde_tile_step *step = e->steps; step < e->steps + e->n_steps; step++)
        for (int input = 0; input < step->n_inputs; input++)
            last_use[step->in[input]] = step->value;
    last_use[program->result] = NDE_MAX_STEPS;

    for (int i = 0, n_holders = 0; i < e->n_steps; i++) {
        const uint8_t value = e->steps[i].value;
        const int64_t size = nde_itemsize(nde_value_dtype(program, value));
        int at = 0;
        while (at < n_holders &&
               (last_use[holders[at]] >= value || nde_itemsize(nde_value_dtype(program, holders[at])) != size))
            at++;
        places[value] = at < n_holders ? places[holders[at]] : bytes;
        bytes += at < n_holders ? 0 : size;
        n_holders += at == n_holders;
        holders[at] = value;
    }
    return bytes;
}

void nde_evaluator_init(nde_evaluator *e, const nde_loops *loops, const nde_call *call, int64_t most)
{
    const nde_program *program = &call->program;
    e->loops = loops;
    e->call = call;
    e->itemsize = nde_itemsize(nde_value_dtype(program, program->result));
    e->traffic = (nde_traffic){.ways = 1};
    e->n_steps = 0;
    uint8_t roles[NDE_MAX_STEPS] = {ALONE};
    if (NDE_LOOPS(loops, nde_pair_loops)->all)
        find_pairs(program, roles);
    for (int i = 0; i < program->n_steps; i++) {
        const nde_step *step = &program->steps[i];
        e->read_whole[i] = i == program->result;
        e->is_single[i] = step->kind == NDE_STEP_CONSTANT;
        if (step->kind == NDE_STEP_LOAD) {
            nde_tile_load *load = &e->loads[step->in[0]];
            load->itemsize = nde_itemsize(step->dtype);
            load->value = i;
            load->held = NULL;
        } else if (roles[i] == TAKES_LEFT || roles[i] == TAKES_RIGHT) {
            add_pair(e, program, i, roles[i] - TAKES_LEFT);
        } else if (roles[i] == ALONE && NDE_LOOPS(loops, nde_pair_loops)->all &&
                   is_float_arithmetic(step, NDE_STEP_DIVIDE)) {
            add_arithmetic(e, program, i);
        } else if (roles[i] == ALONE && step->kind != NDE_STEP_CONSTANT) {
            add_step(e, program, i);
        }
    }

    int64_t places[NDE_MAX_STEPS];
    const int32_t fit = NDE_TILE_SPACE / (int32_t)nde_larger(place_values(e, places), 1);
    e->tile = fit & -(fit < NDE_CACHE_LINE ? NDE_LANES : NDE_CACHE_LINE);
    e->tile = nde_lesser(nde_lesser(e->tile, LONGEST_TILE), nde_whole_lanes(most));
    for (int i = 0; i < program->n_steps; i++) {
        const nde_step *step = &program->steps[i];
        e->values[i] = e->tiles[i] = needs_tile(e, i) ? e->space + places[i] * e->tile : (char *)&step->constant;
        if (step->kind == NDE_STEP_CONSTANT && needs_tile(e, i))
            nde_spread_constant(e->tiles[i], step->constant, nde_itemsize(step->dtype), e->tile);
    }
}
