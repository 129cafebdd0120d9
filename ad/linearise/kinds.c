// Memory that may hold `float`s or `double`s in the same bytes, or numbers at any address. Its tangents are
// copied as raw bits, but the adjoint of a copy is a sum, which needs their kind. So in reverse mode such
// copies are left to jit/runtime/tape/kinds.c, and the other accesses tell that what they find there.
#include "ad/linearise/linearise.h"

#include <string.h>

static bool is_untyped(const ad_slot *slot) {
  const unsigned floats = slot->kinds & AD_FLOATS;
  return ad_has_tangent(slot) && !(slot->kinds & AD_GUESSED) &&
         (floats == (AD_HOLDS_FLOAT | AD_HOLDS_DOUBLE) ||
          (slot->kinds & AD_UNALIGNED && (floats == AD_HOLDS_FLOAT || floats == AD_HOLDS_DOUBLE)));
}

static bool has_untyped_cell(const ad_node *node) {
  VEC_EACH (cell, node->cells)
    if (is_untyped(&cell->slot)) return true;
  return false;
}

static bool is_passed_on(const ir_inst *load, const ad_slot *slot) {
  return slot->passed_on && is_untyped(slot) && !ir_is_float(load->type);
}

static bool copies_untyped(ad_context *ad, ir_inst *inst) {
  if (inst->op == IR_COPY) return has_untyped_cell(ad_node_of(ad, inst->operands[0]));
  if (ad_calls_external(inst, AD_REALLOCATE)) return has_untyped_cell(ad_node_of(ad, inst->next));
  if (inst->op == IR_LOAD) return is_passed_on(inst, ad_slot_of(ad, inst));
  return inst->op == IR_STORE && inst->operands[1]->op == IR_LOAD &&
         is_untyped(ad_slot_of(ad, inst->operands[1]));
}

// The runtime's sums can't be differentiated again, and aren't safe from other threads.
bool ad_needs_kinds(ad_context *ad) {
  const ad_marker *marker = ad->request->marker;
  if (!ad_is_reverse(ad) || ad->has_later_order || (marker && marker->has_later_order) || ad->request->map ||
      ad->request->detects_sparsity || ad->teams)
    return false;
  AD_WALK_RETURNING (inst, ad)
    if (copies_untyped(ad, inst)) return true;
  return false;
}

static ir_inst *shadow_if(ad_context *ad, ir_inst *live, ir_inst *shadow) {
  return ir_select(ad, live, shadow, ir_zero(ad, ad->pointer));
}

static void note_kind(ad_context *ad, ir_inst *shadow, ir_inst *bytes, bool is_number) {
  IR_EMIT(ad, IR_T_CALL, NULL, shadow, bytes, ir_i64(ad, ad->spec->width), ir_integer(ad, ad->i32, is_number))
      ->text = "adjit_rt_note_kind";
}

void ad_note_kind(ad_context *ad, const ad_cell *cell, const ir_inst *access) {
  const bool is_load = access->op == IR_T_LOAD;
  LLVMTypeRef type = is_load ? access->type : access->operands[2]->type;
  if (ad->memory->needs_kinds && is_untyped(&cell->slot) && (!is_load || ir_is_float(type)))
    note_kind(ad, shadow_if(ad, access->operands[1], access->operands[0]),
              ir_i64(ad, ir_store_size(ad, type)), is_load);
}

void ad_forget_kinds(ad_context *ad, ad_place place, ir_inst *bytes) {
  if (ad->memory->needs_kinds && has_untyped_cell(place.ref.node))
    note_kind(ad, shadow_if(ad, place.live, place.shadow), bytes, false);
}

static void undo_copy(ad_context *ad, ir_inst *copy, ir_inst *original, ir_inst *bytes) {
  const char *text = ad_unknown_kind_message(ad, ad->origin);
  LLVMValueRef words = LLVMConstStringInContext2(ad->llvm, text, strlen(text), false),
               message = LLVMAddGlobal(ad->module, LLVMTypeOf(words), "");
  LLVMSetInitializer(message, words);
  LLVMSetLinkage(message, LLVMPrivateLinkage);
  LLVMSetGlobalConstant(message, true);
  IR_EMIT(ad, IR_T_CALL, NULL, copy, original, bytes, ir_i64(ad, ad->spec->width), ir_constant(ad, message))
      ->text = "adjit_rt_undo_copy";
}

static bool is_raw_load(const ir_inst *tangent) {
  return tangent && tangent->op == IR_T_LOAD && !ir_is_float(tangent->type) &&
         tangent->operands[0]->op != IR_VARIABLE;
}

static ir_inst *new_shadow(ad_context *ad, int64_t bytes) {
  return ad_new_shadow(ad, ir_i64(ad, bytes), POOL_NEW(ad->pool, ad_node), false);
}

// Between a load and its use, the adjoint and its tags wait in a shadow of their own.
static ir_inst *waiting_place(ad_context *ad, ir_inst *shadow, int64_t bytes) {
  ir_inst *between = new_shadow(ad, bytes);
  undo_copy(ad, between, shadow, ir_i64(ad, bytes));
  return between;
}

// An adjoint that comes back in a register has no tags, but the bytes that it is added to may.
ad_place ad_place_to_load(ad_context *ad, ad_place place, const ir_inst *load, const ad_slot *slot) {
  if (!ad->memory->needs_kinds || !is_passed_on(load, slot)) return place;
  place.shadow = waiting_place(ad, shadow_if(ad, place.live, place.shadow), ir_store_size(ad, load->type));
  place.space = (ir_space){0};
  return place;
}

bool ad_store_untyped(ad_context *ad, ad_place place, const ad_cell *cell, ad_value value) {
  ir_inst *raw = value.companions.tangents[0];
  if (!ad->memory->needs_kinds || !is_untyped(&cell->slot) || value.primal->op != IR_LOAD ||
      !is_raw_load(raw))
    return false;
  const ir_cursor here = ad->cursor;
  const int64_t bytes = ir_store_size(ad, value.primal->type);
  ir_after(ad, raw);
  ir_inst *between = waiting_place(ad, shadow_if(ad, raw->operands[1], raw->operands[0]), bytes);
  ad->cursor = here;
  undo_copy(ad, shadow_if(ad, place.live, place.shadow), between, ir_i64(ad, bytes));
  return true;
}

// Its bytes are all alike, and hold no pointers by the time of the replay.
static bool is_uniform(const ad_context *ad, ad_place place) {
  const ad_node *node = ad_resolve(place.ref).node;
  return node->cells.count == 1 && node->cells.at[0]->size == node->stride &&
         is_untyped(&node->cells.at[0]->slot) && !(node->flags & AD_DUAL && node->flags & AD_MIXED) &&
         !ad_is_twin(ad, place);
}

// Until the replay, a shadow of ours holds nothing but pointers.
static void copy_pointers(ad_context *ad, ad_place to, ad_place from, ir_inst *bytes) {
  ir_inst *size = ir_binary_by(ad, LLVMMul, bytes, ad->spec->width), *branch = ir_if(ad, to.live);
  ir_inst *choice = ir_if(ad, ad_resolve(from.ref).node->flags & AD_MIXED ? from.live : ir_bool(ad, false));
  ir_inst *copy = IR_EMIT(ad, IR_COPY, NULL, to.shadow, from.shadow, size);
  copy->may_overlap = true, copy->alignment = 1;
  ir_at_end(ad, choice->regions[1]);
  IR_EMIT(ad, IR_FILL, NULL, to.shadow, ir_zero(ad, ad->i8), size);
  ir_after(ad, branch);
}

bool ad_copy_untyped(ad_context *ad, ad_place to, ad_place from, ir_inst *bytes) {
  if (!ad->memory->needs_kinds || !from.shadow || !is_uniform(ad, to) || !is_uniform(ad, from)) return false;
  if (ad_resolve(to.ref).node->flags & AD_MIXED) copy_pointers(ad, to, from, bytes);
  undo_copy(ad, shadow_if(ad, to.live, to.shadow), shadow_if(ad, from.live, from.shadow), bytes);
  return true;
}

static bool is_half_shift(const ir_inst *inst, LLVMOpcode op) {
  return ir_is_binary(inst, op) && ir_is(inst->operands[1], 32);
}

// A number that is made of loaded bits shows their kind.
static ir_inst *reload_as_number(ad_context *ad, const ir_inst *cast) {
  const ir_inst *word = cast->operands[0];
  int64_t offset = 0;
  if (cast->type == ad->f32 && word->op == IR_CAST && word->opcode == LLVMTrunc) word = word->operands[0];
  if (word->type == ad->i64 && cast->type == ad->f32 && is_half_shift(word, LLVMLShr))
    word = word->operands[0], offset = 4;
  ir_inst *raw = word->op == IR_LOAD ? ad_tangent(ad, word) : NULL;
  if (!is_raw_load(raw) || !ir_is_float(cast->type) || ad_known_slot(ad, word)->kinds & AD_GUESSED)
    return NULL;
  const ir_cursor here = ad->cursor;
  ir_after(ad, raw);
  ir_inst *typed = IR_EMIT(ad, IR_T_LOAD, cast->type,
                           ir_offset_by(ad, raw->operands[0], offset * ad->spec->width), raw->operands[1]);
  typed->space = raw->space;
  typed->alignment = 1;
  ad_note_kind(ad, &(ad_cell){.slot = *ad_known_slot(ad, word)}, typed);
  ad->cursor = here;
  return typed;
}

// Each size of scalar lays its lanes out in its own way, so the bits change their form in memory.
static void change_form(ad_context *ad, const ir_companions *from, ad_form old, ir_companions *to,
                        ad_form new) {
  enum { WORD = 8 };
  ir_inst *word =
      ad_has_replay(ad) ? new_shadow(ad, WORD) : ir_scratch(ad, (int64_t)WORD * ad->spec->width, WORD);
  for (unsigned i = 0; i < 2 && i < old.count; i++)
    IR_EMIT(ad, IR_T_STORE, NULL, ad_part_address(ad, word, old, i), ir_bool(ad, true),
            ir_t_or_zero(ad, from->tangents[i], old.type));
  for (unsigned i = 0; i < 2 && i < new.count; i++)
    to->tangents[i] = IR_EMIT(ad, IR_T_LOAD, new.type, ad_part_address(ad, word, new, i), ir_bool(ad, true));
}

bool ad_cast_untyped(ad_context *ad, ir_inst *cast) {
  const ad_form old = ad_form_of_value(ad, cast->operands[0]), new = ad_form_of_value(ad, cast);
  const ir_companions *from = ad_companions(ad, cast->operands[0]);
  ir_companions *to = ad_companions(ad, cast);
  if (!new.count || !old.count || cast->opcode != LLVMBitCast) return false;
  if ((to->tangents[0] = reload_as_number(ad, cast))) return true;
  if (old.count == new.count || (old.type != ad->i32 && new.type != ad->i32)) return false;
  if (from->tangents[0] || from->tangents[1]) change_form(ad, from, old, to, new);
  return true;
}
