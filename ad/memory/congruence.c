#include "ad/memory/congruence.h"

#include "ad/catalogue/external.h"

enum { MAX_DEPTH = 8, MAX_SHIFT = 30, WRAPPED = 256 }; // what survives wrapping round, in any integer type

static const ad_congruence any = {1, 0};

static ad_congruence sum(ad_congruence a, ad_congruence b, int64_t sign) {
  return (ad_congruence){ad_gcd(a.stride, b.stride), a.remainder + (sign * b.remainder)};
}

static ad_congruence product(ad_congruence a, ad_congruence b) {
  const int64_t mixed = ad_gcd(a.stride * b.remainder, b.stride * a.remainder);
  return (ad_congruence){ad_gcd(a.stride * b.stride, mixed), a.remainder * b.remainder};
}

static int64_t lowest_bit(int64_t number) { return (int64_t)((uint64_t)number & -(uint64_t)number); }

// The low bits that are known of `a` stay known, and so do those that the mask clears.
static ad_congruence masked(ad_congruence a, int64_t mask) {
  const int64_t known = lowest_bit(a.stride), cleared = lowest_bit(mask);
  if (!mask) return any;
  return known > cleared ? (ad_congruence){known, a.remainder & mask & (known - 1)}
                         : (ad_congruence){cleared, 0};
}

// A new block is aligned, so code that aligns it further moves by whole words.
static ad_congruence of_block(const ir_inst *block) {
  enum { WORD = 8 };
  if (block->op == IR_STACK) return block->alignment ? (ad_congruence){block->alignment, 0} : any;
  const ir_inst *call = block->operands[0];
  const bool is_new = ad_calls_external(call, AD_ALLOCATE) || ad_calls_external(call, AD_REALLOCATE);
  return is_new && call->external->names && !call->external->alignment ? (ad_congruence){WORD, 0} : any;
}

static ad_congruence combine(const ir_inst *inst, ad_congruence a, ad_congruence b) {
  switch (inst->opcode) {
  case LLVMSExt:
  case LLVMPtrToInt:
  case LLVMIntToPtr:
  case LLVMFreeze: return a;
  case LLVMZExt:
    return inst->flags & IR_NON_NEGATIVE ? a : (ad_congruence){ad_gcd(a.stride, WRAPPED), a.remainder};
  case LLVMOr: return inst->flags & IR_DISJOINT ? sum(a, b, 1) : any;
  case LLVMAdd: return sum(a, b, 1);
  case LLVMSub: return sum(a, b, -1);
  case LLVMMul: return product(a, b);
  case LLVMShl:
    return b.stride || b.remainder < 0 || b.remainder > MAX_SHIFT
               ? any
               : product(a, (ad_congruence){0, INT64_C(1) << b.remainder});
  case LLVMAnd: return b.stride ? any : masked(a, b.remainder);
  case LLVMURem:
    return b.stride || b.remainder <= 0 || b.remainder != lowest_bit(b.remainder)
               ? any
               : masked(a, b.remainder - 1);
  default: return any;
  }
}

static ad_congruence bounded(ad_congruence c) {
  return c.stride < INT32_MAX && c.remainder > -INT32_MAX && c.remainder < INT32_MAX ? c : any;
}

static ad_congruence congruence(const ir_inst *inst, int depth) {
  int64_t value = 0;
  if (ir_is_number(inst, &value)) return bounded((ad_congruence){0, value});
  if (inst->op == IR_STACK || inst->op == IR_RESULT) return of_block(inst);
  if (depth == MAX_DEPTH) return any;
  if (inst->op == IR_OFFSET) {
    const ad_congruence by =
        product(congruence(inst->operands[1], depth + 1), bounded((ad_congruence){0, inst->scale}));
    return bounded(sum(congruence(inst->operands[0], depth + 1), bounded(by), 1));
  }
  if (inst->op != IR_BINARY && inst->op != IR_CAST) return any;
  const bool binary = inst->op == IR_BINARY;
  ad_congruence c = combine(inst, congruence(inst->operands[0], depth + 1),
                            binary ? congruence(inst->operands[1], depth + 1) : any);
  if (binary && LLVMGetIntTypeWidth(inst->type) < 64 && !(inst->flags & (IR_NO_SIGNED_WRAP | IR_DISJOINT)))
    c.stride = ad_gcd(c.stride, WRAPPED);
  return bounded(c);
}

ad_congruence ad_congruence_of(const ir_inst *integer) { return congruence(integer, 0); }

ad_congruence ad_change_by_mask(const ir_inst *integer, const ir_inst *mask) {
  int64_t kept = 0;
  if (!ir_is_number(mask, &kept)) return any;
  return bounded(sum((ad_congruence){0, 0}, masked(ad_congruence_of(integer), ~kept), -1));
}
