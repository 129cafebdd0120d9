// Tells how a value became active, from the causes that the memory analysis noted as it first found each
// fact.
#include "ad/explain/explain.h"
#include "ad/explain/refusals.h"
#include "ad/lift/lift.h"
#include "ad/memory/memory.h"
#include "base/llvm/names.h"

#include <string.h>

enum { FIRST_STEPS = 3, LAST_STEPS = 6 };

typedef VEC(const ad_node *) node_list;

// The nearest come first.
static node_list nodes_behind(ad_context *ad, const ir_inst *value) {
  node_list nodes = {0};
  map seen = {0};
  if (ad_node_of(ad, value)) VEC_PUSH(ad->pool, nodes, ad_node_of(ad, value));
  VEC_EACH (node, nodes)
    VEC_EACH (cell, node->cells) {
      ad_node *next = ad_node_behind(&cell->slot);
      if (!next || map_get(&seen, next)) continue;
      map_put(ad->pool, &seen, next, next);
      VEC_PUSH(ad->pool, nodes, next);
    }
  return nodes;
}

// A number says more than the memory that it goes to.
static const ad_cause *cause_at(ad_context *ad, LLVMValueRef where) {
  for (int pointers = 0; pointers < 2; pointers++)
    AD_WALK (inst, ad)
      for (unsigned i = 0; inst->origin == where && i < inst->count; i++) {
        LLVMTypeRef type = inst->operands[i]->type;
        const ad_cause *cause =
            type && ir_is_pointer(type) == pointers ? ad_cause_of(ad, inst->operands[i]) : NULL;
        if (cause) return cause;
      }
  return NULL;
}

static const char *quoted(ad_context *ad, LLVMValueRef global) {
  return pool_format(ad->pool, "'%s'", name_in_source(ad->pool, value_name(global)));
}

static bool leads_to(ad_context *ad, const ir_inst *value, const ad_node *node) {
  const node_list nodes = nodes_behind(ad, value);
  VEC_EACH (reached, nodes)
    if (reached == node) return true;
  return false;
}

static const char *input_of(ad_context *ad, const ad_cause *first) {
  const ad_node *node = first->node ? ad_resolve((ad_ref){first->node, 0}).node : NULL;
  const ir_function *root = ad_root(ad);
  ir_inst **next = root->parameters.at;
  for (unsigned i = 0; i < LLVMCountParams(root->origin); i++)
    for (size_t n = ad_count_scalars(LLVMTypeOf(LLVMGetParam(root->origin, i))); n > 0; n--, next++)
      if (ad->spec->parameters[i] != AD_CONST && (*next == first->inst || leads_to(ad, *next, node)))
        return pool_format(ad->pool, "%sparameter %u", node ? "the memory behind " : "", i + 1);
  VEC_EACH (global, ad->memory->globals)
    if (ad_active_global_of(ad, global->origin) && leads_to(ad, global, node))
      return pool_format(ad->pool, "the variable %s", quoted(ad, global->origin));
  return NULL;
}

static const char *memory_of(ad_context *ad, const ir_inst *access) {
  const ir_inst *base = ir_base(access->operands[0]);
  if (base->op == IR_CONSTANT && LLVMIsAGlobalVariable(base->origin)) return quoted(ad, base->origin);
  const ad_node *node = ad_node_of(ad, access->operands[0]);
  const unsigned origins = node ? node->flags & AD_ORIGINS : 0;
  return origins == AD_STACK ? "a local buffer" : origins == AD_HEAP ? "heap memory" : "memory";
}

static const char *callee_of(ad_context *ad, const ir_inst *call) {
  LLVMValueRef callee = call->op == IR_CALL ? call->callee->origin : ad_callee_of(call);
  return callee ? quoted(ad, callee) : "other code";
}

typedef struct {
  const char *place, *text;
  int weight; // of several steps on one line, the weightiest is told
} step;

static step step_of(ad_context *ad, const ad_cause *cause) {
  pool *p = ad->pool;
  const ir_inst *inst = cause->inst;
  if (!inst) return (step){.text = "which a pointer that a variable holds may lead to", .weight = 4};
  switch (inst->op) {
  case IR_MATH: return (step){.text = "used in arithmetic", .weight = 1};
  case IR_LOAD: return (step){.text = pool_format(p, "loaded from %s", memory_of(ad, inst)), .weight = 2};
  case IR_STORE: return (step){.text = pool_format(p, "stored in %s", memory_of(ad, inst)), .weight = 3};
  case IR_COPY: return (step){.text = pool_format(p, "copied to %s", memory_of(ad, inst)), .weight = 3};
  case IR_RESULT:
    return (step){.text = pool_format(p, "returned by %s", callee_of(ad, inst->operands[0])), .weight = 3};
  case IR_OPAQUE: return (step){.text = pool_format(p, "passed to %s", callee_of(ad, inst)), .weight = 4};
  default: return (step){0};
  }
}

static const char *place_of(ad_context *ad, const ir_inst *inst) {
  if (!inst || !inst->origin || !LLVMIsAInstruction(inst->origin)) return "";
  const ad_source_line line = ad_source_line_of(ad->pool, inst->origin);
  const char *name = strrchr(line.file, '/');
  if (line.line) return pool_format(ad->pool, " at %s:%u", name ? name + 1 : line.file, line.line);
  return ad_place_in_message(ad, inst->origin);
}

static const char *tell(ad_context *ad, const ad_cause *cause) {
  VEC(step) steps = {0}; // backwards
  for (; cause->before; cause = cause->before) {
    step own = step_of(ad, cause), *later = steps.count ? &steps.at[steps.count - 1] : NULL;
    if (!own.text) continue;
    own.place = place_of(ad, cause->inst);
    if (!later || strcmp(later->place, own.place) != 0 || (own.weight > 2 && later->weight > 2))
      VEC_PUSH(ad->pool, steps, own);
    else if (own.weight > later->weight)
      *later = own;
  }
  const char *input = input_of(ad, cause);
  if (cause->inst && cause->inst->op == IR_RESULT)
    input = pool_format(ad->pool, "the rule of %s", callee_of(ad, cause->inst->operands[0]));
  const char *text = pool_format(ad->pool, "\n  active from %s", input ? input : "an input");
  for (size_t i = steps.count; i-- > 0;)
    if (i < LAST_STEPS || i + FIRST_STEPS >= steps.count)
      text = pool_format(ad->pool, "%s\n    %s%s", text, steps.at[i].text, steps.at[i].place);
    else if (i == LAST_STEPS)
      text = pool_format(ad->pool, "%s\n    ...", text);
  return text;
}

const char *ad_trace_activity(ad_context *ad, LLVMValueRef where, bool or_variable) {
  if (!where || !ad->memory || ad->stage == IR_PREPARED || ad->stage > IR_LINEARISED) return "";
  const ad_cause *cause = cause_at(ad, where);
  VEC_EACH (global, ad->memory->globals)
    if (!cause && or_variable && !ad_is_read_only(global->origin)) cause = ad_cause_of(ad, global);
  return cause ? tell(ad, cause) : "";
}
