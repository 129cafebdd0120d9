// The rules for loads and stores. A shadow holds tangents, which only linear operations touch, and pointers
// to other shadows, which only the primal's side does. So a replay never takes a pointer from a shadow.
#include "ad/linearise/linearise.h"

ad_place ad_place_of(ad_context *ad, ir_inst *pointer) {
  const ir_companions *companions = ad_companions(ad, pointer);
  ad_place place = {pointer, companions->shadow, companions->live, .ref = ad_ref_of(ad, pointer)};
  place.space = ad_space_of(ad, place.ref.node, true);
  if (!place.shadow) place.live = ir_bool(ad, false);
  if (!place.shadow && place.ref.node->flags & AD_SHADOWED) place.shadow = ir_zero(ad, ad->pointer);
  return place;
}

ad_place ad_place_accessed(ad_context *ad, const ir_inst *access, unsigned operand) {
  ad_place place = ad_place_of(ad, access->operands[operand]);
  place.alignment = access->alignment;
  return place;
}

ad_place ad_place_at(ad_context *ad, ad_place place, ir_inst *index, int64_t scale, int64_t known_offset) {
  const unsigned steps = place.alignment | (unsigned)(ir_is_number(index, NULL) ? known_offset : scale);
  if (place.alignment) place.alignment = steps & -steps;
  if (place.primal) place.primal = ir_offset(ad, place.primal, index, scale);
  if (place.shadow) place.shadow = ir_offset(ad, place.shadow, index, scale * ad->spec->width);
  place.ref.offset += known_offset;
  return place;
}

static void in_place(ir_inst *access, ad_place place) {
  access->space = place.space;
  access->alignment = place.alignment;
}

static const ad_cell *cell_of(ad_context *ad, ad_place place, LLVMTypeRef type) {
  return ad_cell_at(&ad->memory->graph, place.ref, ir_store_size(ad, type));
}

// The caller's shadows hold seeds and pointers side by side for the whole call, so there a word that may be
// either is treated as just one of them. Our own are wiped between the two uses, and can be treated as both.
static bool must_choose(ad_context *ad, ad_place place, const ad_cell *cell) {
  return place.ref.node->flags & AD_DUAL && ad_has_replay(ad) && ad_has_tangent(&cell->slot) &&
         ad_has_shadow(&cell->slot);
}

static bool may_be_pair(const ad_slot *slot) {
  return (slot->kinds & (AD_HOLDS_FLOAT | AD_MAY_BE_PAIR)) == AD_HOLDS_FLOAT;
}

static ir_inst *load_slot(ad_context *ad, ad_place place, LLVMTypeRef type) {
  if (!place.shadow || ir_is(place.live, false)) return ir_zero(ad, type);
  if (ir_is(place.live, true)) return ir_load(ad, type, place.shadow, place.space);
  ir_inst *result = ir_variable(ad, type);
  ir_set(ad, result, ir_zero(ad, type));
  ir_inst *branch = ir_if(ad, place.live);
  ir_set(ad, result, ir_load(ad, type, place.shadow, place.space));
  ir_after(ad, branch);
  return ir_get(ad, result);
}

static void store_slot(ad_context *ad, ad_place place, ir_inst *condition, ir_inst *shadow) {
  condition = ir_binary(ad, LLVMAnd, place.live, condition);
  if (ir_is(condition, false)) return;
  ir_inst *branch = ir_is(condition, true) ? NULL : ir_if(ad, condition);
  ir_store(ad, place.shadow, shadow, place.space);
  if (branch) ir_after(ad, branch);
}

static ir_inst *load_shadow(ad_context *ad, ad_place place, ir_inst *primal, const ad_slot *slot) {
  ir_inst *shadow = load_slot(ad, place, ad_shadow_type(ad, primal->type)), *none = ir_zero(ad, shadow->type);
  if (shadow->type != ad->pointer) return shadow;
  const unsigned target = ad_node_behind(slot)->flags;
  ir_inst *address =
      ir_is_pointer(primal->type) ? primal : ir_cast(ad, LLVMIntToPtr, ir_bits(ad, primal), ad->pointer);
  ir_inst *is_pointer = !(slot->kinds & AD_FLOATS) ? ir_bool(ad, true) : ad_looks_like_pointer(ad, primal);
  if (slot->kinds & AD_GUESSED)
    is_pointer = ir_binary(ad, LLVMAnd, is_pointer, ad_looks_like_pointer(ad, shadow));
  ir_inst *has_shadow = is_pointer;
  if (may_be_pair(slot) && must_choose(ad, place, cell_of(ad, place, primal->type)))
    has_shadow =
        ad_are_addresses(ad, ir_binary(ad, LLVMAnd, is_pointer, ir_is_set(ad, shadow)), primal, shadow);
  shadow = ir_select(ad, has_shadow, shadow, none);
  if (place.ref.node->flags & AD_DUAL)
    shadow = ir_select(ad, ir_compare(ad, LLVMIntEQ, shadow, address), none, shadow);
  const bool findable = target & AD_BY_ADDRESS && target & (AD_GLOBAL | AD_BEHIND_GLOBAL | AD_DUAL);
  const bool can_wait = slot->only_moved || ad_always_finds_shadows(ad, ad_node_behind(slot));
  return findable && !can_wait ? ad_find_missing_shadow(ad, shadow, address, is_pointer) : shadow;
}

ir_inst *ad_part_address(ad_context *ad, ir_inst *shadow, ad_form form, unsigned part) {
  return ir_offset_by(ad, shadow, ir_size(ad, form.type) * part * ad->spec->width);
}

// For a piece of a float: moves the shadow to the float's start, and makes it live only for the leading
// piece.
static ad_place at_whole_float(ad_context *ad, ad_place place, LLVMTypeRef type, ad_form form) {
  const int64_t size = ir_store_size(ad, type), unit = ir_size(ad, form.type);
  if (size >= unit || !ir_is_float(form.type) || ir_is_float(type)) return place;
  const ad_cell *cell = cell_of(ad, place, type);
  ir_inst *leads = ir_bool(ad, (ad_resolve(place.ref).offset + size - cell->offset) % unit == 0);
  if (cell->size % unit || cell->skew % unit)
    leads = ir_not(ad, ir_is_set(ad, ir_binary_by(ad, LLVMAnd,
                                                  ir_binary_by(ad, LLVMAdd, ir_bits(ad, place.primal), size),
                                                  unit - 1)));
  place.live = ir_binary(ad, LLVMAnd, place.live, leads);
  place.shadow = ir_offset_by(ad, place.shadow, (size - unit) * ad->spec->width);
  return place;
}

ir_companions ad_load_companions(ad_context *ad, ad_place place, ir_inst *primal, const ad_slot *slot) {
  ir_companions companions = {0};
  if (ad_has_shadow(slot)) ad_set_shadow(ad, &companions, slot, load_shadow(ad, place, primal, slot));
  if (!place.shadow || ir_is(place.live, false)) return companions;
  const ad_form form = ad_form_of(ad, slot, primal->type);
  const ad_cell *cell = form.count ? cell_of(ad, place, primal->type) : NULL;
  if (form.count) place = at_whole_float(ad, place, primal->type, form);
  ir_inst *live = place.live;
  if (form.count && companions.shadow && companions.shadow->type == ad->pointer &&
      must_choose(ad, place, cell))
    live = ir_binary(ad, LLVMAnd, live, ir_not(ad, ir_is_set(ad, companions.shadow)));
  place.live = live;
  if (form.count && !ir_is_float(form.type)) place = ad_place_to_load(ad, place, primal, slot);
  for (unsigned i = 0; i < form.count && !ir_is(live, false); i++) {
    companions.tangents[i] =
        IR_EMIT(ad, IR_T_LOAD, form.type, ad_part_address(ad, place.shadow, form, i), live);
    in_place(companions.tangents[i], place);
    ad_note_kind(ad, cell, companions.tangents[i]);
  }
  return companions;
}

// A leading piece must be stored where a float ends, or its tangent would have no place.
static void check_piece(ad_context *ad, ad_value value, ad_place piece, ad_place whole) {
  const ir_inst *source = value.primal;
  if (!value.companions.tangents[0] || piece.live == whole.live) return;
  const char *message = ad_message(
      ad, ad->origin,
      "part of an active number is stored apart from the rest; keep the number whole, at an aligned address");
  if (ad_is_surely_float(ad, value.primal) && !ir_is(whole.live, true))
    ad_note_refusal(ad, ad->origin, message);
  // Wider pieces, and bytes among other things, are far more often plain integers that share a float's array.
  if (source->op != IR_LOAD || source->type != ad->i8 ||
      value.slot->kinds & ~(unsigned)(AD_FLOATS | AD_GUESSED | AD_CUT))
    return;
  ir_inst *lost = ir_binary(ad, LLVMAnd, piece.live, ir_not(ad, whole.live));
  ad_fail_if(ad, ir_binary(ad, LLVMAnd, ad_tangent(ad, source)->operands[1], lost), message);
}

static void store_tangents(ad_context *ad, ad_place place, ad_value value, ir_inst *condition) {
  LLVMTypeRef type = value.primal->type;
  ad_form form = ad_form_of(ad, value.slot, type);
  LLVMTypeRef bytes = LLVMIntTypeInContext(ad->llvm, 8 * (unsigned)ir_store_size(ad, type));
  const ad_cell *cell = cell_of(ad, place, type);
  if (!form.count) form = ad_form_of(ad, &cell->slot, ir_is_float(type) ? type : bytes);
  const ad_place piece = place;
  place = at_whole_float(ad, piece, type, form);
  check_piece(ad, value, piece, place);
  place.live = ir_binary(ad, LLVMAnd, place.live, condition);
  if (ir_is(place.live, false) || ad_store_untyped(ad, place, cell, value)) return;
  for (unsigned i = 0; i < form.count; i++) {
    ir_inst *tangent = ir_t_or_zero(ad, value.companions.tangents[i], form.type);
    ir_inst *store =
        IR_EMIT(ad, IR_T_STORE, NULL, ad_part_address(ad, place.shadow, form, i), place.live, tangent);
    in_place(store, place);
    ad_note_kind(ad, cell, store);
  }
}

static void store_mixed(ad_context *ad, ad_place place, ad_value value, const ad_cell *cell) {
  ir_inst *shadow = ad_shadow_value(ad, value.companions, value.primal->type), *always = ir_bool(ad, true);
  const bool choose = must_choose(ad, place, cell);
  if (shadow->type != ad->pointer) {
    if (!choose && value.companions.shadow) store_slot(ad, place, always, shadow);
    store_tangents(ad, place, value, always);
    return;
  }
  if (place.ref.node->flags & AD_DUAL && (ad->has_later_order || ad->level))
    AD_NOTE_REFUSAL(
        ad, ad->origin,
        "bytes that the caller can see are copied, and may be a pointer or a number, which higher "
        "orders can't follow; copy them through their own type");
  const bool in_doubt = choose && may_be_pair(&cell->slot) && value.companions.tangents[0];
  ir_inst *is_pointer = ir_is_set(ad, shadow);
  if (in_doubt && value.companions.shadow)
    is_pointer = ad_are_addresses(ad, is_pointer, value.primal, shadow);
  if (value.primal->op == IR_BINARY)
    ad_fail_if(ad, ir_binary(ad, LLVMAnd, is_pointer, ir_not(ad, ad_looks_like_pointer(ad, value.primal))),
               ad_message(ad, ad->origin,
                          "a pointer with tags in its top bits is stored where active numbers are too; keep "
                          "the tags in its low bits"));
  ir_inst *stale = ad_looks_like_pointer(ad, value.primal);
  if (choose) { // and not a seed
    ir_inst *old = load_slot(ad, place, ad->pointer);
    stale = ir_binary(ad, LLVMAnd, stale, ad_looks_like_pointer(ad, old));
    if (may_be_pair(&cell->slot) && (in_doubt || !ir_is_pointer(value.primal->type)))
      stale = ad_are_addresses(ad, stale, value.primal, old);
  }
  store_slot(ad, place, stale, ir_zero(ad, ad->pointer));
  store_tangents(ad, place, value, choose ? ir_not(ad, is_pointer) : always);
  store_slot(ad, place, is_pointer, shadow);
}

// It isn't if all that it is computed from was loaded from memory that turned out to be constant.
static ir_inst *may_be_nonzero(ad_context *ad, const ir_inst *tangent, int depth) {
  enum { MAX_DEPTH = 8 };
  if (tangent->op == IR_T_LOAD) return tangent->operands[1];
  if (!ir_combines_tangents(tangent) || depth == MAX_DEPTH) return ir_bool(ad, true);
  ir_inst *first = may_be_nonzero(ad, tangent->operands[0], depth + 1);
  return tangent->op == IR_T_ADD
             ? ir_binary(ad, LLVMOr, first, may_be_nonzero(ad, tangent->operands[1], depth + 1))
             : first;
}

static void check_live(ad_context *ad, ad_place place, ad_value value, const ad_cell *cell) {
  if (!cell->read || ir_is(place.live, true)) return;
  const bool surely_active = value.companions.tangents[0] && !value.companions.shadow &&
                             ir_is_float(value.companions.tangents[0]->type) &&
                             !(value.slot->kinds & AD_HOLDS_INTEGER);
  ir_inst *lost = surely_active ? may_be_nonzero(ad, value.companions.tangents[0], 0) : ir_bool(ad, false);
  if (value.companions.shadow && value.companions.shadow->type == ad->pointer)
    lost = ir_is_set(ad, ad_shadow_value(ad, value.companions, value.primal->type));
  ad_fail_if(ad, ir_binary(ad, LLVMAnd, ir_not(ad, place.live), lost),
             ad_message(ad, ad->origin,
                        "an active value is stored in constant memory, and may be read back; give that "
                        "memory a shadow"));
}

// A marker's caller uses a container's shadow as it uses the container.
bool ad_is_twin(const ad_context *ad, ad_place place) {
  return ad->request->marker && !ad->has_later_order && place.ref.node->flags & AD_DUAL;
}

// The bits that are clear in a subnormal float, in a pair of them, and in a subnormal double.
#define FLOAT_TOP (-(INT64_C(1) << 23))
#define PAIR_TOPS (FLOAT_TOP & ~(~FLOAT_TOP << 32))
#define DOUBLE_TOP (-(INT64_C(1) << 52))

static ir_inst *lacks_bits(ad_context *ad, ir_inst *word, int64_t bits) {
  return ir_not(ad, ir_is_set(ad, ir_binary_by(ad, LLVMAnd, word, bits)));
}

// What the shadow holds where the value was loaded from, or zero if that isn't known.
static ir_inst *twin_of(ad_context *ad, ad_value value) {
  const ir_inst *load = value.companions.tangents[0];
  if (!load || load->op != IR_T_LOAD || load->operands[0]->op == IR_VARIABLE || value.companions.tangents[1])
    return ir_zero(ad, value.primal->type);
  const ad_place source = {.shadow = load->operands[0], .live = load->operands[1], .space = load->space};
  return ir_freeze(ad, load_slot(ad, source, value.primal->type));
}

// A float, alone or beside a zero, has the bits of a large count, and its adjoint may happen to equal it. A
// lone one from 2^29 up is a plausible float, above 10^-19.
static void check_large_count(ad_context *ad, ir_inst *word, ir_inst *repeated) {
  ir_inst *in_doubt =
      ir_binary(ad, LLVMAnd, lacks_bits(ad, word, -(INT64_C(1) << (word->type == ad->i32 ? 29 : 32))),
                ir_not(ad, lacks_bits(ad, word, FLOAT_TOP)));
  ad_fail_if(ad, ir_binary(ad, LLVMAnd, repeated, in_doubt),
             ad_message(ad, ad->origin,
                        "bytes are copied that may be a large count or floats, and their shadow is "
                        "the same; copy them through their own type"));
}

// Bytes of no known kind are a count only if, as a number, both they and the derivative that is waiting for
// them would be subnormal. A large count must also be constant, or be in the shadow that it comes from.
static ir_inst *is_count(ad_context *ad, ad_place place, ad_value value, const ad_slot *slot) {
  ir_inst *word = ir_freeze(ad, value.primal), *twin = twin_of(ad, value);
  const int64_t tops = word->type == ad->i32          ? FLOAT_TOP
                       : slot->kinds & AD_HOLDS_FLOAT ? PAIR_TOPS
                                                      : DOUBLE_TOP;
  ir_inst *subnormal = ir_binary(ad, LLVMAnd, ir_is_set(ad, word), lacks_bits(ad, word, tops));
  if (!value.companions.tangents[0] && !value.companions.shadow) return subnormal;
  ir_inst *repeated = ir_compare(ad, LLVMIntEQ, twin, word);
  if (tops != DOUBLE_TOP && ad_is_reverse(ad)) check_large_count(ad, word, repeated);
  ir_inst *waiting = ad_is_reverse(ad) ? ir_freeze(ad, load_slot(ad, place, word->type)) : twin;
  return ir_binary(ad, LLVMAnd, ir_binary(ad, LLVMAnd, subnormal, lacks_bits(ad, waiting, tops)),
                   ir_binary(ad, LLVMOr, repeated, lacks_bits(ad, word, FLOAT_TOP)));
}

// An adjoint that arrives later shows that the count was a number after all. The replay reads the shadow and
// scales it down, which makes zero of a count and of nothing that matters.
static void forbid_later_adjoint(ad_context *ad, ad_place place, ad_value value, const ad_slot *slot) {
  const bool is_double = value.primal->type == ad->i64 && !(slot->kinds & AD_HOLDS_FLOAT);
  const ad_form form = {value.primal->type == ad->i32 || is_double ? 1 : 2, is_double ? ad->f64 : ad->f32};
  ir_inst *factor = ir_constant(ad, LLVMConstReal(form.type, is_double ? 0x1p-54 : 0x1p-25));
  for (unsigned i = 0; i < form.count; i++) {
    ir_inst *zero = IR_EMIT(ad, IR_T_FORBID, form.type, ir_t_or_zero(ad, NULL, form.type), ir_bool(ad, true));
    zero->text = ad_message(ad, ad->origin,
                            "copied bytes were taken for a count, but are a subnormal number that has an "
                            "adjoint; copy them through their own type");
    in_place(IR_EMIT(ad, IR_T_ADD_TO, NULL, ad_part_address(ad, place.shadow, form, i), place.live,
                     ir_t_scale(ad, zero, factor, false)),
             place);
  }
}

// Returns the place, live only where the value may still have a derivative.
static ad_place store_in_twin(ad_context *ad, ad_place place, ad_value value, const ad_cell *cell) {
  ir_inst *primal = value.primal;
  const bool guessed = cell->slot.kinds & AD_GUESSED;
  if (ir_is_float(primal->type) || (cell->slot.kinds & AD_FLOATS && !guessed)) return place;
  if (!guessed && !ad_has_shadow(&cell->slot)) store_slot(ad, place, ir_bool(ad, true), primal);
  if (!guessed || (primal->type != ad->i32 && primal->type != ad->i64)) return place;
  ir_inst *counts = is_count(ad, place, value, &cell->slot);
  store_slot(ad, place, counts, primal);
  ad_place counted = place;
  counted.live = ir_binary(ad, LLVMAnd, place.live, counts);
  if (ad_is_reverse(ad) && value.companions.tangents[0])
    forbid_later_adjoint(ad, counted, value, &cell->slot);
  place.live = ir_binary(ad, LLVMAnd, place.live, ir_not(ad, counts));
  return place;
}

static ir_inst *pointer_to_store(ad_context *ad, ad_place place, ad_value value) {
  ir_inst *shadow = ad_shadow_value(ad, value.companions, value.primal->type);
  if (!ad_is_twin(ad, place) || !ir_is_pointer(value.primal->type)) return shadow;
  return ir_select(ad, ir_is_set(ad, shadow), shadow, value.primal);
}

void ad_store_companions(ad_context *ad, ad_place place, ad_value value) {
  if (!place.shadow) return;
  const ad_cell *cell = cell_of(ad, place, value.primal->type);
  const bool tangents = ad_has_tangent(&cell->slot);
  const bool pointers =
      ad_has_shadow(&cell->slot) && (!ir_is_float(value.primal->type) || value.companions.shadow);
  if (tangents || pointers) check_live(ad, place, value, cell);
  if (pointers && place.ref.node->flags & AD_DUAL && value.companions.shadow &&
      value.companions.shadow->type == ad->pointer)
    ad_set_shadow(
        ad, &value.companions, value.slot,
        ad_unless_in_shadow_map(ad, ad_shadow_value(ad, value.companions, value.primal->type), value.slot));
  if (ad_is_twin(ad, place)) place = store_in_twin(ad, place, value, cell);
  if (tangents && pointers)
    store_mixed(ad, place, value, cell);
  else if (tangents)
    store_tangents(ad, place, value, ir_bool(ad, true));
  else if (pointers)
    store_slot(ad, place, ir_bool(ad, true), pointer_to_store(ad, place, value));
}

void ad_linearise_atomic(ad_context *ad, ir_inst *update) {
  ir_inst *old = update->next;
  const ad_place place = ad_place_of(ad, update->operands[0]);
  ad_value value = ad_value_of(ad, update->operands[update->count - 1]);
  const bool conditional = LLVMIsAAtomicCmpXchgInst(update->origin);
  const LLVMAtomicRMWBinOp op = conditional ? LLVMAtomicRMWBinOpXchg : LLVMGetAtomicRMWBinOp(update->origin);
  if (!place.shadow || (op != LLVMAtomicRMWBinOpXchg && !ir_is_float(old->type))) return;
  *ad_companions(ad, old) = ad_load_companions(ad, place, old, ad_slot_of(ad, old));
  if (op == LLVMAtomicRMWBinOpXchg) {
    ir_inst *branch = ir_if(ad, conditional ? old->next : ir_bool(ad, true));
    ad_store_companions(ad, place, value);
    ir_after(ad, branch);
  } else if (op == LLVMAtomicRMWBinOpFAdd || op == LLVMAtomicRMWBinOpFSub) {
    ir_inst *sign = ir_constant(ad, LLVMConstReal(old->type, op == LLVMAtomicRMWBinOpFAdd ? 1 : -1));
    ir_inst *term = ir_t_scale(ad, value.companions.tangents[0], sign, false);
    if (term) IR_EMIT(ad, IR_T_ADD_TO, NULL, place.shadow, place.live, term)->space = place.space;
  } else if (ad_has_tangent(&cell_of(ad, place, old->type)->slot)) {
    AD_NOTE_REFUSAL(ad, update->origin,
                    "this atomic operation on an active number has no derivative; use a plain one");
  }
}
