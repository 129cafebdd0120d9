#include "ad/points/samples.h"

#include "ad/points/nearby.h"

#include <math.h>

#define PRIME UINT64_C(4294967291)

static uint64_t power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base = base * base % PRIME)
    if (exponent & 1) result = result * base % PRIME;
  return result;
}

static uint64_t inverse(uint64_t x) { return power(x, PRIME - 2); }
static uint64_t residue(int64_t x) { return (uint64_t)((x % (int64_t)PRIME) + (int64_t)PRIME) % PRIME; }

static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word ^ hash >> 31) * UINT64_C(0x9e3779b97f4a7c15);
  return (hash ^ hash >> 29) + 1;
}

static ad_sample unknown(uint64_t hash) {
  return (ad_sample){{mix(hash, 1) % PRIME, mix(hash, 2) % PRIME},
                     1 + ((double)(mix(hash, 3) >> 11) * 0x1p-53)};
}

static ad_sample whole(int64_t x) { return (ad_sample){{residue(x), residue(x)}, (double)x}; }

static ad_sample sum(ad_sample a, ad_sample b) {
  return (ad_sample){{(a.at[0] + b.at[0]) % PRIME, (a.at[1] + b.at[1]) % PRIME}, a.real + b.real};
}

static ad_sample product(ad_sample a, ad_sample b) {
  return (ad_sample){{a.at[0] * b.at[0] % PRIME, a.at[1] * b.at[1] % PRIME}, a.real * b.real};
}

static ad_sample difference(ad_sample a, ad_sample b) { return sum(a, product(b, whole(-1))); }
static ad_sample reciprocal(ad_sample a) {
  return (ad_sample){{inverse(a.at[0]), inverse(a.at[1])}, 1 / a.real};
}

// A float is a whole number times a power of two.
static ad_sample of_real(double x) {
  enum { DIGITS = 53 };
  int exponent = 0;
  const uint64_t digits = residue((int64_t)ldexp(frexp(x, &exponent), DIGITS));
  const uint64_t exact = digits * power(2, (uint64_t)((int64_t)PRIME - 1 + exponent - DIGITS)) % PRIME;
  return (ad_sample){{exact, exact}, x};
}

static ad_sample sample_of(const map *samples, const ir_inst *value) {
  const ad_sample *known = map_get(samples, value);
  int64_t number = 0;
  if (known) return *known;
  if (ir_is_number(value, &number)) return whole(number);
  if (value->op != IR_CONSTANT || !LLVMIsAConstantFP(value->origin)) return unknown(value->id);
  const double real = LLVMConstRealGetDouble(value->origin, &(LLVMBool){0});
  return isfinite(real) ? of_real(real) : unknown(value->id);
}

typedef struct {
  pool *pool;
  map *samples;
  map *stored;         // from an address to the sample of the last value that was stored there
  map sets;            // from a variable to the ir_list of its values
  pt_descent *descent; // or null
  unsigned depth;
} sampler;

static void *key_of(uint64_t word) {
  return (void *)(uintptr_t)(word + 1); // NOLINT(performance-no-int-to-ptr): only a key
}

// The same operation on the same operands is the same unknown.
static ad_sample opaque(const sampler *s, const ir_inst *inst) {
  uint64_t hash =
      mix(inst->op, inst->op == IR_MATH ? (uint64_t)(inst->math - ad_math_at(0)) : inst->immediate);
  for (unsigned i = 0; i < inst->count; i++) hash = mix(hash, sample_of(s->samples, inst->operands[i]).at[0]);
  return unknown(hash);
}

static ad_sample of_arithmetic(const sampler *s, const ir_inst *inst, LLVMOpcode opcode) {
  const ad_sample a = sample_of(s->samples, inst->operands[0]),
                  b = sample_of(s->samples, inst->operands[inst->count > 1]);
  if (pt_is_math(inst, "fmuladd fma")) return sum(product(a, b), sample_of(s->samples, inst->operands[2]));
  if (opcode == LLVMFAdd || opcode == LLVMAdd) return sum(a, b);
  if (opcode == LLVMFSub || opcode == LLVMSub) return difference(a, b);
  if (opcode == LLVMFMul || opcode == LLVMMul) return product(a, b);
  if (opcode == LLVMFDiv) return product(a, reciprocal(b));
  return opcode == LLVMFNeg ? difference(whole(0), a) : opaque(s, inst);
}

// Loops at one depth share an index, so what one stores in an array another finds there.
static const void *address_of(const sampler *s, const ir_inst *access) {
  return key_of(sample_of(s->samples, access->operands[0]).at[0]);
}

static ad_sample of_load(const sampler *s, const ir_inst *load) {
  const ad_sample *stored = map_get(s->stored, address_of(s, load));
  return stored ? *stored : opaque(s, load);
}

// Its values may be one expression, from each copy that the compiler has made of a loop. Nothing has a kink
// where it is a constant.
static ad_sample of_variable(const sampler *s, const ir_inst *variable) {
  const ir_list *values = map_get(&s->sets, variable);
  const ir_inst *first = NULL;
  for (size_t i = 0; values && i < values->count; i++) {
    const ir_inst *value = values->at[i];
    if (value->op == IR_CONSTANT && values->count > 1) continue;
    if (!first) first = value;
    if (sample_of(s->samples, value).at[0] != sample_of(s->samples, first).at[0])
      return unknown(variable->id);
  }
  return sample_of(s->samples, first ? first : variable);
}

// What a search for a maximum or a minimum starts from.
static bool is_huge(const ir_inst *value) {
  return value->op == IR_CONSTANT && LLVMIsAConstantFP(value->origin) &&
         fabs(LLVMConstRealGetDouble(value->origin, &(LLVMBool){0})) >= 1e30;
}

static ad_sample evaluate(const sampler *s, const ir_inst *inst) {
  ir_inst *const *operands = inst->operands, *pair[2];
  if (pt_is_extremum(inst, pair) && (is_huge(pair[0]) || is_huge(pair[1])))
    return sample_of(s->samples, pair[is_huge(pair[0])]);
  switch (inst->op) {
  case IR_MATH: return of_arithmetic(s, inst, inst->math->opcode);
  case IR_BINARY: return of_arithmetic(s, inst, inst->opcode);
  case IR_OFFSET:
    return sum(sample_of(s->samples, operands[0]),
               product(sample_of(s->samples, operands[1]), whole(inst->scale)));
  case IR_CAST:
    return ir_is_float(inst->type) == ir_is_float(operands[0]->type) ? sample_of(s->samples, operands[0])
                                                                     : opaque(s, inst);
  case IR_INDEX: return unknown(~(uint64_t)inst->parent->loops);
  case IR_GET: return of_variable(s, operands[0]);
  case IR_LOAD: return of_load(s, inst);
  default: return ir_traits(inst) == IR_PURE ? opaque(s, inst) : unknown(inst->id);
  }
}

static void note(const sampler *s, const ir_inst *inst, ad_sample value) {
  ad_sample *sample = POOL_NEW(s->pool, ad_sample);
  *sample = fabs(value.real) < 1e100 ? value : unknown(value.at[0]);
  map_put(s->pool, s->samples, inst, sample);
}

static void sample_function(sampler *, const ir_function *);

// The callee shares the caller's memory.
static void descend(const sampler *s, const ir_inst *call) {
  enum { MOST_DEPTH = 4 };
  if (!s->descent || !s->descent->budget || s->depth == MOST_DEPTH ||
      !map_get(&s->descent->callees, call->callee))
    return;
  map samples = {0};
  sampler inner = {s->pool, &samples, s->stored, .descent = s->descent, .depth = s->depth + 1};
  VEC_EACH_INDEXED (parameter, i, call->callee->parameters)
    note(&inner, parameter, sample_of(s->samples, call->operands[i]));
  sample_function(&inner, call->callee);
}

static void sample_function(sampler *s, const ir_function *function) {
  IR_WALK (inst, &function->body)
    if (inst->op == IR_SET) pt_file_under(s->pool, &s->sets, inst->operands[0], inst->operands[1]);
  IR_WALK (inst, &function->body) {
    if (s->descent && s->descent->budget) s->descent->budget--;
    if (ir_calls(inst, AD_CALLS_DEFINED)) descend(s, inst);
    if (inst->op == IR_STORE) {
      note(s, inst, sample_of(s->samples, inst->operands[1]));
      map_put(s->pool, s->stored, address_of(s, inst), map_get(s->samples, inst));
    }
    if (inst->type && !map_get(s->samples, inst)) note(s, inst, evaluate(s, inst));
  }
  if (s->descent) s->descent->visit(s->descent->context, function, s->samples);
}

void pt_take_samples(ad_context *ad, ir_function *function, map *samples) {
  sample_function(&(sampler){ad->pool, samples, .stored = &(map){0}}, function);
}

void pt_sample_calls(ad_context *ad, ir_function *function, pt_descent *descent) {
  if (descent->budget)
    sample_function(&(sampler){ad->pool, &(map){0}, &(map){0}, .descent = descent}, function);
}

ad_sample pt_sample_difference(const map *samples, const ir_inst *a, const ir_inst *b) {
  return difference(sample_of(samples, a), b ? sample_of(samples, b) : whole(0));
}

const void *pt_zero_set(ad_sample sample) { return key_of(sample.at[0] * inverse(sample.at[1]) % PRIME); }
