// A norm has no derivative at the origin, so the chain rule loses the second derivatives of its square there.
// This gives the square those of the sum of squares under the root. It needs a later order to matter.
#include "ad/points/nearby.h"
#include "ad/points/points.h"

enum { MAX_DEPTH = 4 };

typedef struct {
  ad_context *ad;
  ir_inst *model; // the instruction that is being given a formula
  map *arrays;    // from a node of memory to its array
  map *twins;     // from a variable
} builder;

// Memory of the function's own, in which all floats are norms or constants. If one that is read from there is
// squared, then each that is zero is stored with the derivatives of its square, of which the first are zero
// too.
typedef struct {
  bool holds_norms, holds_more, is_squared;
} array;

static bool computes_norm(const ir_inst *value) { return pt_is_math(value, "sqrt hypot"); }

static array *array_behind(const builder *b, const ir_inst *value) {
  array *a = value->op == IR_LOAD ? map_get(b->arrays, ad_node_of(b->ad, value->operands[0])) : NULL;
  return a && a->holds_norms && !a->holds_more ? a : NULL;
}

// A variable that may hold a norm has a twin for its square.
typedef struct {
  ir_inst *square; // null until it is needed
} twin;

static twin *twin_behind(const builder *b, const ir_inst *value) {
  return value->op == IR_GET ? map_get(b->twins, value->operands[0]) : NULL;
}

static bool is_norm(const builder *b, const ir_inst *value) {
  return twin_behind(b, value) || computes_norm(value) || array_behind(b, value) ||
         pt_is_guarded_norm(b->ad, b->model, value);
}

// The norm that the value is a multiple of, or null. `other`, unless it is null, is the one that is wanted.
static ir_inst *norm_in(const builder *b, ir_inst *value, const ir_inst *other, int depth) {
  if (is_norm(b, value)) return !other || pt_is_same(value, other) ? value : NULL;
  if (!depth || !pt_is_math(value, "mul div neg")) return NULL;
  ir_inst *first = norm_in(b, value->operands[0], other, depth - 1);
  return first || !pt_is_math(value, "mul") ? first : norm_in(b, value->operands[1], other, depth - 1);
}

static ir_inst *emit(const builder *b, const char *name, ir_inst *x, ir_inst *y) {
  return pt_like(b->ad, ad_emit_math(b->ad, name, b->model->type, y ? 2 : 1, (ir_inst *[]){x, y}), b->model);
}

static ir_inst *if_zero(const builder *b, ir_inst *value, ir_inst *then, ir_inst *otherwise) {
  ir_inst *is_zero = ir_compare(b->ad, LLVMRealOEQ, value, ir_zero(b->ad, value->type));
  return pt_like(b->ad, ir_select(b->ad, is_zero, then, otherwise), b->model);
}

static ir_inst *get_twin(const builder *b, ir_inst *get) {
  twin *t = twin_behind(b, get);
  const ir_cursor cursor = b->ad->cursor;
  if (!t->square) t->square = pt_like(b->ad, ir_variable(b->ad, get->type), b->model);
  ir_after(b->ad, get);
  ir_inst *square = pt_get(b->ad, t->square);
  b->ad->cursor = cursor;
  return square;
}

static ir_inst *square_of(const builder *b, ir_inst *value) {
  if (pt_is_math(value, "sqrt")) return value->operands[0];
  if (pt_is_math(value, "hypot")) {
    ir_inst *first = square_of(b, value->operands[0]);
    return emit(b, "add", first, square_of(b, value->operands[1]));
  }
  ir_inst *square = emit(b, "mul", value, value);
  if (pt_is_guarded_norm(b->ad, b->model, value))
    return if_zero(b, value, pt_square_of_guarded(b->ad, b->model, value), square);
  if (twin_behind(b, value)) return get_twin(b, value);
  if (!array_behind(b, value)) return square;
  array_behind(b, value)->is_squared = true;
  return if_zero(b, value, value, square);
}

// The multiple, with `instead` in the norm's place.
static ir_inst *substitute(const builder *b, ir_inst *value, const ir_inst *norm, ir_inst *instead) {
  if (is_norm(b, value)) return instead;
  ir_inst *first = value->operands[0];
  if (!norm_in(b, first, norm, MAX_DEPTH))
    return emit(b, "mul", first, substitute(b, value->operands[1], norm, instead));
  return emit(b, value->math->name, substitute(b, first, norm, instead),
              value->count > 1 ? value->operands[1] : NULL);
}

// Null unless both are multiples of one norm.
static ir_inst *product_of(const builder *b, ir_inst *x, ir_inst *y) {
  const ir_inst *norm = norm_in(b, y, NULL, MAX_DEPTH);
  if (!norm || !norm_in(b, x, norm, MAX_DEPTH)) norm = norm_in(b, x, NULL, MAX_DEPTH);
  if (!norm || !norm_in(b, x, norm, MAX_DEPTH) || !norm_in(b, y, norm, MAX_DEPTH)) return NULL;
  ir_inst *first = substitute(b, x, norm, square_of(b, norm_in(b, x, norm, MAX_DEPTH)));
  return emit(b, "mul", first, substitute(b, y, norm, pt_real(b->ad, x->type, 1)));
}

// The first terms of a cosine's series serve only at the origin.
static ir_inst *cosine_of(const builder *b, ir_inst *cosine, ir_inst *square) {
  ad_context *ad = b->ad;
  ir_inst *half = pt_real(ad, cosine->type, pt_is_math(cosine, "cos") ? -0.5 : 0.5);
  ir_inst *quartic = emit(b, "mul", square, pt_real(ad, cosine->type, 1.0 / 24));
  ir_inst *series = emit(b, "mul", square, emit(b, "add", quartic, half));
  return if_zero(b, square, series, cosine);
}

static void square_norm(const builder *b) {
  ad_context *ad = b->ad;
  ir_inst *inst = b->model;
  ir_inst **operands = inst->operands;
  const bool is_power = pt_is_math(inst, "pow powi") && (pt_is_real(operands[1], 2) || ir_is(operands[1], 2));
  const bool is_cosine = pt_is_math(inst, "cos cosh");
  if (!is_power && !is_cosine && !pt_is_math(inst, "mul fmuladd fma")) return;
  ad->origin = inst->origin;
  ir_before(ad, inst);
  ir_inst *formula = product_of(b, operands[0], operands[!is_power && !is_cosine]);
  if (!formula) return;
  if (inst->count == 3) formula = emit(b, "add", formula, operands[2]);
  ir_inst *value = pt_split(ad, inst);
  pt_rejoin(ad, inst, value, is_cosine ? cosine_of(b, value, formula) : formula);
}

static array *array_at(ad_context *ad, map *arrays, const ir_inst *pointer) {
  enum { OWN = AD_STACK | AD_HEAP | AD_TAPE };
  const ad_node *node = ad_node_of(ad, pointer);
  array *a = node ? map_get(arrays, node) : NULL;
  if (a) return a;
  a = POOL_NEW(ad->pool, array);
  a->holds_more = !node || node->flags & AD_ORIGINS & ~OWN;
  if (node) map_put(ad->pool, arrays, node, a);
  return a;
}

// A norm, or a constant multiple of one. So it is zero only at the origin, or all around. `mixed` has the
// variables that may hold anything else.
static bool is_plain_norm(const ad_points *p, const map *mixed, const ir_inst *value) {
  if (value->op == IR_GET) return !map_get(mixed, value->operands[0]) && pt_varies(p, value);
  if (!pt_is_math(value, "mul div")) return computes_norm(value);
  const bool is_second = pt_is_math(value, "mul") && !pt_varies(p, value->operands[0]);
  return !pt_varies(p, value->operands[!is_second]) && is_plain_norm(p, mixed, value->operands[is_second]);
}

static void note_writes(const builder *b, const map *mixed, ir_inst *inst) {
  ad_context *ad = b->ad;
  ir_inst *stored = inst->op == IR_STORE ? inst->operands[1] : NULL;
  const ad_slot *slot = stored ? ad_known_slot(ad, stored) : NULL;
  if (slot && is_plain_norm(&(ad_points){ad, .all_vary = pt_all_vary(ad)}, mixed, stored))
    array_at(ad, b->arrays, inst->operands[0])->holds_norms = true;
  else if (inst->op == IR_COPY ||
           (stored && stored->op != IR_CONSTANT && (!slot || slot->active || slot->kinds & AD_FLOATS)))
    array_at(ad, b->arrays, inst->operands[0])->holds_more = true;
  for (unsigned i = 0;
       ir_calls(inst, AD_CALLS_EXTERNAL) && inst->external->kind == AD_RULED && i < inst->count; i++)
    if (ir_is_pointer(inst->operands[i]->type)) array_at(ad, b->arrays, inst->operands[i])->holds_more = true;
}

// Emits it before a SET or a STORE, for what that writes.
static ir_inst *square_for(builder *b, ir_inst *write) {
  ir_inst *value = write->operands[1];
  b->ad->origin = write->origin;
  ir_before(b->ad, write);
  b->model = pt_like(b->ad, ad_emit_math(b->ad, "mul", value->type, IR_OPERANDS(value, value)),
                     write->operands[write->op == IR_STORE]);
  ir_inst *square = product_of(b, value, value);
  return square ? square : b->model;
}

static void write_square(builder b, ir_inst *write, map *done) {
  const twin *t = write->op == IR_SET ? map_get(b.twins, write->operands[0]) : NULL;
  const array *a = write->op == IR_STORE ? map_get(b.arrays, ad_node_of(b.ad, write->operands[0])) : NULL;
  const bool is_wanted = t ? t->square != NULL
                           : a && a->is_squared && ir_is_float(write->operands[1]->type) &&
                                 write->operands[1]->op != IR_CONSTANT;
  if (!is_wanted || map_get(done, write)) return;
  map_put(b.ad->pool, done, write, write);
  ir_inst *value = write->operands[1], *square = square_for(&b, write);
  if (t)
    ir_set(b.ad, t->square, square);
  else
    write->operands[1] = pt_with_slope_of(b.ad, value, if_zero(&b, value, square, value));
}

void ad_square_norms(ad_context *ad) {
  if (!ad->has_later_order || ad->level) return;
  builder b = {ad, NULL, &(map){0}, &(map){0}};
  map mixed = {0}, done = {0};
  AD_WALK_RETURNING (set, ad)
    if (set->op == IR_SET && set->operands[1]->op != IR_CONSTANT && !computes_norm(set->operands[1]))
      map_put(ad->pool, &mixed, set->operands[0], set);
  AD_WALK_RETURNING (inst, ad) note_writes(&b, &mixed, inst);
  AD_WALK_RETURNING (inst, ad) {
    b.model = inst;
    if (inst->op == IR_SET && !map_get(b.twins, inst->operands[0]) &&
        norm_in(&b, inst->operands[1], NULL, MAX_DEPTH))
      map_put(ad->pool, b.twins, inst->operands[0], POOL_NEW(ad->pool, twin));
    square_norm(&b);
  }
  for (size_t before = SIZE_MAX; before != done.count;) { // one square may ask for another
    before = done.count;
    AD_WALK_RETURNING (inst, ad) write_square(b, inst, &done);
  }
}
