// Draws the conclusions of the memory analysis, and refuses what would lose a derivative.
#include "ad/llvm/edit.h"
#include "ad/memory/memory.h"
#include "base/llvm/attributes.h"

bool ad_has_tangent(const ad_slot *slot) { return slot->active && slot->useful && slot->kinds & AD_FLOATS; }

bool ad_has_shadow(const ad_slot *slot) {
  return slot->kinds & AD_HOLDS_POINTER && slot->target.node && ad_node_behind(slot)->flags & AD_SHADOWED;
}

ad_form ad_form_of(const ad_context *ad, const ad_slot *slot, LLVMTypeRef type) {
  if (!ad_has_tangent(slot)) return (ad_form){0};
  if (ir_is_float(type)) return (ad_form){1, type};
  const unsigned bits = (unsigned)LLVMSizeOfTypeInBits(ad->layout, type), floats = slot->kinds & AD_FLOATS;
  const unsigned unit = floats == AD_HOLDS_DOUBLE ? 64 : floats == AD_HOLDS_FLOAT ? 32 : 0;
  // Where pointers' shadows are moved byte by byte among the tangents, the tangents must be too.
  const bool has_pieces =
      bits % 8 == 0 && !(slot->kinds & AD_UNALIGNED) && (ad_has_replay(ad) || !ad_has_shadow(slot));
  if (unit && (bits == unit || bits == 2 * unit || (bits < unit && has_pieces)))
    return (ad_form){bits > unit ? 2 : 1, unit == 64 ? ad->f64 : ad->f32};
  if (bits == 64 && floats == (AD_HOLDS_FLOAT | AD_HOLDS_DOUBLE) &&
      !(slot->kinds & (AD_GUESSED | AD_UNALIGNED)))
    return (ad_form){2, ad->i32}; // so that shifts can take a pair of floats apart
  return (ad_form){1, LLVMIntTypeInContext(ad->llvm, bits)};
}

const char *ad_unknown_kind_message(ad_context *ad, LLVMValueRef where) {
  return ad_message(ad, where,
                    "active bytes are copied with nothing to show which kind of number they are, so their "
                    "adjoints can't be summed; copy them through their own type, or use Forward mode");
}

ad_form ad_form_of_value(ad_context *ad, ir_inst *value) {
  return ad_form_of(ad, ad_slot_of(ad, value), value->type);
}

ir_space ad_space_of(const ad_context *ad, const ad_node *node, bool shadow) {
  if (shadow && node->flags & AD_CONTENDED) return (ir_space){ad->request->map, true};
  return (ir_space){node->flags & AD_SHARED ? (const void *)ad : node, shadow};
}

static bool has_companions(const ad_slot *slot) {
  return slot && (ad_has_tangent(slot) || ad_has_shadow(slot));
}
bool ad_can_have_shadow(const ad_node *node) {
  return node->flags & (AD_ORIGINS | AD_DECODED) & ~(unsigned)(AD_FOREIGN | AD_READ_ONLY);
}

static void find_shadows(ad_graph *g) {
  for (g->changed = true; g->changed;) {
    g->changed = false;
    VEC_EACH (node, g->nodes) {
      if (node->merged.node || !ad_can_have_shadow(node)) continue;
      unsigned flags = node->flags & (AD_DUAL | AD_DECODED) ? AD_SHADOWED : 0;
      VEC_EACH (cell, node->cells) {
        if (has_companions(&cell->slot)) flags |= AD_SHADOWED;
        if (ad_has_tangent(&cell->slot) && ad_has_shadow(&cell->slot)) flags |= AD_MIXED;
      }
      ad_set_flags(g, (ad_ref){node, 0}, flags);
    }
  }
}

static const char *describe(ad_context *ad, const ad_node *node) {
  if (!node->name || !LLVMIsAArgument(node->name)) return "memory that has no shadow";
  unsigned index = 0;
  while (LLVMGetParam(ad_root(ad)->origin, index) != node->name) index++;
  return pool_format(ad->pool, "the memory behind parameter %u, which is Const", index + 1);
}

void ad_check_write(ad_context *ad, ir_inst *inst, ir_inst *pointer) {
  const ad_node *node = ad_ref_of(ad, pointer).node;
  if (node->flags & AD_SHADOWED) {
    ad->memory->writes_behind_globals |= (node->flags & AD_BEHIND_GLOBAL) != 0;
    return;
  }
  const ad_cell *own = inst->op == IR_STORE ? ad_cell_of(ad, pointer, inst->operands[1]->type) : NULL;
  VEC_EACH (cell, node->cells)
    if ((!own || cell == own) && cell->written && cell->read && has_companions(&cell->slot))
      AD_NOTE_REFUSAL(
          ad, inst->origin,
          "active values are stored in %s, and read back; pass that memory as a Duplicated or Dual argument, "
          "or declare the function that returns it an allocator",
          describe(ad, node));
}

// The host may have been given a callback at any time. A language's own library has only those in sight.
static bool may_call_back(const ad_context *ad, LLVMValueRef callee) {
  bool callbacks = false;
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f))
    callbacks |= !LLVMIsDeclaration(f) && ad_has_address_taken(f);
  return !attribute_find(callee, LLVMAttributeFunctionIndex, "nocallback") &&
         (!value_is_of_language_library(callee) || callbacks);
}

// The library's own objects hold text. One seems active only where the analysis has merged it with other
// memory.
static bool is_stream(LLVMValueRef variable) {
  return value_is_of_language_library(variable) || ad_is_standard_stream(variable);
}

static void check_unknown(ad_context *ad, ir_inst *call) {
  LLVMValueRef callee = ad_callee_of(call);
  if (callee && prep_is_real(call->origin) && !ad_takes_pointers(call, call->count - 1))
    return; // a model passes only constants, though a helper that wasn't inlined may make them look active
  const char *name = callee ? pool_format(ad->pool, "'%s'", value_name(callee)) : "inline assembly";
  if (callee && LLVMIsFunctionVarArg(LLVMGlobalGetValueType(callee)) &&
      LLVMGetCalledValue(call->origin) != callee && ad_passes_activity(ad, call))
    AD_NOTE_REFUSAL(
        ad, call->origin,
        "an active value is passed to the variadic function %s through a pointer; call it directly", name);
  if (ad_passes_activity(ad, call))
    AD_NOTE_REFUSAL(
        ad, call->origin,
        "an active value is passed to %s, which has no body and no known derivative; add its IR to the "
        "program, "
        "give it a custom rule, or declare it inactive",
        name);
  if (callee && (prep_is_real(call->origin) || (call->external && call->external->is_leaf)))
    return; // it touches only its arguments, as does a model's own
  VEC_EACH (global, ad->memory->globals)
    if (LLVMIsDeclaration(global->origin) && !is_stream(global->origin) &&
        ad_has_shadow(ad_known_slot(ad, global)) &&
        (!ad_is_read_only(global->origin) || ad_active_global_of(ad, global->origin)))
      AD_NOTE_REFUSAL(ad, call->origin,
                      "%s has no body, and may use the active variable '%s'; add its IR to the program, or "
                      "declare it inactive",
                      name, value_name(global->origin));
  if (callee && ad->memory->globals_are_active && may_call_back(ad, callee))
    AD_NOTE_REFUSAL(
        ad, call->origin,
        "%s has no body, and may call back into the program while its variables hold active values; "
        "add its IR to the program, give it a custom rule, or declare it inactive",
        name);
}

// Whether an active number, rounded to an integer, lands among the lowest `bits` bits of this one.
static bool holds_rounded(ad_context *ad, const ir_inst *integer, int64_t bits, int depth) {
  int64_t shift = 0;
  if (bits <= 0 || !depth || (integer->op != IR_CAST && integer->op != IR_BINARY)) return false;
  const LLVMOpcode op = integer->opcode;
  if (op == LLVMFPToSI || op == LLVMFPToUI) return ad_slot_of(ad, integer->operands[0])->active;
  if (op == LLVMShl && !ir_is_number(integer->operands[1], &shift)) return false;
  if (op != LLVMShl && op != LLVMAdd && op != LLVMSub && (op < LLVMTrunc || op > LLVMSExt)) return false;
  for (unsigned i = 0; i < integer->count; i++)
    if (holds_rounded(ad, integer->operands[i], bits - shift, depth - 1)) return true;
  return false;
}

// As in Schraudolph's exponential. The steps are too fine to see, so a derivative of zero would be no answer.
static void check_rounded(ad_context *ad, ir_inst *cast) {
  enum { DEPTH = 6, FINE_IN_DOUBLE = 44, FINE_IN_FLOAT = 15 };
  if (cast->opcode == LLVMBitCast && ir_is_float(cast->type) && ad_slot_of(ad, cast)->useful &&
      holds_rounded(ad, cast->operands[0], cast->type == ad->f32 ? FINE_IN_FLOAT : FINE_IN_DOUBLE, DEPTH))
    AD_NOTE_REFUSAL(ad, cast->origin,
                    "an active number is rounded to an integer, which becomes the mantissa of another; use "
                    "floating-point operations, or give the function a custom rule");
}

static void check(ad_context *ad, ir_inst *inst) {
  if (inst->op == IR_CAST) check_rounded(ad, inst);
  if (ir_writes_primal(inst) || ir_calls(inst, AD_ATOMIC_UPDATE)) ad_check_write(ad, inst, inst->operands[0]);
  if (ir_calls(inst, AD_CALLS_UNKNOWN)) check_unknown(ad, inst);
  if (ad_extension_of(ad, inst)->check) ad_extension_of(ad, inst)->check(ad, inst);
}

static bool has_derivative(ad_context *ad, ir_inst *inst) {
  if (inst->flags & IR_NO_RETURN) return false;
  for (unsigned i = 0; i < inst->count; i++)
    if (has_companions(ad_known_slot(ad, inst->operands[i]))) return true;
  if (ir_calls(inst, AD_CALLS_POINTER) || (ir_calls(inst, AD_CALLS_EXTERNAL) && inst->external->is_replaced))
    return ad_passes_activity(ad, inst);
  return has_companions(ad_known_slot(ad, inst));
}

void ad_activate_functions(ad_context *ad, bool (*makes_active)(ad_context *, ir_inst *)) {
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = ad->functions.count; i-- > 0;) {
      ir_function *function = ad->functions.at[i];
      IR_WALK (inst, &function->body)
        if (!function->is_active &&
            (makes_active(ad, inst) || (ir_calls(inst, AD_CALLS_DEFINED) && inst->callee->is_active)))
          changed = function->is_active = true;
    }
  }
}

void ad_conclude_memory(ad_context *ad) {
  find_shadows(&ad->memory->graph);
  VEC_EACH (node, ad->memory->graph.nodes)
    if (ad->memory->unseen_global && node->flags & AD_BEHIND_GLOBAL && node->flags & AD_SHADOWED)
      AD_NOTE_REFUSAL(
          ad, NULL,
          "it never names the active variable '%s', but follows pointers that may lead there; pass the "
          "variable as an argument",
          ad->memory->unseen_global);
  ad_root(ad)->is_active = true;
  ad_activate_functions(ad, has_derivative);
  AD_WALK_RETURNING (inst, ad) {
    check(ad, inst);
    if (inst->op == IR_LOAD || inst->op == IR_STORE)
      inst->space = ad_space_of(ad, ad_ref_of(ad, inst->operands[0]).node, false);
  }
}
