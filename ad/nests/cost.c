// Estimates, in cycles of a current x86 core, and the choice that follows from them. They only have to rank
// the ways to run one nest, and every choice gives the same results.
#include "ad/ir/maths.h"
#include "ad/loops/invariance.h"
#include "ad/loops/nest.h"
#include "ad/nests/nest.h"

#include <stdlib.h>
#include <string.h>

static const double LOAD = 0.75, STORE = 1, ADDITION = 1.75, FLOAT_OPERATION = 0.5, INTEGER_OPERATION = 0.125,
                    DIVISION = 8, DIVIDER_STEP = 0.875, FLOAT_LATENCY = 3, LANE_MOVE = 0.5, SUM_OF_LANES = 4,
                    LOOP_ENTRY = 4, VECTOR_LOOP_ENTRY = 12, WORTHWHILE = 0.85;
// Side by side, wide tangents outnumber the registers.
static const double SPILLS = 1.3;
enum {
  USUAL_TRIPS = 32,
  LIGHT_BODY = 16,
  MAX_DEPTH = 6,
  MAX_MEMBERS = 4,
  MAX_FACTOR = 8,
  MAX_STREAMS = 10,
  MAX_TESTS_OF_LLVM = 6
};

// How the iterations of the nest's loop run. If `way` is null, they run one by one.
typedef struct {
  const ad_nest *nest;
  const map *nests;
  const ad_option_for_loop *way;
} estimate;

static double most(double a, double b) { return a > b ? a : b; }

static unsigned vector_bytes(const ad_context *ad) {
  enum { USUAL = 32 };
  return ad->request->vector_bytes ? ad->request->vector_bytes : USUAL;
}

// How many of the loop's widest floats a register holds.
static unsigned lanes_in_register(const ad_nest *n) {
  bool has_doubles = false;
  IR_WALK (inst, n->loop->regions[0]) has_doubles |= inst->type == n->ad->f64;
  return vector_bytes(n->ad) / (has_doubles ? sizeof(double) : sizeof(float));
}

static bool is_access(const ir_inst *inst) {
  return ir_effects(inst) && !(ir_effects(inst) & IR_CALLS) && !ad_variable_of(inst);
}

// A core has one, where it has two of the other units.
static bool uses_divider(const ir_inst *math) {
  return math->math->opcode == LLVMFDiv || strcmp(math->math->name, "sqrt") == 0;
}

static double narrow_cost(const ir_inst *inst) {
  if (ir_effects(inst) & IR_BULK) return USUAL_TRIPS * STORE / 2;
  if (is_access(inst)) return inst->type ? LOAD : inst->op == IR_T_ADD_TO ? ADDITION : STORE;
  if (inst->op == IR_MATH) return inst->math->cost * (uses_divider(inst) ? DIVIDER_STEP : FLOAT_OPERATION);
  if (inst->op == IR_T_SCALE) return FLOAT_OPERATION * (inst->flags & IR_GUARDED ? 2 : 1);
  if (inst->op == IR_T_ADD || inst->op == IR_T_GATE || inst->op == IR_SELECT) return FLOAT_OPERATION / 2;
  if (inst->op == IR_BINARY && !ir_can_move(inst)) return DIVISION;
  return inst->op == IR_BINARY || inst->op == IR_COMPARE || inst->op == IR_CAST ? INTEGER_OPERATION : 0;
}

static double scalar_cost(const ad_context *ad, const ir_inst *inst) {
  if (!ad_is_wide(ad, inst) || !inst->count) return narrow_cost(inst);
  const int64_t bytes =
      ir_size(ad, inst->type ? inst->type : inst->operands[inst->count - 1]->type) * ad->spec->width;
  const int64_t registers = ((bytes - 1) / vector_bytes(ad)) + 1;
  return narrow_cost(inst) * (double)registers;
}

static bool is_contiguous(const ad_nest *n, const ir_inst *access) {
  const ad_divergence *d = &n->simd.divergence;
  int64_t step = 0;
  if (!ad_varies(d, access->operands[0]))
    return access->op != IR_T_ADD_TO || (access->space.owner && ad_varies(d, access->space.owner));
  return ad_match_step(d, access->operands[0], &step) && step == ad_bytes_accessed(n->ad, access);
}

// Of the elements of an array of small structs.
static bool is_member(const ad_nest *n, const ir_inst *access) {
  int64_t step = 0;
  return ad_match_step(&n->simd.divergence, access->operands[0], &step) && step &&
         llabs(step) <= MAX_MEMBERS * ad_bytes_accessed(n->ad, access);
}

static double simd_cost(const ad_nest *n, const ir_inst *inst, unsigned in_register) {
  const ad_divergence *d = &n->simd.divergence;
  const double scalar = scalar_cost(n->ad, inst), lanes = n->simd.factor;
  if (ad_is_wide(n->ad, inst) && (ad_varies(d, inst) || !inst->type)) {
    const bool takes_lane = inst->op == IR_T_SCALE || inst->op == IR_T_GATE
                                ? ad_varies(d, inst->operands[1])
                                : ir_effects(inst) && ad_is_masked(d, inst);
    return (scalar * SPILLS) + (takes_lane ? 2 * LANE_MOVE : 0);
  }
  if (is_access(inst) && !(ir_effects(inst) & IR_BULK) && !is_contiguous(n, inst)) {
    if (is_member(n, inst)) return (scalar + LANE_MOVE) / 2;
    if (ad_varies(d, inst->operands[0])) return scalar + LANE_MOVE * (ad_is_masked(d, inst) ? 3 : 1);
    return ad_is_in_loop(inst->operands[0], n->loop) ? (SUM_OF_LANES + scalar) / lanes : 0;
  }
  if (!ad_varies(d, inst) && !(is_access(inst) && !inst->type)) return scalar / lanes;
  if (inst->op == IR_BINARY && !ir_can_move(inst)) return scalar;
  if (inst->op != IR_MATH || inst->math->cost < AD_LIBRARY_COST || inst->math->traits & AD_DEFINED)
    return scalar / in_register;
  const bool is_vector_call = inst->math->traits & AD_INTRINSIC && inst->fast_math & LLVMFastMathApproxFunc;
  return is_vector_call ? 2 * scalar / in_register : scalar + (2 * LANE_MOVE);
}

double ad_usual_trips(const ad_nest *n, const ir_inst *loop) {
  int64_t count = 0;
  if (ad_runs_once(n, loop->regions[0])) return 1;
  if (loop->count && ir_is_number(loop->operands[0], &count)) return (double)count;
  const bool is_triangular = loop->count && ad_is_in_loop(loop->operands[0], ir_enclosing_loop(loop));
  return is_triangular ? USUAL_TRIPS / 3.0 : USUAL_TRIPS;
}

static double region_cost(const estimate *, const ir_region *, unsigned in_register);

static double inner_loop_cost(const estimate *e, const ir_inst *loop, unsigned in_register) {
  const ad_nest *inner = map_get(e->nests, loop);
  const double trips = ad_usual_trips(e->nest, loop),
               entry = inner->is_vectorised ? VECTOR_LOOP_ENTRY : LOOP_ENTRY;
  if (!e->way) return entry + (trips * inner->cost);
  const double body = region_cost(e, loop->regions[0], in_register), factor = e->way->factor;
  if (e->way == &e->nest->simd) return (LOOP_ENTRY / factor) + (trips * most(body, inner->latency / factor));
  // The jammed loop is still vectorised, or jammed again.
  if (inner->is_vectorised && !ad_is_innermost(loop))
    return entry + (trips * inner->cost * WORTHWHILE * WORTHWHILE);
  if (inner->chosen == &inner->jam) return entry + (trips * body * inner->cost / inner->scalar_cost);
  if (inner->is_vectorised)
    return (entry + LOOP_ENTRY) / 2 + (trips * body * inner->cost / inner->scalar_cost);
  return (entry / factor) + (trips * most(body, inner->latency / factor));
}

static double own_cost(const estimate *e, const ir_inst *inst, unsigned in_register) {
  if (e->way == &e->nest->simd) return simd_cost(e->nest, inst, in_register);
  const bool is_shared =
      e->way && !ad_varies(&e->way->divergence, is_access(inst) ? inst->operands[0] : inst);
  return scalar_cost(e->nest->ad, inst) /
         (is_shared && !map_get(&e->way->independence.in_turn, inst) ? e->way->factor : 1) /
         (is_shared && map_get(&e->way->independence.in_turn, inst) ? e->way->factor : 1);
}

// Then some adjoints are zero, as after a minimum, and a lone iteration skips the loops that they would
// enter.
static bool has_gates(const ad_nest *n) {
  IR_EACH (inst, n->loop->regions[0])
    if (inst->op == IR_T_GATE && ad_has_replay(n->ad)) return true;
  return false;
}

// As `j != i` does. Any other branch is taken to spare a lone iteration half of its dearer side.
static bool nearly_always_differ(const ir_inst *test) {
  return test->op == IR_COMPARE && (test->predicate == LLVMIntEQ || test->predicate == LLVMIntNE) &&
         ir_is_integer(test->operands[0]->type) && !ir_is_number(test->operands[1], NULL);
}

static double region_cost(const estimate *e, const ir_region *region, unsigned in_register) {
  double cost = 0;
  IR_EACH (inst, region) {
    if (inst->op == IR_LOOP) {
      cost += inner_loop_cost(e, inst, in_register);
    } else if (inst->op == IR_IF) {
      const double first = region_cost(e, inst->regions[0], in_register),
                   second = region_cost(e, inst->regions[1], in_register);
      const bool runs_both = e->way == &e->nest->simd && ad_diverges(&e->way->divergence, inst);
      const bool is_often_skipped = inst->role == IR_ONLY_SAVES_TIME && !e->way && has_gates(e->nest);
      cost += runs_both ? (first + second) * (nearly_always_differ(inst->operands[0]) ? 1 : 2)
                        : most(first, second) / (is_often_skipped ? 4 : 1);
    } else {
      cost += own_cost(e, inst, in_register);
    }
  }
  return cost;
}

// The longest chain from what the iteration before left in a variable to the writing of one, in the loop's
// own body.
static double latency_of(const ad_nest *n) {
  map chains = {0}, written = {0};
  double longest = 0;
  IR_WALK (inst, n->loop->regions[0]) {
    const ir_inst *variable = ad_variable_of(inst);
    double chain =
        variable && !map_get(&written, variable) && (inst->type || inst->op == IR_T_ADD_TO) ? 0 : -1;
    if (variable && !inst->type) map_put(n->ad->pool, &written, variable, inst);
    if (ir_enclosing_loop(inst) != n->loop) continue;
    for (unsigned i = 0; i < inst->count; i++) {
      const double *before = map_get(&chains, inst->operands[i]);
      if (before) chain = most(chain, *before);
    }
    if (chain < 0) continue;
    if (inst->op == IR_MATH) chain += FLOAT_LATENCY + inst->math->cost - 1;
    if (inst->op == IR_T_SCALE || inst->op == IR_T_ADD_TO) chain += FLOAT_LATENCY;
    if (ad_variable_of(inst) && !inst->type) longest = most(longest, chain);
    double *own = POOL_NEW(n->ad->pool, double);
    *own = chain;
    map_put(n->ad->pool, &chains, inst, own);
  }
  return longest;
}

// What each further iteration takes in the hungriest of the innermost loops.
typedef struct {
  unsigned registers, streams;
} demand;

static demand demand_of(const ad_nest *n, const ad_divergence *d) {
  demand greatest = {1, 1};
  IR_WALK (loop, n->loop->regions[0]) {
    if (loop->op != IR_LOOP || !ad_is_innermost(loop)) continue;
    demand own = {0};
    map seen = {0};
    IR_WALK (inst, loop->regions[0]) {
      const ir_inst *stream = is_access(inst) && ad_varies(d, inst->operands[0]) ? inst->operands[0] : NULL;
      own.streams += stream && !map_get(&seen, stream);
      if (stream) map_put(n->ad->pool, &seen, stream, inst);
      for (unsigned i = 0; i < inst->count; i++) {
        const ir_inst *value = inst->operands[i];
        if (!ad_varies(d, value) || ad_is_in_loop(value, loop) || !ir_is_float(value->type) ||
            map_get(&seen, value))
          continue;
        map_put(n->ad->pool, &seen, value, inst);
        own.registers +=
            value->linear ? (n->ad->spec->width * sizeof(double) - 1) / vector_bytes(n->ad) + 1 : 1;
      }
    }
    if (own.registers > greatest.registers) greatest.registers = own.registers;
    if (own.streams > greatest.streams) greatest.streams = own.streams;
  }
  return greatest;
}

static unsigned free_registers(const ad_context *ad) { return vector_bytes(ad) > 32 ? 28 : 12; }

static unsigned at_most_count(const ad_nest *n, unsigned factor) {
  int64_t count = 0;
  while (ir_is_number(n->loop->operands[0], &count) && factor > count) factor /= 2;
  return factor;
}

// Inner loops have recurrences, which take several registers' worth of lanes to hide. But a loop within
// another is often too short for many.
static unsigned choose_lanes(const ad_nest *n, unsigned in_register) {
  enum { SHORT_BODY = 6, MOST_LANES = 32, BESIDE_WIDE = 4 };
  if (n->is_wide) return at_most_count(n, BESIDE_WIDE);
  unsigned registers = n->scalar_cost < SHORT_BODY ? 2 : 1;
  if (!ad_is_innermost(n->loop))
    registers =
        !n->loop->parent->loops && 4 * demand_of(n, &n->simd.divergence).registers <= free_registers(n->ad)
            ? 4
            : 2;
  return at_most_count(n, registers * in_register < MOST_LANES ? registers * in_register : MOST_LANES);
}

// A loop around another that is jammed gives the short side of the tile.
static unsigned choose_factor(const ad_nest *n, const map *nests) {
  const demand each = demand_of(n, &n->jam.divergence);
  unsigned factor = MAX_FACTOR;
  IR_WALK (inst, n->loop->regions[0]) {
    const ad_nest *inner = inst->op == IR_LOOP ? map_get(nests, inst) : NULL;
    if (!inner || ad_is_innermost(inst)) continue;
    if (!inner->chosen || inst->parent->loops > n->loop->regions[0]->loops) return 1;
    IR_WALK (deeper, inst->regions[0])
      if (deeper->op == IR_LOOP && !ad_is_innermost(deeper)) return 1;
    factor = MAX_FACTOR / 2;
  }
  while (factor > 1 &&
         (factor * each.registers > free_registers(n->ad) || factor * each.streams > MAX_STREAMS))
    factor /= 2;
  return at_most_count(n, factor);
}

static bool can_llvm_vectorise(const ad_nest *n) {
  bool can = !n->is_wide && !n->loop->fusion && !(n->loop->region_flags & IR_REPLAYED) &&
             ad_is_innermost(n->loop) && !n->variables.leading.count && !n->variables.trailing.count &&
             n->simd.independence.tests.count <= MAX_TESTS_OF_LLVM;
  IR_WALK (inst, n->loop->regions[0])
    can &= !is_access(inst) || is_contiguous(n, inst) || !ad_is_in_loop(inst->operands[0], n->loop) ||
           (is_member(n, inst) && n->scalar_cost < LIGHT_BODY);
  return can;
}

// As for the rows of a sparse matrix, which are mostly short.
static bool depends_on_load(const ir_inst *value, const ir_inst *loop, int depth) {
  bool depends = value->op == IR_LOAD;
  for (unsigned i = 0; depth && i < value->count; i++)
    depends |= depends_on_load(value->operands[i], loop, depth - 1);
  return loop && ad_is_in_loop(value, loop) && depends;
}

static void consider(ad_nest *n, const map *nests, ad_option_for_loop *way, unsigned in_register) {
  if (way->factor < 2) way->obstacle = "that would be no faster";
  if (way->obstacle) return;
  way->cost = region_cost(&(estimate){n, nests, way}, n->loop->regions[0], in_register);
  if (n->variables.turns)
    way->cost = most(way->cost + n->variables.turns, n->variables.turns * FLOAT_LATENCY);
  if (n->variables.leading.count || n->variables.trailing.count) way->cost = most(way->cost, n->latency);
  const bool is_short = depends_on_load(n->loop->operands[0], ir_enclosing_loop(n->loop), MAX_DEPTH);
  if (way->cost >= (is_short ? WORTHWHILE / 2 : WORTHWHILE) * n->cost) {
    way->obstacle = "that would be no faster";
    return;
  }
  n->cost = way->cost;
  n->chosen = way;
}

// Two at a time, so that even a short loop has some iterations in a group and one left over.
static void choose_blindly(ad_nest *n) {
  n->simd.factor = n->jam.factor = 2;
  n->chosen = !n->simd.obstacle ? &n->simd : !n->jam.obstacle ? &n->jam : NULL;
}

void ad_choose(ad_nest *n, const map *nests, bool is_tile) {
  if (!ad_may(n->ad, AD_WEIGH_NESTS)) {
    choose_blindly(n);
    return;
  }
  const unsigned in_register = lanes_in_register(n);
  n->scalar_cost = most(region_cost(&(estimate){n, nests, NULL}, n->loop->regions[0], 1), INTEGER_OPERATION);
  n->latency = latency_of(n);
  n->cost = most(n->scalar_cost, n->latency);
  if (!n->jam.obstacle) {
    n->jam.factor = choose_factor(n, nests);
    consider(n, nests, &n->jam, in_register);
  }
  if (!n->simd.obstacle) {
    n->simd.factor =
        is_tile && !n->is_wide && ad_is_innermost(n->loop) ? in_register : choose_lanes(n, in_register);
    consider(n, nests, &n->simd, in_register);
  }
  n->is_vectorised = n->chosen == &n->simd;
  if (n->is_vectorised && !is_tile && can_llvm_vectorise(n)) n->chosen = NULL;
}
