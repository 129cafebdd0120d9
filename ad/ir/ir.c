// The IR's structure: walking it, asking about it, and moving instructions.
#include "ad/ir/ir.h"

#include "base/llvm/dispose.h"

#include <stdio.h>
#include <string.h>

#define X(name, ...) {#name, .result = __VA_ARGS__},
const ir_operation ir_operations[] = {IR_OPERATIONS(X)};
#undef X

unsigned ir_traits(const ir_inst *inst) {
  unsigned traits = ir_operations[inst->op].traits;
  return inst->flags & IR_SIDE_EFFECT ? (traits & IR_LINEAR) | IR_EFFECT : traits;
}

unsigned ir_count_addresses(const ir_inst *inst) {
  const ir_kind *kinds = ir_operations[inst->op].operands;
  return inst->linear ? 0 : (kinds[0] == IR_ADDRESS) + (kinds[1] == IR_ADDRESS);
}

bool ir_accesses_tangent(const ir_inst *inst) {
  return ir_operations[inst->op].operands[0] == IR_SHADOW && !(ir_effects(inst) & IR_BULK);
}

void *ir_set_note(ir_notes *notes, const ir_inst *inst, void *note) {
  if (inst->id >= notes->capacity) {
    const size_t capacity = 2 * ((size_t)inst->id + 1);
    void **larger = POOL_ARRAY(notes->pool, void *, capacity);
    if (notes->at) memcpy((void *)larger, (void *)notes->at, notes->capacity * sizeof *larger);
    *notes = (ir_notes){notes->pool, larger, capacity};
  }
  return notes->at[inst->id] = note;
}

ir_companions *ad_companions(const ad_context *ad, const ir_inst *value) {
  ir_companions *known = ir_note(ad->companions, value);
  return known ? known : ir_set_note(ad->companions, value, POOL_NEW(ad->pool, ir_companions));
}

static ir_notes *new_notes(pool *p) {
  ir_notes *notes = POOL_NEW(p, ir_notes);
  notes->pool = p;
  return notes;
}

ad_context ad_new_context(pool *p, LLVMModuleRef module, const ad_request *request) {
  LLVMContextRef llvm = LLVMGetModuleContext(module);
  ad_context ad = {.pool = p,
                   .module = module,
                   .llvm = llvm,
                   .layout = LLVMGetModuleDataLayout(module),
                   .builder = LLVMCreateBuilderInContext(llvm),
                   .request = request,
                   .i1 = LLVMInt1TypeInContext(llvm),
                   .i8 = LLVMInt8TypeInContext(llvm),
                   .i32 = LLVMInt32TypeInContext(llvm),
                   .i64 = LLVMInt64TypeInContext(llvm),
                   .f32 = LLVMFloatTypeInContext(llvm),
                   .f64 = LLVMDoubleTypeInContext(llvm),
                   .pointer = LLVMPointerTypeInContext(llvm, 0)};
  pool_defer(p, dispose_builder, ad.builder);
  if (!request) return ad;
  ad.spec = request->specs;
  ad.source = LLVMGetNamedFunction(module, request->function);
  if (!ad.source) pool_fail(p, ADJIT_NOT_FOUND, "there is no function '%s'", request->function);
  return ad;
}

void ad_start_ir(ad_context *ad) {
  ad->stage = IR_PREPARED;
  ad->functions.count = 0;
  ad->lifted = ad->constants = ad->rules = ad->names = ad->refused = (map){0};
  ad->refusals.count = 0;
  ad->slots = new_notes(ad->pool);
  ad->companions = new_notes(ad->pool);
  ad->lowered = new_notes(ad->pool);
}

ir_inst *ir_walk(const ir_inst *inst, const ir_region *within) {
  for (int i = 0; i < 2; i++)
    if (inst->regions[i] && inst->regions[i]->first) return inst->regions[i]->first;
  while (!inst->next && inst->parent != within) {
    const ir_region *other = inst->parent->owner->regions[1];
    if (other && other != inst->parent && other->first) return other->first;
    inst = inst->parent->owner;
  }
  return inst->next;
}

ir_inst *ir_base(ir_inst *address) {
  return address->op == IR_OFFSET ? ir_base(address->operands[0]) : address;
}

bool ir_encloses(const ir_region *outer, const ir_region *inner) {
  if (!outer) return true;
  while (inner && inner->depth > outer->depth) inner = inner->owner->parent;
  return inner == outer;
}

ir_inst *ir_ancestor_in(const ir_inst *inst, const ir_region *region) {
  while (inst && inst->parent != region) inst = inst->parent->owner;
  return (ir_inst *)inst;
}

ir_inst *ir_enclosing_loop(const ir_inst *inst) {
  ir_inst *owner = inst->parent->owner;
  while (owner && owner->op != IR_LOOP) owner = owner->parent->owner;
  return owner;
}

bool ir_has_linear(const ir_inst *inst) {
  if (inst->op == IR_IF && inst->region_flags & IR_REPLAYED) return false;
  for (int i = 0; i < 2 && inst->regions[i]; i++)
    IR_EACH (inner, inst->regions[i])
      if (ir_has_linear(inner)) return true;
  return inst->linear || (inst->op == IR_CALL && !inst->callee->is_untaped);
}

bool ir_can_move(const ir_inst *inst) {
  const bool divides = inst->op == IR_BINARY && inst->opcode >= LLVMUDiv && inst->opcode <= LLVMSRem;
  int64_t divisor = 0;
  return ir_traits(inst) == IR_PURE && inst->op != IR_RESULT &&
         (!divides || (ir_is_number(inst->operands[1], &divisor) && divisor > 0));
}

void ir_replace_within(const ir_region *region, const ir_inst *value, ir_inst *replacement) {
  IR_WALK (inst, region)
    for (unsigned i = 0; i < inst->count; i++)
      if (inst->operands[i] == value) inst->operands[i] = replacement;
}

static unsigned number_region(ir_region *region, unsigned next) {
  IR_EACH (inst, region) {
    inst->position = next++;
    for (int i = 0; i < 2 && inst->regions[i]; i++) next = number_region(inst->regions[i], next);
    inst->end = next - 1;
  }
  return next;
}

void ir_number(ir_function *function) { number_region(&function->body, 1); }

bool ir_is_float(LLVMTypeRef type) {
  LLVMTypeKind kind = LLVMGetTypeKind(type);
  return (kind >= LLVMHalfTypeKind && kind <= LLVMPPC_FP128TypeKind) || kind == LLVMBFloatTypeKind;
}

bool ir_is_integer(LLVMTypeRef type) { return LLVMGetTypeKind(type) == LLVMIntegerTypeKind; }
bool ir_is_pointer(LLVMTypeRef type) { return LLVMGetTypeKind(type) == LLVMPointerTypeKind; }
int64_t ir_size(const ad_context *ad, LLVMTypeRef type) {
  return (int64_t)LLVMABISizeOfType(ad->layout, type);
}

int64_t ir_store_size(const ad_context *ad, LLVMTypeRef type) {
  return (int64_t)LLVMStoreSizeOfType(ad->layout, type);
}
int64_t ir_bit_size(const ad_context *ad, LLVMTypeRef type) {
  return (int64_t)LLVMSizeOfTypeInBits(ad->layout, type);
}

bool ir_is_number(const ir_inst *inst, int64_t *value) {
  if (inst->op != IR_CONSTANT || !LLVMIsAConstantInt(inst->origin)) return false;
  const unsigned bits = LLVMGetIntTypeWidth(inst->type);
  LLVMValueRef low =
      bits > 64 ? LLVMConstTrunc(inst->origin, LLVMInt32TypeInContext(LLVMGetTypeContext(inst->type)))
                : inst->origin;
  const int64_t number = bits == 1 ? (int64_t)LLVMConstIntGetZExtValue(low) : LLVMConstIntGetSExtValue(low);
  // Of wider integers, only those so small that folding them in 64 bits is exact.
  if (bits > 64 && LLVMConstInt(inst->type, (uint64_t)number, true) != inst->origin) return false;
  if (value) *value = number;
  return true;
}

bool ir_is(const ir_inst *inst, int64_t value) {
  int64_t actual = 0;
  if (ir_is_number(inst, &actual)) return actual == value;
  return value == 0 && inst->op == IR_CONSTANT && LLVMIsAConstantPointerNull(inst->origin);
}

bool ir_is_binary(const ir_inst *inst, LLVMOpcode opcode) {
  return inst->op == IR_BINARY && inst->opcode == opcode;
}

void ir_before(ad_context *ad, ir_inst *inst) { ad->cursor = (ir_cursor){inst->parent, inst}; }
void ir_after(ad_context *ad, ir_inst *inst) { ad->cursor = (ir_cursor){inst->parent, inst->next}; }
void ir_at_end(ad_context *ad, ir_region *region) { ad->cursor = (ir_cursor){region, NULL}; }

void ir_after_results(ad_context *ad, ir_inst *inst) {
  while (inst->next && inst->next->op == IR_RESULT) inst = inst->next;
  ir_after(ad, inst);
}

void ir_at_start(ad_context *ad, ir_function *function) {
  ir_inst *first = function->body.first;
  while (first->op == IR_PARAMETER) first = first->next;
  ir_before(ad, first);
  ad->origin = NULL;
}

static void set_depths(ir_inst *inst) {
  for (int i = 0; i < 2 && inst->regions[i]; i++) {
    inst->regions[i]->depth = inst->parent->depth + 1;
    inst->regions[i]->loops = inst->parent->loops + (inst->op == IR_LOOP);
    IR_EACH (inner, inst->regions[i]) set_depths(inner);
  }
}

void ir_insert(ad_context *ad, ir_inst *inst) {
  ir_region *region = ad->cursor.region;
  inst->parent = region;
  inst->next = ad->cursor.before;
  inst->previous = inst->next ? inst->next->previous : region->last;
  *(inst->previous ? &inst->previous->next : &region->first) = inst;
  *(inst->next ? &inst->next->previous : &region->last) = inst;
  set_depths(inst);
}

void ir_remove(ir_inst *inst) {
  *(inst->previous ? &inst->previous->next : &inst->parent->first) = inst->next;
  *(inst->next ? &inst->next->previous : &inst->parent->last) = inst->previous;
}

void ir_add_operand(ad_context *ad, ir_inst *inst, ir_inst *operand) {
  ir_inst **operands = POOL_ARRAY(ad->pool, ir_inst *, inst->count + 1);
  for (unsigned i = 0; i < inst->count; i++) operands[i] = inst->operands[i];
  operands[inst->count++] = operand;
  inst->operands = operands;
}

LLVMValueRef ad_declare(ad_context *ad, const char *name, LLVMTypeRef result, size_t count,
                        LLVMTypeRef *parameters) {
  LLVMValueRef function = LLVMGetNamedFunction(ad->module, name);
  if (function && !value_is_static(function)) return function;
  if (function) { // a `static` function that only shares the name
    const char *other = pool_format(ad->pool, "%s.own", name);
    LLVMSetValueName2(function, other, strlen(other));
  }
  LLVMTypeRef type =
      LLVMFunctionType(result ? result : LLVMVoidTypeInContext(ad->llvm), parameters, (unsigned)count, false);
  return LLVMAddFunction(ad->module, name, type);
}

LLVMValueRef ad_declare_variable(ad_context *ad, const char *name) {
  LLVMValueRef variable = LLVMGetNamedGlobal(ad->module, name);
  return variable ? variable : LLVMAddGlobal(ad->module, ad->i8, name);
}
