// Makes a function of the part of a loop's body that computes one value from one position.
#include "ad/solvers/bracket.h"

#include <llvm-c/DebugInfo.h>

LLVMValueRef bracket_base_of(LLVMValueRef address) {
  while (value_is_offset(address)) address = LLVMGetOperand(address, 0);
  return address;
}

static bool is_repeatable(marking *m, LLVMValueRef instruction, unsigned depth);

// It may write its own variables.
static bool only_computes(marking *m, LLVMValueRef function, unsigned depth) {
  enum { MOST_DEPTH = 6 };
  if (!function || !value_has_body(function) || depth > MOST_DEPTH) return false;
  PREP_EACH (instruction, value_instructions(m->p.pool, function)) {
    const bool is_local =
        LLVMIsAAllocaInst(instruction) ||
        (LLVMIsAStoreInst(instruction) && LLVMIsAAllocaInst(bracket_base_of(LLVMGetOperand(instruction, 1))));
    if (!is_local && !is_repeatable(m, instruction, depth + 1)) return false;
  }
  return true;
}

static bool is_repeatable(marking *m, LLVMValueRef instruction, unsigned depth) {
  return *bracket_math(instruction) || !prep_has_effect(instruction) ||
         (LLVMIsACallInst(instruction) && only_computes(m, prep_callee(instruction), depth));
}

static bool is_object(LLVMValueRef base) {
  return LLVMIsAAllocaInst(base) || LLVMIsAGlobalVariable(base) || LLVMIsAArgument(base);
}

// A number that the loop stores may carry the position to the slice unseen. A counter or a log doesn't.
static bool may_feed(bracket *b, LLVMValueRef writer, LLVMValueRef reader) {
  if (is_repeatable(b->m, writer, 0)) return false;
  if (LLVMIsACallInst(writer))
    return !prep_callee(writer) || !LLVMIsFunctionVarArg(LLVMGetCalledFunctionType(writer));
  if (!LLVMIsAStoreInst(writer)) return true;
  LLVMValueRef stored = LLVMGetOperand(writer, 0), to = bracket_base_of(LLVMGetOperand(writer, 1));
  if (ir_is_integer(LLVMTypeOf(stored)) && !bracket_depends_on(b, stored, &b->probes)) return false;
  if (!LLVMIsALoadInst(reader)) return true;
  LLVMValueRef written = LLVMGetOperand(writer, 1), read = LLVMGetOperand(reader, 0),
               from = bracket_base_of(read);
  if (from == to) return read == written || bracket_holds(b, read) || bracket_holds(b, written);
  return !is_object(from) || !is_object(to);
}

static bool may_join(bracket *b, LLVMValueRef instruction) {
  if (LLVMIsAPHINode(instruction))
    return !bracket_is_header(b, bracket_block_of(b, instruction)) &&
           !map_get(&b->decisions, LLVMGetInstructionParent(instruction));
  if (LLVMIsASelectInst(instruction)) return !map_get(&b->decisions, LLVMGetOperand(instruction, 0));
  if (!is_repeatable(b->m, instruction, 0)) return false;
  if (!LLVMIsALoadInst(instruction) && (!LLVMIsACallInst(instruction) || *bracket_math(instruction)))
    return true;
  VEC_EACH (writer, b->body)
    if (may_feed(b, writer, instruction)) return false;
  return true;
}

cfg_block *bracket_common_dominator(cfg_block *a, cfg_block *b) {
  while (a != b) *(a->order > b->order ? &a : &b) = (a->order > b->order ? a : b)->dominator;
  return a;
}

static cfg_block *last_block(const bracket *b, const bracket_slice *s) {
  cfg_block *last = b->header;
  for (int i = 0; i < 2; i++) {
    LLVMValueRef value = i ? s->offset : s->value;
    if (value && bracket_holds(b, value) && bracket_block_of(b, value)->order > last->order)
      last = bracket_block_of(b, value);
  }
  return last;
}

static bool stays_within(const bracket *b, const bracket_slice *s, const cfg_block *from, unsigned side) {
  const cfg_block *to = from->successors[side];
  return from != last_block(b, s) && to && !bracket_is_header(b, to) && map_get(&s->blocks, to);
}

// Widens the slice's blocks to all that lie between a phi's dominator and the end, and lists their
// conditions.
static void add_control(bracket *b, bracket_slice *s, LLVMValueRef phi, value_list *pending) {
  cfg_block *last = last_block(b, s),
            *start = bracket_common_dominator(bracket_block_of(b, phi)->dominator, last);
  while (!bracket_steps_in(b, start->loop)) start = start->dominator;
  cfg_blocks blocks = {0};
  map seen = {0};
  VEC_PUSH(b->m->p.pool, blocks, last);
  VEC_EACH (block, blocks) {
    if (!prep_is_new(&b->m->p, &seen, block)) continue;
    map_put(b->m->p.pool, &s->blocks, block, block);
    if (block != start)
      VEC_EACH (before, block->predecessors) VEC_PUSH(b->m->p.pool, blocks, before);
  }
  VEC_EACH (block, blocks)
    if (stays_within(b, s, block, 0) && stays_within(b, s, block, 1))
      VEC_PUSH(b->m->p.pool, *pending, LLVMGetCondition(LLVMGetBasicBlockTerminator(block->llvm)));
}

bracket_slice bracket_slice_of(bracket *b, LLVMValueRef value, LLVMValueRef offset) {
  bracket_slice s = {.value = value, .offset = offset};
  const bracket_slice none = {0};
  value_list pending = {0};
  map seen = {0};
  if (!ir_is_float(LLVMTypeOf(value)) || !bracket_steps_in(b, last_block(b, &s)->loop)) return none;
  VEC_PUSH(b->m->p.pool, pending, value);
  VEC_PUSH(b->m->p.pool, pending, offset ? offset : value);
  VEC_EACH (next, pending) {
    if ((!LLVMIsAInstruction(next) && !LLVMIsAArgument(next)) || !prep_is_new(&b->m->p, &seen, next))
      continue;
    if (!bracket_holds(b, next)) {
      VEC_PUSH(b->m->p.pool, s.inputs, next);
    } else if (map_get(&b->probes, next)) {
      if (s.probe && !b->is_collapsed) return none;
      s.probe = next;
      VEC_PUSH(b->m->p.pool, s.limits, next);
    } else if (b->is_collapsed && bracket_is_width(b, next)) {
      VEC_PUSH(b->m->p.pool, s.limits, next);
    } else {
      if (!may_join(b, next)) return none;
      map_put(b->m->p.pool, &s.members, next, next);
      if (LLVMIsAPHINode(next)) add_control(b, &s, next, &pending);
      for (int i = 0; i < LLVMGetNumOperands(next); i++)
        VEC_PUSH(b->m->p.pool, pending, LLVMGetOperand(next, (unsigned)i));
    }
  }
  return s;
}

bracket_slice bracket_slice_of_original(bracket *b, LLVMValueRef value, LLVMValueRef offset) {
  PREP_EACH (original, bracket_originals(b, value)) {
    const bracket_slice s = bracket_slice_of(b, original, offset);
    if (s.probe) return s;
  }
  return (bracket_slice){0};
}

// Outlining. `copies` takes values and blocks to their copies.

static LLVMValueRef copy_of(const map *copies, LLVMValueRef value) {
  return map_get(copies, value) ? map_get(copies, value) : value;
}

static void copy_instruction(preparer *p, map *copies, LLVMValueRef instruction) {
  LLVMValueRef copy = LLVMIsAPHINode(instruction) ? LLVMBuildPhi(p->builder, LLVMTypeOf(instruction), "")
                                                  : LLVMInstructionClone(instruction);
  map_put(p->pool, copies, instruction, copy);
  if (LLVMIsAPHINode(copy)) return;
  for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(copy); i++)
    LLVMSetOperand(copy, i, copy_of(copies, LLVMGetOperand(copy, i)));
  LLVMInsertIntoBuilder(p->builder, copy);
  LLVMInstructionSetDebugLoc(copy, NULL);
}

static void complete_phi(const map *copies, LLVMValueRef phi) {
  for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
    LLVMValueRef value = copy_of(copies, LLVMGetIncomingValue(phi, i));
    LLVMBasicBlockRef from = map_get(copies, LLVMGetIncomingBlock(phi, i));
    LLVMAddIncoming(map_get(copies, phi), &value, &from, 1);
  }
}

// A way out of the slice is one that the last iteration didn't take.
static void copy_branch(bracket *b, const bracket_slice *s, const map *copies, const cfg_block *block) {
  LLVMBasicBlockRef targets[2] = {0};
  for (unsigned side = 0; side < 2; side++)
    if (stays_within(b, s, block, side)) targets[side] = map_get(copies, block->successors[side]->llvm);
  prep_at_end(&b->m->p, map_get(copies, block->llvm));
  if (targets[0] && targets[1])
    LLVMBuildCondBr(b->m->p.builder,
                    copy_of(copies, LLVMGetCondition(LLVMGetBasicBlockTerminator(block->llvm))), targets[0],
                    targets[1]);
  else
    LLVMBuildBr(b->m->p.builder, targets[!targets[0]]);
}

// The members that lie outside the slice's blocks come before them all, and so go in the first.
static void copy_body(bracket *b, const bracket_slice *s, map *copies, LLVMValueRef function) {
  preparer *p = &b->m->p;
  LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(function);
  cfg_blocks blocks = {0};
  VEC_EACH (block, b->cfg->blocks) {
    if (!map_get(&s->blocks, block)) continue;
    map_put(p->pool, copies, block->llvm,
            blocks.count ? LLVMAppendBasicBlockInContext(p->context, function, "") : entry);
    VEC_PUSH(p->pool, blocks, block);
  }
  VEC_EACH (instruction, b->body) {
    if (!map_get(&s->members, instruction)) continue;
    LLVMBasicBlockRef own = map_get(copies, LLVMGetInstructionParent(instruction));
    prep_at_end(p, own ? own : entry);
    copy_instruction(p, copies, instruction);
  }
  VEC_EACH (instruction, b->body)
    if (LLVMIsAPHINode(instruction) && map_get(&s->members, instruction)) complete_phi(copies, instruction);
  VEC_EACH (block, blocks)
    if (block != last_block(b, s)) copy_branch(b, s, copies, block);
  prep_at_end(p, blocks.count ? map_get(copies, last_block(b, s)->llvm) : entry);
}

LLVMValueRef bracket_outline(bracket *b, const bracket_slice *s, LLVMValueRef *data) {
  preparer *p = &b->m->p;
  LLVMTypeRef real = b->m->ad.f64, *types = POOL_ARRAY(p->pool, LLVMTypeRef, s->inputs.count);
  VEC_EACH_INDEXED (input, i, s->inputs) types[i] = LLVMTypeOf(input);
  LLVMTypeRef record = LLVMStructTypeInContext(p->context, types, (unsigned)s->inputs.count, false);
  prep_before(p, bracket_start(b));
  *data = prep_slot(p->builder, record, LLVMABIAlignmentOfType(p->layout, record));
  VEC_EACH_INDEXED (input, i, s->inputs)
    LLVMBuildStore(p->builder, input, LLVMBuildStructGEP2(p->builder, record, *data, (unsigned)i, ""));

  LLVMValueRef function = prep_start_function(
      p, "adjit.compared", LLVMFunctionType(real, (LLVMTypeRef[]){real, p->pointer}, 2, false));
  map copies = {0};
  VEC_EACH (limit, s->limits) {
    LLVMValueRef value = map_get(&b->probes, limit) ? LLVMGetParam(function, 0) : LLVMConstNull(real);
    map_put(p->pool, &copies, limit, LLVMBuildFPCast(p->builder, value, LLVMTypeOf(limit), ""));
  }
  VEC_EACH_INDEXED (input, i, s->inputs) {
    LLVMValueRef address =
        LLVMBuildStructGEP2(p->builder, record, LLVMGetParam(function, 1), (unsigned)i, "");
    map_put(p->pool, &copies, input, LLVMBuildLoad2(p->builder, types[i], address, ""));
  }
  copy_body(b, s, &copies, function);
  LLVMValueRef result = copy_of(&copies, s->value);
  if (s->offset) result = LLVMBuildFSub(p->builder, result, copy_of(&copies, s->offset), "");
  LLVMBuildRet(p->builder, LLVMBuildFPCast(p->builder, result, real, ""));
  return function;
}
