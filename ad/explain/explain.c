// Puts the passes' decisions into words. It only reads the IR, so what is explained is what is compiled.
#include "ad/explain/explain.h"

#include "ad/ir/maths.h"
#include "ad/memory/memory.h"
#include "ad/reverse/reverse.h"
#include "base/llvm/names.h"

#include <string.h>

// LLVM adds endings after a dot. A parameter without a name is numbered from 0, as options number it.
static const char *name_of(ad_context *ad, LLVMValueRef value) {
  const char *name = value_name(value);
  for (unsigned i = 0; LLVMIsAArgument(value) && i < ad->request->explanation->parameters.count; i++) {
    if (LLVMGetParam(ad->source, i) != value) continue;
    name = ad->request->explanation->parameters.at[i];
    if (!*name) return pool_format(ad->pool, "parameter %u", i);
  }
  return *name ? pool_format(ad->pool, "'%.*s'", (int)strcspn(name + 1, ".") + 1, name) : NULL;
}

static const char *memory_name(ad_context *ad, const ir_inst *pointer) {
  const ad_node *node = ad_node_of(ad, pointer);
  const char *name = node && node->name ? name_of(ad, node->name) : NULL;
  if (name) return name;
  if (!node || node->flags & AD_ESCAPES) return "memory";
  return node->flags & AD_HEAP ? "heap memory" : "a local buffer";
}

static const char *call_name(ad_context *ad, const ir_inst *call) {
  if (call->op == IR_RUNTIME) return "a call of adjit's runtime";
  LLVMValueRef callee = call->op == IR_CALL ? call->callee->origin : ad_callee_of(call);
  return callee ? pool_format(ad->pool, "a call of %s", name_in_source(ad->pool, value_name(callee)))
                : "an operation";
}

static const char *subject_of(ad_context *ad, const ir_inst *inst) {
  switch (inst->op) {
  case IR_MATH: return strcmp(inst->math->name, "fmuladd") == 0 ? "multiply-add" : inst->math->name;
  case IR_LOAD: return pool_format(ad->pool, "a load from %s", memory_name(ad, inst->operands[0]));
  case IR_STORE: return pool_format(ad->pool, "a store to %s", memory_name(ad, inst->operands[0]));
  case IR_COPY: return pool_format(ad->pool, "a copy to %s", memory_name(ad, inst->operands[0]));
  case IR_RESULT: return call_name(ad, inst->operands[0]);
  case IR_OPAQUE:
  case IR_CALL:
  case IR_RUNTIME: return call_name(ad, inst);
  case IR_LOOP: return "a number of iterations";
  case IR_PARAMETER: return ir_is_pointer(inst->type) ? "a pointer argument" : "an argument";
  case IR_GET:
    if (inst->origin && LLVMIsAPHINode(inst->origin) && *value_name(inst->origin) > '.')
      return pool_format(ad->pool, "the variable %s", name_of(ad, inst->origin));
    return "a variable";
  default:
    if (inst->type == ad->i1) return "a condition";
    return ir_is_float(inst->type) ? "a number" : ir_is_pointer(inst->type) ? "an address" : "an integer";
  }
}

// Activity

static bool copies_tangents(const ad_context *ad, const ir_inst *copy) {
  const ad_node *node = ad_node_of(ad, copy->operands[0]);
  if (!node || !(node->flags & AD_SHADOWED)) return false;
  VEC_EACH (cell, node->cells)
    if (ad_has_tangent(&cell->slot)) return true;
  return false;
}

static void explain_value(ad_context *ad, const ir_inst *inst, const ir_inst *value) {
  const ad_slot *slot = ad_known_slot(ad, value);
  if (!slot) return;
  if (ad_has_tangent(slot))
    ad_remark(ad, inst->origin, ADJIT_TOPIC_ACTIVE, subject_of(ad, inst), NULL, 0);
  else if (ir_is_float(value->type) && inst->op != IR_STORE)
    ad_remark(ad, inst->origin, ADJIT_TOPIC_CONSTANT, subject_of(ad, inst),
              slot->active ? "no active output is computed from it" : "computed from no active input", 0);
}

// The first line of the loop's own, as opposed to those of calls that were inlined into it.
static LLVMValueRef start_of(ad_context *ad, const ir_inst *loop) {
  LLVMValueRef first = NULL;
  ad_source_line best = {0};
  IR_WALK (inst, loop->regions[0]) {
    const ad_source_line own = ad_source_line_of(ad->pool, inst->op == IR_INDEX ? NULL : inst->origin);
    if (own.line && (!first || own.depth < best.depth || (own.depth == best.depth && own.line < best.line))) {
      first = inst->origin;
      best = own;
    }
  }
  return first;
}

void ad_explain_activity(ad_context *ad) {
  if (!ad->request->explanation) return;
  VEC_EACH (function, ad->functions)
    IR_WALK (inst, &function->body) {
      if (!function->is_active || inst->flags & IR_NO_RETURN) continue;
      if (inst->op == IR_LOOP) {
        map_put(ad->pool, &ad->request->explanation->loops, inst, start_of(ad, inst));
        map_put(ad->pool, &ad->request->explanation->loops, inst->origin,
                start_of(ad, inst)); // for its copies
      }
      if (inst->op == IR_MATH || inst->op == IR_LOAD || inst->op == IR_RESULT) explain_value(ad, inst, inst);
      if (inst->op == IR_STORE) explain_value(ad, inst, inst->operands[1]);
      if (inst->op == IR_COPY && copies_tangents(ad, inst))
        ad_remark(ad, inst->origin, ADJIT_TOPIC_ACTIVE, subject_of(ad, inst), NULL, 0);
    }
}

// Replays

// A loop that a pass made stands for the one that it put inside.
static LLVMValueRef origin_of_loop(const ad_context *ad, const ir_inst *loop) {
  const map *known = &ad->request->explanation->loops;
  if (map_get(known, loop)) return map_get(known, loop);
  IR_WALK (inst, loop->regions[0])
    if (map_get(known, inst)) return map_get(known, inst);
  return loop->origin && map_get(known, loop->origin) ? map_get(known, loop->origin) : loop->origin;
}

static const char *manner_of(const ad_context *ad, const ir_inst *loop) {
  if (loop->region_flags & IR_CHECKPOINTED)
    return "replayed from snapshots, if its tape would pass the limit";
  if (loop->fusion && loop->parent->owner && loop->parent->owner->region_flags & IR_DEFERRED)
    return "run again by the replay, so the tape holds one iteration";
  if (loop->fusion) return "each iteration is replayed at once, so the tape holds only that one";
  if (!ad_is_reverse(ad)) return "replayed forwards";
  return loop->region_flags & IR_ANY_ORDER ? "replayed forwards, as its iterations are independent"
                                           : "replayed backwards";
}

static void explain_loop(ad_context *ad, const ir_inst *loop) {
  const ir_inst *outer = ir_enclosing_loop(loop);
  LLVMValueRef origin = origin_of_loop(ad, loop);
  if (outer && outer->fusion && !map_get(&ad->request->explanation->loops, outer) &&
      origin_of_loop(ad, outer) == origin)
    return;
  ad_remark(ad, origin, ADJIT_TOPIC_LOOP, manner_of(ad, loop),
            loop->count ? NULL : "its length isn't known when it starts", 0);
}

static const char *how_often(ad_context *ad, const ir_inst *inst) {
  const ir_inst *loop = ir_enclosing_loop(inst);
  if (!loop) return "once for each call";
  const unsigned line = ad_source_line_of(ad->pool, origin_of_loop(ad, loop)).line;
  return line ? pool_format(ad->pool, "in each iteration of the loop at line %u", line)
              : "in each iteration of a loop";
}

static const char *purpose_of(ad_context *ad, const ir_inst *user) {
  if (user->op == IR_T_RESTORE) return "the replay undoes this store, and so can repeat the buffer's loads";
  const char *what = user->op == IR_IF     ? "the replay takes the same branch"
                     : user->op == IR_LOOP ? "the replay makes as many iterations"
                     : user->op == IR_CALL ? "the replay of a call needs it"
                                           : "a derivative needs it";
  const unsigned line = user->regions[0] ? 0 : ad_source_line_of(ad->pool, user->origin).line;
  return line ? pool_format(ad->pool, "%s at line %u", what, line) : what;
}

static const char *why_stored(const ad_context *ad, const ir_inst *value) {
  if (!ad_may(ad, AD_RECOMPUTE)) return "recomputing is turned off";
  if (value->op == IR_LOAD && !(value->flags & IR_RELOADABLE)) {
    const ad_node *node = ad_node_of(ad, value->operands[0]);
    if (node && node->flags & AD_ESCAPES && ad_is_split(ad) && !ad->request->inputs_unchanged)
      return "the caller may overwrite the memory, unless it promises that inputs stay unchanged";
    return "the memory may be overwritten before then";
  }
  if (value->op == IR_GET) return "the variable changes";
  if (value->op != IR_LOAD && (ir_traits(value) != IR_PURE || value->op == IR_RESULT))
    return "it can't be recomputed";
  return ad_is_discontinuous(value) ? "recomputing it would cost more, or might round otherwise"
                                    : "recomputing it would cost more";
}

static void explain_residual(ad_context *ad, const ir_inst *value, const ir_inst *user) {
  const bool has_line = value->op != IR_GET && ad_source_line_of(ad->pool, value->origin).line;
  LLVMValueRef where = value->op == IR_LOOP ? origin_of_loop(ad, value)
                       : has_line           ? value->origin
                                            : user->origin;
  const bool undone = user->op == IR_T_RESTORE && user->operands[1] == value;
  const char *subject =
      undone ? pool_format(ad->pool, "the old contents of %s", memory_name(ad, value->operands[0]))
             : subject_of(ad, value);
  if (value->op == IR_RESULT) subject = pool_format(ad->pool, "what %s gives", subject);
  const char *reason = pool_format(ad->pool, "%s; %s%s%s", how_often(ad, value), purpose_of(ad, user),
                                   undone ? "" : ", and ", undone ? "" : why_stored(ad, value));
  ad_remark(ad, where, ADJIT_TOPIC_TAPE, subject, reason, (size_t)ir_size(ad, value->type));
}

// Follows what `user` needs back to the tape, as ad_build_tape will.
static void explain_need(ad_context *ad, const ir_function *function, ir_inst *value, const ir_region *in,
                         const ir_inst *user, map *seen) {
  if (ir_encloses(value->parent, in) || value->op == IR_INDEX || value->flags & IR_REPLAY_HAS_ITS_OWN ||
      map_get(seen, value))
    return;
  map_put(ad->pool, seen, value, value);
  if (value->flags & IR_STORED) {
    if (!ad_stays_in_register(function, value)) explain_residual(ad, value, user);
    return;
  }
  if (value->op == IR_MATH || value->op == IR_LOAD)
    ad_remark(ad, value->origin, ADJIT_TOPIC_RECOMPUTED, subject_of(ad, value), NULL, 0);
  for (unsigned i = 0; i < value->count; i++)
    explain_need(ad, function, value->operands[i], value->parent->counterpart, user, seen);
}

static void explain_block(ad_context *ad, const ir_inst *block) {
  int64_t bytes = 0;
  const bool fixed = ir_is_number(block->operands[0], &bytes);
  ad_remark(ad, block->origin, ADJIT_TOPIC_TAPE,
            ad_node_of(ad, block) ? "a local buffer" : "a shadow or a snapshot of a buffer",
            pool_format(ad->pool, "%s; it must last until the replay%s", how_often(ad, block),
                        fixed ? "" : ", and the run decides its size"),
            (size_t)bytes);
}

// It is in a loop that only makes the iterations which a faster copy has left.
static bool is_in_spare_loop(const ir_inst *inst) {
  for (; inst; inst = inst->parent->owner)
    if (inst->region_flags & IR_LEAVE_SCALAR && !inst->fusion &&
        !(inst->regions[0]->counterpart && inst->regions[0]->counterpart->owner->fusion))
      return true;
  return false;
}

static void explain_replay(ad_context *ad, ir_function *function) {
  IR_WALK (inst, &function->body) {
    if (is_in_spare_loop(inst)) continue;
    if (inst->op == IR_LOOP && inst->regions[0]->counterpart && !(inst->region_flags & IR_REPLAYED))
      explain_loop(ad, inst);
    if (inst->op == IR_ARENA) explain_block(ad, inst);
  }
  map seen = {0};
  const ir_region *users = function->replay ? &function->replay->body : &function->body;
  IR_WALK (user, users)
    for (unsigned i = 0; i < user->count && !is_in_spare_loop(user); i++)
      explain_need(ad, function, user->operands[i], user->parent, user, &seen);
}

void ad_explain_replays(ad_context *ad) {
  VEC_EACH (function, ad->functions)
    if (ad->request->explanation && ir_is_differentiated(function)) explain_replay(ad, function);
}

void ad_explain_nest(ad_context *ad, const ir_inst *loop, const char *fate) {
  const ir_region *primal = loop->region_flags & IR_REPLAYED ? loop->regions[0]->counterpart : NULL;
  const ir_inst *source = primal ? primal->owner : loop;
  if (source->fusion || (source->origin && map_get(&ad->request->explanation->loops, source->origin)))
    ad_remark(ad, origin_of_loop(ad, source), ADJIT_TOPIC_LOOP,
              primal         ? "in the replay"
              : loop->fusion ? "with its replay"
                             : "in the function",
              fate, 0);
}
