// A trial's stores. The journal is ordinary memory, and undoing is an ordinary store, so both have the
// derivatives that they need, in every mode and order.
#include "ad/points/trial.h"

enum { MAX_ENTRIES = 1 << 22 };

// An entry has these fields. A store outside the trial's loops has one entry, which is in variables. One in
// a loop has a list of them on the tape, the last first.
typedef enum { NEXT, NUMBER, ADDRESS, BEFORE, AFTER, FIELDS } field;

typedef struct ad_site {
  const ir_inst *access;
  LLVMTypeRef types[FIELDS];
  ad_slot *slots[FIELDS];
  ir_inst *variables[FIELDS]; // without a list; NEXT says whether the store was made
  ir_inst *head;              // with one
  ir_inst *all_agree;         // a variable, for `compare`
  bool merges;
} site;

static ir_inst *with_slot(ad_context *ad, ir_inst *value, ad_slot *slot) {
  ad_set_slot(ad, value, slot);
  return value;
}

static ir_inst *aligned(ir_inst *access, unsigned alignment) {
  access->alignment = alignment;
  return access;
}

// The program's memory

static ir_space space_behind(ad_context *ad, ir_inst *address) {
  return ad_space_of(ad, ad_ref_of(ad, address).node, false);
}

static unsigned alignment_of(const ad_context *ad, const ir_inst *access, LLVMTypeRef type) {
  const unsigned bits = access->alignment | (access->op == IR_STORE ? 0 : (unsigned)ir_size(ad, type));
  return bits & -bits;
}

static ir_inst *read_at(ad_context *ad, const ir_inst *access, ir_inst *address, LLVMTypeRef type) {
  ad_slot *slot = POOL_NEW(ad->pool, ad_slot);
  *slot = ad_cell_of(ad, address, type)->slot;
  if (ir_is_float(type) && ad_has_tangent(slot)) slot->kinds &= AD_FLOATS; // see holds_no_pointer
  ad_ref_of(ad, address).node->flags |= AD_READ;
  return with_slot(
      ad, aligned(ir_load(ad, type, address, space_behind(ad, address)), alignment_of(ad, access, type)),
      slot);
}

static void write_at(ad_context *ad, const ir_inst *access, ir_inst *address, ir_inst *value) {
  aligned(ir_store(ad, address, value, space_behind(ad, address)), alignment_of(ad, access, value->type));
}

ir_inst *pt_merged(ad_context *ad, ir_inst *actual, ir_inst *nearby, ir_inst *condition) {
  ir_inst *follows = pt_and(ad, condition, pt_agree(ad, actual, nearby));
  return pt_with_slope_of(ad, actual, pt_like(ad, ir_select(ad, follows, nearby, actual), actual));
}

// Entries

static int64_t offset_of(const ad_context *ad, const site *s, field f) {
  return f == AFTER ? (INT64_C(8) * BEFORE) + ir_size(ad, s->types[BEFORE]) : 8 * (int64_t)f;
}

static ir_inst *address_of(ad_context *ad, const site *s, ir_inst *entry, field f) {
  if (f == NEXT) return entry;
  ad_slot *slot = POOL_NEW(ad->pool, ad_slot);
  *slot = *s->slots[NEXT];
  slot->target.offset += offset_of(ad, s, f);
  return with_slot(ad, ir_offset_by(ad, entry, offset_of(ad, s, f)), slot);
}

// `entry` is null for a site without a list.
static ir_inst *read_field(ad_context *ad, const site *s, ir_inst *entry, field f) {
  if (!entry) return pt_get(ad, s->variables[f]);
  ir_inst *address = address_of(ad, s, entry, f);
  return with_slot(ad, aligned(ir_load(ad, s->types[f], address, space_behind(ad, address)), 8), s->slots[f]);
}

static void write_field(ad_context *ad, const site *s, ir_inst *entry, field f, ir_inst *value) {
  if (!entry) {
    ir_set(ad, s->variables[f], value);
    return;
  }
  ir_inst *address = address_of(ad, s, entry, f);
  aligned(ir_store(ad, address, value, space_behind(ad, address)), 8);
}

// Tells the memory analysis, which has finished, what the entries hold.
static void describe_list(ad_trial *t, site *s) {
  ad_context *ad = t->p->ad;
  s->head = pt_start_variable(t, ir_zero(ad, ad->pointer));
  ad_set_slot(ad, s->head, NULL);
  s->slots[NEXT] = ad_slot_of(ad, s->head);
  s->slots[NUMBER] = POOL_NEW(ad->pool, ad_slot);
  ad_node *node = ad_ref_of(ad, s->head).node;
  node->flags |= AD_TAPE | AD_READ | AD_WRITTEN | AD_TYPED;
  if (ad_has_shadow(s->slots[ADDRESS]) || ad_has_shadow(s->slots[BEFORE])) node->flags |= AD_SHADOWED;
  for (field f = NEXT; f <= AFTER; f++) {
    ad_cell *cell =
        ad_cell_at(&ad->memory->graph, (ad_ref){node, offset_of(ad, s, f)}, ir_store_size(ad, s->types[f]));
    cell->slot = *s->slots[f];
    cell->read = cell->written = true;
  }
  if (!t->entries) t->entries = pt_start_variable(t, ir_i64(ad, 0));
}

static ir_inst *new_entry(ad_trial *t, site *s) {
  ad_context *ad = t->p->ad;
  describe_list(t, s);
  ir_inst *number = ir_binary_by(ad, LLVMAdd, ir_get(ad, t->entries), 1);
  pt_require(t, ir_compare(ad, LLVMIntULT, number, ir_i64(ad, MAX_ENTRIES)));
  ir_inst *bytes = ir_i64(ad, offset_of(ad, s, AFTER) + ir_size(ad, s->types[AFTER]));
  ir_inst *entry = aligned(pt_like(ad, IR_EMIT(ad, IR_ARENA, ad->pointer, bytes), s->head), 8);
  write_field(ad, s, entry, NEXT, pt_get(ad, s->head));
  write_field(ad, s, entry, NUMBER, number);
  ir_set(ad, s->head, entry);
  ir_set(ad, t->entries, number);
  return entry;
}

static void note_store(ad_trial *t, const ir_inst *access, ir_inst *address, LLVMTypeRef type) {
  ad_context *ad = t->p->ad;
  site *s = POOL_NEW(ad->pool, site);
  ir_inst *before = read_at(ad, access, address, type), *entry = NULL;
  ad_slot *slot = ad_slot_of(ad, before);
  *s = (site){.access = access,
              .types = {ad->pointer, ad->i64, ad->pointer, type, type},
              .slots = {[ADDRESS] = ad_slot_of(ad, address), slot, slot},
              .merges = ir_is_float(type) && pt_carries(t->p, slot)};
  if (ad->cursor.region->loops > t->branch->parent->loops) {
    entry = new_entry(t, s);
  } else {
    for (field f = ADDRESS; f < FIELDS; f++)
      s->variables[f] = with_slot(ad, ir_variable(ad, s->types[f]), s->slots[f]);
    ir_set(ad, s->variables[NEXT] = pt_start_variable(t, ir_bool(ad, false)), ir_bool(ad, true));
  }
  write_field(ad, s, entry, ADDRESS, address);
  write_field(ad, s, entry, BEFORE, before);
  VEC_PUSH(ad->pool, t->sites, s);
}

// Storing

// The type of the one kind of number that is there, or null.
static LLVMTypeRef type_held(const ad_context *ad, const ad_slot *slot) {
  const unsigned kinds = slot->kinds & ~(unsigned)(AD_GUESSED | AD_MAY_BE_PAIR);
  return kinds == AD_HOLDS_DOUBLE ? ad->f64 : kinds == AD_HOLDS_FLOAT ? ad->f32 : NULL;
}

static bool is_trials_own(const ad_trial *t, ir_inst *address) {
  const ir_inst *base = ir_base(address);
  return ad_is_allocation(base) && ir_encloses(t->branch->regions[0], base->parent);
}

// An aligned block may keep a pointer beside its numbers. One that was overwritten would come back without
// its shadow. As a `double`, an address is subnormal.
static ir_inst *holds_no_pointer(ad_context *ad, const ir_inst *access, ir_inst *address) {
  enum { ADDRESS_BITS = 48 };
  ir_inst *bits = ir_bits(ad, ir_freeze(ad, read_at(ad, access, address, ad->f64)));
  return ir_compare(ad, LLVMIntUGE, ir_binary_by(ad, LLVMSub, bits, 1),
                    ir_i64(ad, INT64_C(1) << ADDRESS_BITS));
}

void pt_store(ad_trial *t, const ir_inst *access, ir_inst *address, ir_inst *value) {
  ad_context *ad = t->p->ad;
  if (t->refusal) return;
  const ad_cell *cell = ad_cell_of(ad, address, value->type);
  const bool carries = pt_carries(t->p, &cell->slot);
  LLVMTypeRef type = carries && !ir_is_float(value->type) ? type_held(ad, &cell->slot) : value->type;
  const bool is_mixed = carries && ad_has_shadow(&cell->slot);
  if (!carries && !cell->read) return;
  if (!type || ir_size(ad, type) != ir_size(ad, value->type) ||
      (is_mixed && type != ad->f64 && !pt_is_update(access))) {
    pt_refuse(t, "it stores active numbers as bytes, or among pointers");
    return;
  }
  if (is_mixed && !pt_is_update(access)) pt_require(t, holds_no_pointer(ad, access, address));
  if (carries) pt_check_regular(t, value);
  t->has_results |= carries;
  if (is_trials_own(t, address)) {
    write_at(ad, access, address, value);
  } else if (t->frozen) {
    ir_inst *regular = t->may_be_singular ? ir_get(ad, t->regular) : ir_bool(ad, true);
    write_at(ad, access, address, pt_merged(ad, read_at(ad, access, address, type), value, regular));
  } else {
    note_store(t, access, address, type);
    write_at(ad, access, address, value);
  }
}

void pt_keep_what_is_there(ad_trial *t, const ir_inst *store) {
  ad_context *ad = t->p->ad;
  ir_inst *address = pt_copy_of(t, store->operands[0]);
  LLVMTypeRef type = store->operands[1]->type;
  const ad_slot *slot = &ad_cell_of(ad, address, type)->slot;
  VEC_EACH (s, t->sites)
    if (pt_is_same(s->access->operands[0], store->operands[0])) return;
  if (ir_is_float(type) && pt_carries(t->p, slot) && !ad_has_shadow(slot))
    pt_store(t, store, address, read_at(ad, store, address, type));
}

// Null unless the memory there is numbers of one kind, which all have derivatives or all have none.
static LLVMTypeRef element_behind(ad_context *ad, ir_inst *address) {
  const ad_node *node = ad_ref_of(ad, address).node;
  const ad_slot *first = node->cells.count ? &node->cells.at[0]->slot : NULL;
  VEC_EACH (cell, node->cells)
    if (type_held(ad, &cell->slot) != type_held(ad, first) ||
        ad_has_tangent(&cell->slot) != ad_has_tangent(first))
      return NULL;
  return first ? type_held(ad, first) : NULL;
}

static ir_inst *element_at(ad_trial *t, ir_inst *start, ir_inst *index, LLVMTypeRef type) {
  ad_context *ad = t->p->ad;
  return pt_like(ad, ir_offset(ad, pt_copy_of(t, start), index, ir_size(ad, type)), start);
}

void pt_store_range(ad_trial *t, const ir_inst *bulk) {
  ad_context *ad = t->p->ad;
  ir_inst *const *operands = bulk->operands, *bytes = pt_copy_of(t, operands[2]);
  const bool copies = bulk->op == IR_COPY;
  for (unsigned i = 0; i < ir_count_addresses(bulk); i++) pt_check_address(t, bulk, i);
  if (is_trials_own(t, pt_copy_of(t, operands[0]))) {
    ir_inst *copy = ir_clone(ad, bulk);
    for (unsigned i = 0; i < bulk->count; i++) copy->operands[i] = pt_copy_of(t, operands[i]);
    return;
  }
  LLVMTypeRef type = element_behind(ad, operands[0]);
  if (!type ||
      (copies ? bulk->may_overlap || element_behind(ad, operands[1]) != type : !ir_is(operands[1], 0))) {
    pt_refuse(t, "it copies or fills memory that isn't a plain array of numbers");
    return;
  }
  ir_inst *count = ir_binary_by(ad, LLVMUDiv, bytes, ir_size(ad, type)),
          *branch = ir_if(ad, ir_is_set(ad, count));
  ir_inst *index = ir_index(ir_loop(ad, count));
  pt_require(t, ir_get(ad, t->alive));
  ir_inst *value =
      copies ? read_at(ad, bulk, element_at(t, operands[1], index, type), type) : ir_zero(ad, type);
  pt_store(t, bulk, element_at(t, operands[0], index, type), value);
  ir_after(ad, branch);
  pt_require(t, ir_get(ad, t->alive));
}

// Reading the journal

typedef void action(ad_context *, const site *, ir_inst *entry);

static ir_inst *current(ad_context *ad, const site *s, ir_inst *address) {
  return read_at(ad, s->access, address, s->types[BEFORE]);
}

static void keep_result(ad_context *ad, const site *s, ir_inst *entry) {
  write_field(ad, s, entry, AFTER, current(ad, s, read_field(ad, s, entry, ADDRESS)));
}

static void undo(ad_context *ad, const site *s, ir_inst *entry) {
  ir_inst *address = read_field(ad, s, entry, ADDRESS);
  write_at(ad, s->access, address, read_field(ad, s, entry, BEFORE));
}

static void merge(ad_context *ad, const site *s, ir_inst *entry) {
  ir_inst *address = read_field(ad, s, entry, ADDRESS), *actual = current(ad, s, address);
  write_at(ad, s->access, address, pt_merged(ad, actual, read_field(ad, s, entry, AFTER), ir_bool(ad, true)));
}

static ir_inst *start_of_list(ad_context *ad, const site *s) {
  ir_inst *cursor = pt_like(ad, ir_variable(ad, ad->pointer), s->head);
  ir_set(ad, cursor, pt_get(ad, s->head));
  return cursor;
}

static void for_each_entry(ad_context *ad, const site *s, action *act) {
  ir_inst *branch = ir_if(ad, s->head ? ir_is_set(ad, pt_get(ad, s->head)) : ir_get(ad, s->variables[NEXT]));
  if (s->head) {
    ir_inst *cursor = start_of_list(ad, s);
    ir_loop(ad, NULL);
    ir_inst *entry = pt_get(ad, cursor), *next = read_field(ad, s, entry, NEXT);
    act(ad, s, entry);
    ir_set(ad, cursor, next);
    IR_EMIT(ad, IR_CONTINUE, NULL, ir_is_set(ad, next));
  } else {
    act(ad, s, NULL);
  }
  ir_after(ad, branch);
}

// Stores in one loop may touch the same memory, so their lists are undone together, by the entries' numbers.
static void undo_lists(ad_trial *t, site *const *sites, size_t count) {
  ad_context *ad = t->p->ad;
  ir_inst **cursors = POOL_ARRAY(ad->pool, ir_inst *, count), *more = ir_bool(ad, false);
  for (size_t i = 0; i < count; i++) cursors[i] = start_of_list(ad, sites[i]);
  ir_inst *loop = ir_loop(ad, NULL);
  for (size_t i = count; i-- > 0;) {
    ir_inst *entry = pt_get(ad, cursors[i]), *branch = ir_if(ad, ir_is_set(ad, entry));
    ir_inst *number = read_field(ad, sites[i], entry, NUMBER);
    ir_if(ad, ir_compare(ad, LLVMIntEQ, number, ir_get(ad, t->entries)));
    undo(ad, sites[i], entry);
    ir_set(ad, cursors[i], read_field(ad, sites[i], entry, NEXT));
    ir_set(ad, t->entries, ir_binary_by(ad, LLVMSub, number, 1));
    ir_after(ad, branch);
    more = ir_binary(ad, LLVMOr, more, ir_is_set(ad, pt_get(ad, cursors[i])));
  }
  IR_EMIT(ad, IR_CONTINUE, NULL, more);
  ir_after(ad, loop);
}

void pt_undo_stores(ad_trial *t) {
  site *const *sites = t->sites.at;
  VEC_EACH (s, t->sites)
    if (s->merges) for_each_entry(t->p->ad, s, keep_result);
  for (size_t end = t->sites.count, first = 0; end; end = first) {
    for (first = end - 1; first && sites[first]->head && sites[first - 1]->head;) first--;
    if (sites[first]->head)
      undo_lists(t, sites + first, end - first);
    else
      for_each_entry(t->p->ad, sites[first], undo);
  }
}

static void compare(ad_context *ad, const site *s, ir_inst *entry) {
  ir_inst *actual = current(ad, s, read_field(ad, s, entry, ADDRESS));
  ir_inst *agrees = pt_agree(ad, actual, read_field(ad, s, entry, AFTER));
  ir_set(ad, s->all_agree, pt_and(ad, ir_get(ad, s->all_agree), agrees));
}

ir_inst *pt_stores_agree(ad_trial *t) {
  ad_context *ad = t->p->ad;
  ir_inst *all = ir_variable(ad, ad->i1);
  ir_set(ad, all, ir_bool(ad, true));
  VEC_EACH (s, t->sites) {
    if (!s->merges) pt_refuse(t, "it stores more than active numbers");
    s->all_agree = all;
    if (!t->refusal) for_each_entry(ad, s, compare);
  }
  return ir_get(ad, all);
}

void pt_merge_stores(ad_trial *t) {
  VEC_EACH (s, t->sites)
    if (s->merges) for_each_entry(t->p->ad, s, merge);
}
