#include "ad/llvm/symbolic.h"

#include "base/llvm/attributes.h"

#include <string.h>

enum { MAX_DEPTH = 8 }; // of the arithmetic outside the block that is looked into

typedef struct {
  const term *term;
  uint64_t factor;
} part;

// Beyond LLVM's opcodes.
enum { UNKNOWN = 1000, SUM, TAGGED };

struct term {
  uint64_t kind, constant; // a sum's constant, or an operation's predicate and flags
  const void *subject;     // an unknown's value, or an operation's type
  unsigned bits;           // of an integer or a pointer; 0 for what is no sum
  size_t count, serial;
  part *parts; // a sum's are in the order of their serials
  const term *same_hash;
};

static uint64_t mix(uint64_t hash, uint64_t word) {
  return (hash ^ word ^ hash >> 29) * UINT64_C(0x100000001b3);
}

static const term *intern(sym_run *run, term t) {
  sym_table *table = run->table;
  uint64_t hash = mix(mix(mix(t.bits, t.kind), t.constant), (uintptr_t)t.subject);
  for (size_t i = 0; i < t.count; i++) hash = mix(mix(hash, t.parts[i].term->serial), t.parts[i].factor);
  const void *key = (const void *)(uintptr_t)(hash | 1); // NOLINT(performance-no-int-to-ptr)
  t.same_hash = map_get(&table->interned, key);
  for (const term *o = t.same_hash; o; o = o->same_hash)
    if (o->kind == t.kind && o->constant == t.constant && o->subject == t.subject && o->bits == t.bits &&
        o->count == t.count && (!t.count || memcmp(o->parts, t.parts, t.count * sizeof *t.parts) == 0))
      return o;
  term *fresh = POOL_NEW(table->p->pool, term);
  *fresh = t;
  fresh->serial = ++table->count;
  map_put(table->p->pool, &table->interned, key, fresh);
  return fresh;
}

static unsigned bits_of(const sym_run *run, LLVMTypeRef type) {
  if (!type) return 0;
  if (type == run->table->p->pointer) return 64;
  return LLVMGetTypeKind(type) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) <= 64
             ? LLVMGetIntTypeWidth(type)
             : 0;
}

static uint64_t wrap(uint64_t value, unsigned bits) {
  return bits < 64 ? value & ((UINT64_C(1) << bits) - 1) : value;
}

// Makes any other term of an integer or a pointer a sum of one part.
static const term *finish(sym_run *run, term t, LLVMTypeRef type) {
  const term *inner = intern(run, t);
  if (!bits_of(run, type)) return inner;
  part *only = POOL_NEW(run->table->p->pool, part);
  *only = (part){inner, 1};
  return intern(run, (term){.kind = SUM, .bits = bits_of(run, type), .count = 1, .parts = only});
}

static const term *unknown(sym_run *run, LLVMValueRef value, uint64_t version) {
  return finish(run, (term){.kind = UNKNOWN, .subject = value, .constant = version}, LLVMTypeOf(value));
}

const term *sym_combine(sym_run *run, const char *tag, LLVMTypeRef type, const term *const *parts,
                        size_t count) {
  term t = {.kind = TAGGED, .constant = (uintptr_t)tag, .subject = type, .count = count};
  t.parts = POOL_ARRAY(run->table->p->pool, part, count);
  for (size_t i = 0; i < count; i++) t.parts[i].term = parts[i] ? parts[i] : intern(run, (term){0});
  return finish(run, t, type);
}

const term *sym_constant(sym_run *run, LLVMTypeRef type, int64_t value) {
  unsigned bits = bits_of(run, type);
  return intern(run, (term){.kind = SUM, .bits = bits, .constant = wrap((uint64_t)value, bits)});
}

const term *sym_add_multiple(sym_run *run, const term *x, int64_t factor, const term *y) {
  term sum = {
      .kind = SUM, .bits = x->bits, .constant = wrap(x->constant + (uint64_t)factor * y->constant, x->bits)};
  sum.parts = POOL_ARRAY(run->table->p->pool, part, x->count + y->count);
  for (size_t i = 0, j = 0; i < x->count || j < y->count;) {
    size_t left = i < x->count ? x->parts[i].term->serial : SIZE_MAX;
    size_t right = j < y->count ? y->parts[j].term->serial : SIZE_MAX;
    part next = {left <= right ? x->parts[i].term : y->parts[j].term, 0};
    if (left <= right) next.factor += x->parts[i++].factor;
    if (right <= left) next.factor += (uint64_t)factor * y->parts[j++].factor;
    next.factor = wrap(next.factor, sum.bits);
    if (next.factor) sum.parts[sum.count++] = next;
  }
  return intern(run, sum);
}

bool sym_is_sum(const term *t) { return t->kind == SUM; }

bool sym_is_constant(const term *t, int64_t *value) {
  if (t->kind != SUM || t->count) return false;
  uint64_t sign = (wrap(UINT64_MAX, t->bits) >> 1) + 1;
  *value = (int64_t)((t->constant ^ sign) - sign);
  return true;
}

static bool is_masked_to_multiple(const term *t, uint64_t divisor) {
  return t->kind == LLVMAnd &&
         (sym_is_multiple(t->parts[0].term, divisor) || sym_is_multiple(t->parts[1].term, divisor));
}

bool sym_is_multiple(const term *t, uint64_t divisor) {
  int64_t value = 0;
  if (sym_is_constant(t, &value)) return value % (int64_t)divisor == 0;
  if (t->kind != SUM || (divisor & (divisor - 1)) || t->constant % divisor) return false;
  for (size_t i = 0; i < t->count; i++)
    if (t->parts[i].factor % divisor && !is_masked_to_multiple(t->parts[i].term, divisor)) return false;
  return true;
}

// The operand whose low bits an operation keeps, or null.
static const term *source_of_low_bits(const term *t, uint64_t divisor) {
  int64_t mask = 0;
  if (t->kind == LLVMTrunc || t->kind == LLVMZExt || t->kind == LLVMSExt)
    return t->parts[0].term->bits >= 8 ? t->parts[0].term : NULL;
  for (size_t i = 0; t->kind == LLVMAnd && i < 2; i++)
    if (sym_is_constant(t->parts[i].term, &mask) && !(~(uint64_t)mask & (divisor - 1)))
      return t->parts[!i].term;
  return NULL;
}

const term *sym_modulo(sym_run *run, const term *sum, uint64_t divisor) {
  LLVMTypeRef i64 = run->table->p->i64;
  const term *result = sym_constant(run, i64, (int64_t)sum->constant);
  for (const part *p = sum->parts; p < sum->parts + sum->count; p++) {
    const term *source = source_of_low_bits(p->term, divisor);
    result = sym_add_multiple(run, result, (int64_t)p->factor,
                              source ? sym_modulo(run, source, divisor) : finish(run, *p->term, i64));
  }
  return result;
}

bool sym_mentions(const term *t, LLVMValueRef unknown) {
  for (size_t i = 0; i < t->count; i++)
    if (sym_mentions(t->parts[i].term, unknown)) return true;
  return t->kind == UNKNOWN && t->subject == unknown;
}

static const term *value_within(sym_run *, LLVMValueRef, unsigned depth);

static const term *address(sym_run *run, LLVMValueRef gep, unsigned depth) {
  preparer *p = run->table->p;
  const term *sum = value_within(run, LLVMGetOperand(gep, 0), depth);
  LLVMTypeRef type = LLVMGetGEPSourceElementType(gep);
  for (unsigned i = 1; i < (unsigned)LLVMGetNumOperands(gep); i++) {
    const term *index = value_within(run, LLVMGetOperand(gep, i), depth);
    int64_t fixed = 0;
    if (sym_is_constant(index, &fixed)) index = sym_constant(run, p->i64, fixed);
    if (index->bits != 64) return NULL;
    if (i > 1 && LLVMGetTypeKind(type) == LLVMStructTypeKind) {
      sum = sym_add_multiple(run, sum, (int64_t)LLVMOffsetOfElement(p->layout, type, (unsigned)fixed),
                             sym_constant(run, p->i64, 1));
      type = LLVMStructGetTypeAtIndex(type, (unsigned)fixed);
      continue;
    }
    if (i > 1) type = LLVMGetElementType(type);
    sum = sym_add_multiple(run, sum, (int64_t)LLVMABISizeOfType(p->layout, type), index);
  }
  return sum;
}

// Null unless the instruction is a sum of multiples of its operands.
static const term *linear(sym_run *run, LLVMValueRef instruction, unsigned depth) {
  LLVMTypeRef type = LLVMTypeOf(instruction);
  LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
  if (!bits_of(run, type)) return NULL;
  if (opcode == LLVMGetElementPtr) return address(run, instruction, depth);
  if (opcode == LLVMPtrToInt && bits_of(run, type) == 64)
    return value_within(run, LLVMGetOperand(instruction, 0), depth);
  if (!LLVMIsABinaryOperator(instruction)) return NULL;
  const term *x = value_within(run, LLVMGetOperand(instruction, 0), depth),
             *zero = sym_constant(run, type, 0);
  const term *y = value_within(run, LLVMGetOperand(instruction, 1), depth);
  if (opcode == LLVMAdd || (opcode == LLVMOr && LLVMGetIsDisjoint(instruction)))
    return sym_add_multiple(run, x, 1, y);
  if (opcode == LLVMSub) return sym_add_multiple(run, x, -1, y);
  int64_t k = 0;
  if (opcode == LLVMMul && sym_is_constant(x, &k)) return sym_add_multiple(run, zero, k, y);
  if (!sym_is_constant(y, &k)) return NULL;
  if (opcode == LLVMMul) return sym_add_multiple(run, zero, k, x);
  if (opcode == LLVMShl && k >= 0 && k < 63) return sym_add_multiple(run, zero, INT64_C(1) << k, x);
  return opcode == LLVMXor && k == -1 ? sym_add_multiple(run, y, -1, x) : NULL;
}

static bool commutes(uint64_t opcode) {
  return opcode == LLVMFAdd || opcode == LLVMFMul || opcode == LLVMMul || opcode == LLVMAnd ||
         opcode == LLVMOr || opcode == LLVMXor;
}

// What an instruction says besides its operands.
static uint64_t details(LLVMValueRef instruction) {
  uint64_t flags = LLVMCanValueUseFastMathFlags(instruction) ? LLVMGetFastMathFlags(instruction) : 0;
  if (LLVMIsAICmpInst(instruction)) return LLVMGetICmpPredicate(instruction);
  return LLVMIsAFCmpInst(instruction) ? flags << 8 | LLVMGetFCmpPredicate(instruction) : flags;
}

// `memory` becomes a last operand, if there is any.
static term operation(sym_run *run, LLVMValueRef instruction, const term *memory, unsigned depth) {
  unsigned count = (unsigned)LLVMGetNumOperands(instruction);
  unsigned lanes = LLVMIsAShuffleVectorInst(instruction) ? LLVMGetNumMaskElements(instruction) : 0;
  term t = {.kind = LLVMGetInstructionOpcode(instruction),
            .constant = details(instruction),
            .subject = LLVMTypeOf(instruction)};
  part *parts = t.parts = POOL_ARRAY(run->table->p->pool, part, count + lanes + 1);
  for (unsigned i = 0; i < count; i++)
    parts[t.count++].term = value_within(run, LLVMGetOperand(instruction, i), depth);
  for (unsigned i = 0; i < lanes; i++)
    parts[t.count++].term = sym_constant(run, run->table->p->i32, LLVMGetMaskValue(instruction, i));
  if (memory) parts[t.count++].term = memory;
  if (commutes(t.kind) && parts[0].term->serial > parts[1].term->serial) {
    part first = parts[0];
    parts[0] = parts[1];
    parts[1] = first;
  }
  return t;
}

static const term *compute(sym_run *run, LLVMValueRef instruction, unsigned depth) {
  const term *sum = linear(run, instruction, depth);
  if (sum) return sum;
  bool plain = LLVMIsABinaryOperator(instruction) || LLVMIsAUnaryOperator(instruction) ||
               LLVMIsACastInst(instruction) || LLVMIsACmpInst(instruction) ||
               LLVMIsASelectInst(instruction) || LLVMIsAShuffleVectorInst(instruction) ||
               LLVMIsAExtractElementInst(instruction) || LLVMIsAInsertElementInst(instruction) ||
               (LLVMIsACallInst(instruction) && !prep_has_effect(instruction));
  return plain ? finish(run, operation(run, instruction, NULL, depth), LLVMTypeOf(instruction)) : NULL;
}

static const term *value_within(sym_run *run, LLVMValueRef value, unsigned depth) {
  const term *t = map_get(&run->values, value);
  if (t) return t;
  bool is_sum = bits_of(run, LLVMTypeOf(value));
  if (is_sum && LLVMIsAConstantInt(value))
    return sym_constant(run, LLVMTypeOf(value), LLVMConstIntGetSExtValue(value));
  if (is_sum && depth && LLVMIsAInstruction(value)) t = compute(run, value, depth - 1);
  return t ? t : unknown(run, value, 0);
}

const term *sym_value(sym_run *run, LLVMValueRef value) { return value_within(run, value, MAX_DEPTH); }

void sym_bind(sym_run *run, LLVMValueRef value, const term *t) {
  map_put(run->table->p->pool, &run->values, value, (void *)t);
}

static int64_t size_of(const sym_run *run, LLVMTypeRef type) {
  return (int64_t)LLVMStoreSizeOfType(run->table->p->layout, type);
}

// The one pointer that an address is computed from, or null.
static LLVMValueRef base_of(const term *address) {
  LLVMValueRef base = NULL;
  for (size_t i = 0; address->kind == SUM && i < address->count; i++) {
    const term *t = address->parts[i].term;
    if (t->kind != UNKNOWN || LLVMGetTypeKind(LLVMTypeOf((LLVMValueRef)t->subject)) != LLVMPointerTypeKind)
      continue;
    if (base || address->parts[i].factor != 1) return NULL;
    base = (LLVMValueRef)t->subject;
  }
  return base;
}

static LLVMValueRef without_offsets(LLVMValueRef pointer) {
  while (LLVMIsAGetElementPtrInst(pointer)) pointer = LLVMGetOperand(pointer, 0);
  return pointer;
}

static bool is_restricted(LLVMValueRef argument) {
  LLVMValueRef function = LLVMGetParamParent(argument);
  unsigned i = 0;
  while (LLVMGetParam(function, i) != argument) i++;
  return attribute_find(function, i + 1, "noalias");
}

bool sym_is_allocation(LLVMValueRef pointer) {
  if (LLVMIsAArgument(pointer)) return is_restricted(pointer);
  if (!LLVMIsACallInst(pointer)) return LLVMIsAAllocaInst(pointer);
  return attribute_find(pointer, LLVMAttributeReturnIndex, "noalias");
}

// Two phis of one block are apart if they are on every edge. Buffers that a loop swaps are, by induction.
static bool are_apart(LLVMValueRef x, LLVMValueRef y) {
  if (!x || !y || x == y) return false;
  if (!LLVMIsAPHINode(x) || !LLVMIsAPHINode(y))
    return sym_is_allocation(x) ? sym_is_allocation(y) || LLVMIsAArgument(y)
                                : sym_is_allocation(y) && LLVMIsAArgument(x);
  if (LLVMGetInstructionParent(x) != LLVMGetInstructionParent(y)) return false;
  for (unsigned i = 0; i < LLVMCountIncoming(x); i++) {
    LLVMValueRef a = without_offsets(LLVMGetIncomingValue(x, i));
    LLVMValueRef b = without_offsets(prep_incoming(y, LLVMGetIncomingBlock(x, i)));
    if ((a == x && b == y) || (a == y && b == x)) continue;
    if (LLVMIsAPHINode(a) || !are_apart(a, b)) return false;
  }
  return true;
}

bool sym_are_disjoint(sym_run *run, const term *x, LLVMTypeRef x_type, const term *y, LLVMTypeRef y_type) {
  int64_t gap = 0;
  if (!sym_is_sum(x) || !sym_is_sum(y)) return false;
  if (!sym_is_constant(sym_add_multiple(run, x, -1, y), &gap)) return are_apart(base_of(x), base_of(y));
  return gap >= size_of(run, y_type) || gap <= -size_of(run, x_type);
}

// Looks past the stores that are elsewhere. A store's subject is the type that it stores.
static const term *load(sym_run *run, LLVMValueRef instruction) {
  LLVMTypeRef type = LLVMTypeOf(instruction);
  const term *from = sym_value(run, LLVMGetOperand(instruction, 0)), *memory = run->memory;
  for (; memory && memory->kind == LLVMStore; memory = memory->count > 2 ? memory->parts[2].term : NULL) {
    const term *to = memory->parts[1].term;
    if (to == from && memory->subject == type) return memory->parts[0].term;
    if (!sym_are_disjoint(run, to, (LLVMTypeRef)memory->subject, from, type)) break;
  }
  return finish(run, operation(run, instruction, memory, MAX_DEPTH), type);
}

// Null for an effect that isn't understood.
static const term *perform(sym_run *run, LLVMValueRef instruction) {
  bool stores = LLVMIsAStoreInst(instruction) && !LLVMGetVolatile(instruction) &&
                LLVMGetOrdering(instruction) == LLVMAtomicOrderingNotAtomic;
  if (!stores && !LLVMIsACallInst(instruction)) return NULL;
  term t = operation(run, instruction, run->memory, MAX_DEPTH);
  if (stores) t.subject = LLVMTypeOf(LLVMGetOperand(instruction, 0));
  run->memory = intern(run, t);
  return finish(run, t, LLVMTypeOf(instruction));
}

bool sym_may_trap(LLVMValueRef instruction) {
  const LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
  return opcode == LLVMLoad || opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMURem ||
         opcode == LLVMSRem;
}

// What may trap equals only what runs on the same path, so no proof lets it run more often.
static const term *on_path(sym_run *run, LLVMValueRef instruction, const term *t) {
  static const char guarded[] = "guarded";
  return t && run->path && sym_may_trap(instruction)
             ? SYM_COMBINE(run, guarded, LLVMTypeOf(instruction), t, run->path)
             : t;
}

// What is skipped or not understood gets a term that equals no other.
void sym_execute_block(sym_run *run, LLVMBasicBlockRef block, const map *skipped) {
  LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
  for (LLVMValueRef i = LLVMGetFirstInstruction(block); i != end; i = LLVMGetNextInstruction(i)) {
    if (LLVMIsAPHINode(i)) continue;
    const term *t = NULL;
    if (!prep_has_effect(i)) {
      t = on_path(run, i, LLVMIsALoadInst(i) ? load(run, i) : compute(run, i, MAX_DEPTH));
    } else if (!map_get(skipped, i)) {
      t = perform(run, i);
      if (!t) run->memory = unknown(run, i, run->table->count + 1);
    }
    sym_bind(run, i, t ? t : unknown(run, i, run->table->count + 1));
  }
}
