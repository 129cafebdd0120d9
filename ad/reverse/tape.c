// Lays out the tape, and has the replay read it. Each run of a loop that has a count takes one block for all
// its iterations. A loop without one takes a record for each, linked in the order of the replay, and a call
// takes a frame. The pointer to any of these is itself a residual of whatever is around it. A replay only
// reads.
#include "ad/reverse/reverse.h"

// With more residuals than this, or with loops inside, an iteration's residuals are kept together. Otherwise
// each has an array of its own, which vectorises.
enum { MAX_ARRAYS = 32, LINK_BYTES = 8, MAX_JOINS = 24, LARGE_ARM_BYTES = 96 };

typedef struct {
  ir_list values;
  int64_t bytes;
  bool has_loops;
  bool sheds_arms; // a large arm of a branch takes a block of its own, and so costs nothing unless it runs
} scope;

typedef struct {
  ad_context *ad;
  ir_notes locations; // for a stored value: its address on the tape, or its variable
  ir_notes copies;    // the replay's own copy of a value
} taper;

static void lay_out_loop(taper *, ir_inst *loop);

static void gather_arm(taper *, ir_region *arm, scope *);

static void gather(taper *t, ir_region *region, scope *s) {
  if (!region->counterpart) return;
  IR_EACH (inst, region)
    if (inst->op == IR_LOOP && inst->regions[0]->counterpart && !inst->fusion) lay_out_loop(t, inst);
  IR_EACH (inst, region) {
    if (inst->flags & IR_STORED) VEC_PUSH(t->ad->pool, s->values, inst);
    s->has_loops |= inst->op == IR_LOOP || inst->op == IR_CALL;
    for (int i = 0; i < 2 && inst->op == IR_IF && !(inst->region_flags & IR_REPLAYED); i++)
      gather_arm(t, inst->regions[i], s);
  }
}

// The largest come first, so that all are aligned.
static scope sort(const taper *t, scope found) {
  scope sorted = {.has_loops = found.has_loops};
  int64_t alignment = 1;
  for (int64_t wanted = 16; wanted; wanted /= 2)
    VEC_EACH (value, found.values) {
      const int64_t size = ir_size(t->ad, value->type);
      if (((size | 16) & -(size | 16)) != wanted) continue;
      VEC_PUSH(t->ad->pool, sorted.values, value);
      sorted.bytes += size;
      if (wanted > alignment) alignment = wanted;
    }
  sorted.bytes = (sorted.bytes + alignment - 1) & -alignment;
  return sorted;
}

static scope scope_of(taper *t, ir_region *region, bool sheds_arms) {
  scope found = {.sheds_arms = sheds_arms && !t->ad->request->map && !t->ad->has_later_order};
  gather(t, region, &found);
  return sort(t, found);
}

static ir_space space_of(const ir_inst *residual) { return (ir_space){residual, false}; }

static ir_inst *aligned(const ad_context *ad, ir_inst *access, LLVMTypeRef type) {
  const int64_t size = ir_size(ad, type) | 8;
  access->alignment = (unsigned)(size & -size);
  return access;
}

static void store_residual(ad_context *ad, ir_inst *address, ir_inst *value, ir_space space) {
  aligned(ad, ir_store(ad, address, value, space), value->type)->flags = IR_TO_TAPE;
}

static ir_inst *in_bounds(ir_inst *address) {
  if (address->op == IR_OFFSET) address->flags |= IR_IN_BOUNDS;
  return address;
}

// The address is a primal value too, which the replay recomputes.
static void store_at(taper *t, ir_inst *value, ir_inst *base, ir_inst *index, int64_t stride,
                     int64_t offset) {
  ad_context *ad = t->ad;
  ir_after(ad, value);
  ir_inst *address =
      in_bounds(ir_offset_by(ad, index ? in_bounds(ir_offset(ad, base, index, stride)) : base, offset));
  store_residual(ad, ir_set_note(&t->locations, value, address), value, space_of(value));
}

static void store_together(taper *t, const scope *s, ir_inst *base, ir_inst *index) {
  int64_t offset = 0;
  VEC_EACH (value, s->values) {
    store_at(t, value, base, index, s->bytes, offset);
    offset += ir_size(t->ad, value->type);
  }
}

static ir_inst *allocate(ad_context *ad, ir_inst *bytes) { return IR_EMIT(ad, IR_ARENA, ad->pointer, bytes); }

static void gather_arm(taper *t, ir_region *arm, scope *s) {
  const size_t before = s->values.count;
  gather(t, arm, s);
  if (!s->sheds_arms || s->values.count == before) return;
  const scope own =
      sort(t, (scope){.values = {.at = s->values.at + before, .count = s->values.count - before}});
  if (own.bytes < LARGE_ARM_BYTES) return;
  ir_before(t->ad, arm->first);
  ir_inst *block = allocate(t->ad, ir_i64(t->ad, own.bytes));
  block->flags |= IR_STORED;
  store_together(t, &own, block, NULL);
  s->values.count = before;
  VEC_PUSH(t->ad->pool, s->values, block);
}

// Such a loop never runs as SIMD lanes, which need all their iterations to take the same blocks.
static bool calls_derivative(const ir_inst *loop) {
  IR_WALK (inst, loop->regions[0])
    if (inst->op == IR_CALL) return true;
  return false;
}

// Within a loop that is replayed in place, the tape is short and still in the cache.
static bool is_one_of_a_run(const ir_inst *loop) {
  const ir_inst *outer = ir_enclosing_loop(loop);
  for (const ir_inst *around = outer; around; around = ir_enclosing_loop(around))
    if (around->fusion) return false;
  return outer && outer->regions[0]->counterpart->owner->region_flags & IR_DESCENDING;
}

static void prefetch(ad_context *ad, const ir_inst *loop, ir_inst *block, const scope *s) {
  ir_inst *replay = loop->regions[0]->counterpart->owner;
  ir_after(ad, block);
  ad_prefetch_tape(ad, block, block->operands[0], 1);
  ir_before(ad, replay);
  ad_prefetch_tape(ad, block, ir_binary_by(ad, LLVMMul, replay->operands[0], s->bytes), -1);
}

static void lay_out_block(taper *t, ir_inst *loop, const scope *s) {
  ad_context *ad = t->ad;
  ir_inst *count = loop->operands[0];
  ir_before(ad, loop);
  ir_inst *block = allocate(ad, ir_binary_by(ad, LLVMMul, count, s->bytes));
  block->flags |= IR_STORED;
  if (!s->has_loops && !ad->has_later_order && ad_may(ad, AD_PREFETCH) && is_one_of_a_run(loop))
    prefetch(ad, loop, block, s);
  // The next order of derivative tells fields apart by their offsets, which must then be constants.
  if (s->has_loops || s->values.count > MAX_ARRAYS || ad->has_later_order) {
    store_together(t, s, block, ir_index(loop));
    return;
  }
  int64_t before = 0;
  VEC_EACH (value, s->values) {
    ir_before(ad, loop);
    store_at(t, value, in_bounds(ir_offset(ad, block, count, before)), ir_index(loop),
             ir_size(ad, value->type), 0);
    before += ir_size(ad, value->type);
  }
}

static ir_inst *follow_link(ad_context *ad, ir_inst *record, const ir_inst *loop, const scope *s) {
  return aligned(ad, ir_load(ad, ad->pointer, ir_offset_by(ad, record, s->bytes), space_of(ir_index(loop))),
                 ad->pointer);
}

static void lay_out_records(taper *t, ir_inst *loop, scope *s) {
  ad_context *ad = t->ad;
  ir_inst *replay = loop->regions[0]->counterpart->owner, *latest = ir_variable(ad, ad->pointer),
          *next = ir_variable(ad, ad->pointer);
  const bool backwards = replay->region_flags & IR_DESCENDING;
  s->bytes = (s->bytes + LINK_BYTES - 1) & -LINK_BYTES;
  ir_inst *size = ir_i64(ad, s->bytes + LINK_BYTES);
  ir_before(ad, loop);
  ir_inst *start = backwards ? ir_zero(ad, ad->pointer) : allocate(ad, size);
  ir_set(ad, latest, start);
  ir_after(ad, ir_index(loop));
  ir_inst *record = allocate(ad, size), *previous = ir_get(ad, latest);
  ir_inst *link = ir_offset_by(ad, backwards ? record : previous, s->bytes);
  store_residual(ad, link, backwards ? previous : record, space_of(ir_index(loop)));
  ir_set(ad, latest, record);
  ir_after(ad, loop);
  if (backwards) start = ir_get(ad, latest);
  start->flags |= IR_STORED;

  ir_before(ad, replay);
  ir_set(ad, next, start);
  ir_after(ad, ir_index(replay));
  ir_inst *found = backwards ? ir_get(ad, next) : follow_link(ad, ir_get(ad, next), loop, s);
  ir_set_note(&t->copies, record, found);
  ir_set(ad, next, backwards ? follow_link(ad, found, loop, s) : found);
  store_together(t, s, record, NULL);
}

static void lay_out_loop(taper *t, ir_inst *loop) {
  scope s = scope_of(t, loop->regions[0], calls_derivative(loop));
  ir_set_note(&t->copies, ir_index(loop), ir_index(loop->regions[0]->counterpart->owner));
  if (s.values.count && loop->count) lay_out_block(t, loop, &s);
  if (s.values.count && !loop->count) lay_out_records(t, loop, &s);
}

static bool is_deep_in(const ir_inst *value, const ir_region *region) {
  int depth = 0;
  for (; value->parent != region && depth <= MAX_JOINS; value = value->parent->owner) depth++;
  return depth > MAX_JOINS;
}

// A variable gets a phi at the end of each branch around it, so those of a deep nest go on the tape instead.
static void keep_in_variables(taper *t, ir_region *region) {
  ad_context *ad = t->ad;
  const scope s = scope_of(t, region, false);
  scope deep = {0};
  VEC_EACH (value, s.values) {
    if (is_deep_in(value, region)) {
      VEC_PUSH(ad->pool, deep.values, value);
      deep.bytes += ir_size(ad, value->type);
    } else if (value->parent != region) {
      ir_after(ad, value);
      ir_set(ad, ir_set_note(&t->locations, value, ir_variable(ad, value->type)), value);
    }
  }
  if (!deep.bytes) return;
  if (region->owner)
    ir_after(ad, ir_index(region->owner));
  else
    ir_before(ad, region->first);
  store_together(t, &deep, allocate(ad, ir_i64(ad, deep.bytes)), NULL);
}

// What an iteration or a call has put on the tape is given back as it ends.
static void lay_out_fused(taper *t, ir_region *region) {
  ad_context *ad = t->ad;
  bool allocates = false;
  keep_in_variables(t, region);
  IR_WALK (inst, region) allocates |= inst->op == IR_ARENA || (inst->op == IR_CALL && inst->callee->replay);
  if (!allocates) return;
  ir_before(ad, region->owner ? region->owner : region->first);
  ir_inst *mark = allocate(ad, ir_i64(ad, 0));
  ad_at_end_of_work(ad, region);
  ir_runtime(ad, "adjit_rt_rewind", NULL, 1, &mark);
}

static void lay_out_frame(taper *t, ir_function *function) {
  ad_context *ad = t->ad;
  const scope s = scope_of(t, &function->body, true);
  ir_before(ad, function->body.first);
  ir_inst *frame = s.bytes ? allocate(ad, ir_i64(ad, s.bytes)) : ir_zero(ad, ad->pointer);
  if (s.bytes) ir_set_note(&t->copies, frame, function->replay->parameters.at[0]);
  if (s.bytes && function != ad_root(ad) && ad_is_reverse(ad) && !ad->has_later_order && !ad->request->map &&
      ad_may(ad, AD_PREFETCH)) {
    ad_prefetch_frames(ad, frame, s.bytes, 1);
    ir_at_start(ad, function->replay);
    ad_prefetch_frames(ad, function->replay->parameters.at[0], s.bytes, -1);
  }
  store_together(t, &s, frame, NULL);
  ir_add_operand(ad, function->body.last, frame);
}

// What the replay makes its copy of a value from: the place where it is stored, or else its operands.
static unsigned count_sources(const ir_inst *value) { return value->flags & IR_STORED ? 1 : value->count; }
static ir_inst *source_of(const taper *t, const ir_inst *value, unsigned i) {
  return value->flags & IR_STORED ? ir_note(&t->locations, value) : value->operands[i];
}

// Null if the replay has yet to make its copy.
static ir_inst *as_seen_in(const taper *t, ir_inst *value, const ir_region *region) {
  return ir_encloses(value->parent, region) ? value : ir_note(&t->copies, value);
}

static ir_inst *missing_source(const taper *t, const ir_inst *value) {
  for (unsigned i = 0; i < count_sources(value); i++)
    if (!as_seen_in(t, source_of(t, value, i), value->parent->counterpart)) return source_of(t, value, i);
  return NULL;
}

// It is made where the value's region is replayed, just before its first use.
static ir_inst *copy_for_replay(taper *t, const ir_inst *value, ir_inst *user) {
  ad_context *ad = t->ad;
  const ir_region *region = value->parent->counterpart;
  ir_inst *location = ir_note(&t->locations, value);
  ir_before(ad, ir_ancestor_in(user, region));
  if (location && location->op == IR_VARIABLE) return ir_get(ad, location);
  if (location)
    return aligned(ad, ir_load(ad, value->type, as_seen_in(t, location, region), space_of(value)),
                   value->type);
  ir_inst *copy = ir_clone(ad, value);
  for (unsigned i = 0; i < value->count; i++) copy->operands[i] = as_seen_in(t, value->operands[i], region);
  return copy;
}

// The replay's own copy of a value. A chain of recomputed values may be as long as the function, so those
// that wait for their sources do so in a list.
static ir_inst *residual(taper *t, ir_inst *value, ir_inst *user, ir_list *waiting) {
  if (!as_seen_in(t, value, user->parent)) VEC_PUSH(t->ad->pool, *waiting, value);
  while (waiting->count) {
    ir_inst *next = waiting->at[waiting->count - 1], *source = missing_source(t, next);
    if (source) {
      VEC_PUSH(t->ad->pool, *waiting, source);
    } else {
      ir_set_note(&t->copies, next, copy_for_replay(t, next, user));
      waiting->count--;
    }
  }
  return as_seen_in(t, value, user->parent);
}

static void build_tape(taper *t, ir_function *function) {
  const ir_region *users = function->replay ? &function->replay->body : &function->body;
  ir_list fused = {0}, waiting = {0};
  IR_WALK (inst, &function->body)
    if (inst->op == IR_LOOP && inst->fusion) VEC_PUSH(t->ad->pool, fused, inst);
  t->ad->origin = NULL;
  while (fused.count) lay_out_fused(t, fused.at[--fused.count]->regions[0]);
  if (function->replay)
    lay_out_frame(t, function);
  else if (function != ad_root(t->ad))
    lay_out_fused(t, &function->body);
  else
    keep_in_variables(t, &function->body);
  IR_WALK (inst, users)
    for (unsigned i = 0; i < inst->count; i++)
      inst->operands[i] = residual(t, inst->operands[i], inst, &waiting);
}

void ad_build_tape(ad_context *ad) {
  taper t = {ad, {.pool = ad->pool}, {.pool = ad->pool}};
  const ir_function *root = ad_root(ad);
  VEC_EACH_INDEXED (parameter, i, root->parameters) // a replay takes its frame first
    if (root->replay && parameter->flags & IR_REPLAY_HAS_ITS_OWN)
      ir_set_note(&t.copies, parameter, root->replay->parameters.at[i + 1]);
  VEC_EACH (function, ad->functions)
    if (ir_is_differentiated(function)) build_tape(&t, function);
}
