// The calls of external functions. One that only computes is made again when its step is repeated. Any other
// is made once, and the runtime logs its results and what it writes.
#include "ad/checkpoints/checkpoints.h"

#include "ad/extensions/io/ports.h"
#include "ad/llvm/edit.h"
#include "base/llvm/attributes.h"

enum { RESULT_BYTES = 16 };

// These leave their memory as a step found it, or write only to the caller's own locals.
static const char synchronising[] =
    "__kmpc_ adjit_rt_team_ omp_set_lock omp_unset_lock omp_set_nest_lock "
    "omp_unset_nest_lock omp_test_ pthread_mutex_ pthread_rwlock_ _ZNSt3__15mutex";
static const char computing[] =
    "llvm. adjit_exception_take adjit_exception_match omp_get_thread_ omp_get_num_ omp_get_max_ "
    "omp_get_level omp_get_active_ omp_in_ __errno_location "
    "__ctype_ __dynamic_cast lround llround lrint llrint ilogb malloc_usable_size _ZSt11_Hash_bytes "
    "_ZNKSt8__detail _ZNSt3__112__next_prime _ZNSt3__113__hash_memory _ZNSt3__16__sort wmemcpy _FortranA";
static const char with_effects[] = "llvm.read llvm.x86.rd llvm.set llvm.reset llvm.x86.sse.ldmxcsr "
                                   "_FortranAio _FortranARandom _FortranACpuTime "
                                   "_FortranASystemClock _FortranADate _FortranAGet _FortranASet "
                                   "_FortranASleep _FortranAFlush _FortranAPause "
                                   "_FortranAProgram _FortranAExecute _FortranAHostnm _FortranAfe";
// What these write to their first argument, the program's own code doesn't compute with.
static const char of_streams[] =
    "_ZNSo _ZNSi _ZStls _ZStrs _ZSt4endl _ZSt5flush _ZSt16__ostream_insert _ZNKSt5ctype "
    "_ZNSt9basic_ios _ZNSt8ios_base _ZNSt3__113basic_ostream";

bool ad_is_external_call(const ir_inst *inst) {
  if (!ir_calls(inst, AD_CALLS_EXTERNAL))
    return ir_calls(inst, AD_CALLS_UNKNOWN) || ir_calls(inst, AD_CALLS_POINTER);
  const ad_external_kind kind = inst->external->kind;
  return kind != AD_ALLOCATE && kind != AD_REALLOCATE && kind != AD_RELEASE;
}

static bool never_writes(const ir_inst *call) {
  LLVMValueRef callee = ad_callee_of(call);
  return callee && (attribute_never_writes(callee) || attribute_never_writes(call->origin));
}

bool ad_is_made_once(const ir_inst *call) {
  if (ad_calls_prefixed(call, with_effects)) return true;
  return !never_writes(call) && !ad_is_string_call(call) &&
         !(ad_row_of(call) && call->external->no_effects) && !ad_calls_prefixed(call, computing) &&
         !ad_calls_prefixed(call, synchronising);
}

// `std::endl` makes a virtual call of the same object that it has just given to the library.
static bool is_of_stream(const ir_inst *call) {
  if (call->kind != AD_CALLS_POINTER) return ad_calls_prefixed(call, of_streams);
  for (const ir_inst *around = call; around; around = around->parent->owner)
    for (const ir_inst *other = around->previous; other; other = other->previous)
      if (ad_calls_prefixed(other, of_streams) && other->operands[0] == call->operands[0]) return true;
  return false;
}

bool ad_is_unknown_call(const ir_inst *call) {
  return (!ad_row_of(call) || call->external->kind == AD_TRUSTED) && ad_is_made_once(call) &&
         !is_of_stream(call);
}

static bool is_only_read(const ir_inst *call, unsigned operand) {
  static const char *const promises[] = {"readonly", "readnone", "byval"};
  LLVMValueRef callee = ad_callee_of(call);
  if (!LLVMIsACallInst(call->origin) || call->count != (unsigned)LLVMGetNumOperands(call->origin))
    return false;
  for (size_t i = 0; i < COUNT_OF(promises); i++)
    if (attribute_find(call->origin, operand + 1, promises[i]) ||
        (callee && operand < LLVMCountParams(callee) && attribute_find(callee, operand + 1, promises[i])))
      return true;
  return false;
}

static bool has_sized_port(const ad_external *row, unsigned operand) {
  const ad_port *port = &row->to;
  const bool is_there =
      port->at == AD_RESULT ? ad_has_operand(row->returns_into, operand) : port->at == (int)operand + 1;
  return is_there && ad_is_direct(port->medium) && (port->count || port->fixed) && port->extent != AD_UP_TO;
}

static LLVMTypeRef type_of_variable(const ir_inst *base) {
  LLVMTypeRef type = base->op == IR_CONSTANT && LLVMIsAGlobalVariable(base->origin)
                         ? LLVMGlobalGetValueType(base->origin)
                         : NULL;
  return type && LLVMTypeIsSized(type) ? type : NULL;
}

bool ad_knows_outputs(const ad_context *ad, const ir_inst *call) {
  const ad_extension *extension = ad_extension_of(ad, call);
  return ad_calls_external(call, AD_RULED) && (extension->save_outputs || extension->bytes_written);
}

ad_written_extent ad_extent_written(ad_context *ad, ir_inst *call, unsigned operand) {
  const ad_external *row = ad_row_of(call);
  const ir_inst *pointer = call->operands[operand], *base = ir_base(call->operands[operand]);
  if (!ir_is_pointer(pointer->type) || ir_is(pointer, 0) || never_writes(call) ||
      is_only_read(call, operand) || (row && !ad_may_write(row, operand)) ||
      ad_calls_prefixed(call, synchronising) ||
      (base->op == IR_CONSTANT &&
       (LLVMIsAFunction(base->origin) || (type_of_variable(base) && ad_is_read_only(base->origin)))))
    return AD_LEFT_ALONE;
  if (ad_is_string_call(call) && ad_has_operand(row->owns_text, operand)) return AD_LEFT_ALONE; // see text.c
  if (ad_knows_outputs(ad, call)) return AD_OF_ITS_RULE;
  if (row && has_sized_port(row, operand)) return AD_OF_ITS_PORT;
  if (ad_is_allocation(base)) return AD_OF_ITS_OBJECT;
  if (!operand && is_of_stream(call)) return AD_LEFT_ALONE;
  return type_of_variable(base) && ir_size(ad, type_of_variable(base)) ? AD_OF_ITS_OBJECT : AD_UNBOUNDED;
}

ir_inst *ad_size_of_object(ad_context *ad, ir_inst *base) {
  if (ad_is_allocation(base)) return ad_size_of_allocation(ad, base);
  return ir_i64(ad, type_of_variable(base) ? ir_size(ad, type_of_variable(base)) : 0);
}

typedef struct {
  ir_inst *start, *bytes, *flags, *watch;
} output;
typedef VEC(output) outputs;

static void add_output(ad_checkpoints *c, outputs *all, ir_inst *start, ir_inst *bytes) {
  VEC_PUSH(c->ad->pool, *all, ((output){start, bytes, ad_saving_flags(c, start), NULL}));
}

// A function without IR can also name the variables that aren't the program's own.
static outputs list_outputs(ad_checkpoints *c, ir_inst *call) {
  ad_context *ad = c->ad;
  outputs all = {0};
  const ad_extension *extension = ad_extension_of(ad, call);
  bool has_rule = false;
  for (unsigned i = 0; i + 1 < call->count; i++) {
    const ad_written_extent extent = ad_extent_written(ad, call, i);
    ir_inst *pointer = call->operands[i];
    const ad_node *node = extent == AD_LEFT_ALONE ? NULL : ad_node_of(ad, pointer);
    if (!node || (!ir_note(&c->in_step, call) && !ad_may_be_used(ad, &c->used, call, i))) continue;
    if (extent == AD_OF_ITS_OBJECT)
      add_output(c, &all, ir_base(pointer), ad_size_of_object(ad, ir_base(pointer)));
    if (extent == AD_OF_ITS_RULE && extension->bytes_written)
      add_output(c, &all, pointer, extension->bytes_written(ad, call, i));
    else if (extent == AD_OF_ITS_RULE)
      has_rule = true, ad_saving_flags(c, pointer);
    if (extent != AD_OF_ITS_PORT) continue;
    ad_port whole = call->external->to;
    whole.extent = AD_WHOLE;
    add_output(c, &all, pointer, ad_size_of_port(ad, call, whole));
  }
  if (has_rule) extension->save_outputs(ad, call);
  VEC_EACH (global, ad->memory->globals)
    if (LLVMIsDeclaration(global->origin) && !ad_is_read_only(global->origin) && ad_is_unknown_call(call) &&
        map_get(&c->used.loaded, ad_node_of(ad, global)) &&
        !prep_starts_with_any(value_name(global->origin), "_ZSt"))
      add_output(c, &all, global, ad_size_of_object(ad, global));
  return all;
}

typedef struct {
  ad_checkpoints *c;
  ir_notes matters; // the values that a repeated step uses
  map numbers;      // of the callees
} logger;

static ir_inst *number_of(logger *l, const ir_inst *call) {
  ad_context *ad = l->c->ad;
  const void *callee = ad_callee_of(call) ? (const void *)ad_callee_of(call) : l;
  if (!map_get(&l->numbers, callee))
    map_put(ad->pool, &l->numbers, callee, ir_integer(ad, ad->i32, call->id));
  return map_get(&l->numbers, callee);
}

static bool returns_its_stream(const ir_inst *call, const ir_inst *result) {
  return ad_row_of(call) && call->external->to.medium == RT_STREAM &&
         call->external->returns_into == AD_ARG(1) && ir_is_pointer(result->type);
}

// Each result becomes a load of what the call, or the log, has left in a slot.
static void pass_result(logger *l, ir_inst *call, ir_inst *branch, ir_inst *result) {
  ad_context *ad = l->c->ad;
  ir_before(ad, branch);
  ir_inst *slot = ir_scratch(ad, RESULT_BYTES, RESULT_BYTES);
  const bool is_known = returns_its_stream(call, result);
  if (is_known) ir_store(ad, slot, call->operands[0], (ir_space){0});
  ir_after(ad, call);
  ir_inst *real = ir_clone(ad, result);
  ir_at_end(ad, branch->regions[0]);
  ir_store(ad, slot, real, (ir_space){0});
  ir_before(ad, result);
  if (!is_known && ir_note(&l->matters, result))
    ir_runtime(ad, "adjit_rt_step_result", NULL,
               IR_OPERANDS(number_of(l, call), slot, ir_i64(ad, ir_store_size(ad, result->type))));
  result->op = IR_LOAD;
  result->operands[0] = slot;
  result->immediate = 0;
  result->alignment = 1;
}

static ir_inst *open_first_run(ad_context *ad) {
  return ir_if(ad, ir_not(ad, ir_is_set(ad, ir_runtime(ad, "adjit_rt_step_repeats", ad->i32, 0, NULL))));
}

static void make_once(logger *l, ir_inst *call, outputs all) {
  ad_context *ad = l->c->ad;
  ir_list results = {0};
  AD_EACH_RESULT(result, call) VEC_PUSH(ad->pool, results, result);
  for (output *o = all.at; o < all.at + all.count; o++)
    o->watch = ir_runtime(ad, "adjit_rt_step_watch", ad->pointer, IR_OPERANDS(o->start, o->bytes, o->flags));
  ir_inst *branch = open_first_run(ad);
  ir_remove(call);
  ir_insert(ad, call);
  ir_after(ad, branch);
  VEC_EACH (o, all)
    ir_runtime(ad, "adjit_rt_step_changes", NULL, IR_OPERANDS(number_of(l, call), o.start, o.bytes, o.watch));
  VEC_EACH (result, results) pass_result(l, call, branch, result);
}

static void rewrite(logger *l, ir_inst *call) {
  ad_context *ad = l->c->ad;
  ad->origin = call->origin;
  ir_before(ad, call);
  const outputs all = list_outputs(l->c, call);
  if (ir_note(&l->c->in_step, call) && ad_is_made_once(call)) {
    const ir_inst *write = ad_internal_write_ended_by(call);
    make_once(l, call, all);
    if (write)
      ir_runtime(ad, "adjit_rt_step_result", NULL,
                 IR_OPERANDS(number_of(l, call), write->operands[0], write->operands[1]));
    return;
  }
  VEC_EACH (o, all) ir_runtime(ad, "adjit_rt_save", NULL, IR_OPERANDS(o.start, o.bytes, o.flags));
  if (ad_is_string_call(call)) ad_report_strings(l->c, call);
}

// The first run has followed each number that went out as text.
static void skip_tracking(ad_context *ad, ir_inst *call) {
  ir_inst *taint = ir_variable(ad, ad->i32);
  ir_before(ad, call);
  ir_set(ad, taint, ir_zero(ad, ad->i32));
  open_first_run(ad);
  ir_inst *real = ir_clone(ad, call);
  if (!call->type) {
    ir_remove(call);
    return;
  }
  ir_set(ad, taint, real);
  ad_become_get(call, taint);
}

// Whether a repetition needs the call's operand. A pointer says where its outputs are, unless it is a handle.
static bool needs_operand(ad_checkpoints *c, ir_inst *inst, unsigned i) {
  if (!ir_note(&c->in_step, inst) || !ad_is_external_call(inst) || !ad_is_made_once(inst)) return true;
  const ad_external *row = ad_row_of(inst);
  return row && (ad_knows_outputs(c->ad, inst) || ad_may_write(row, i) || row->to.count == (int)i + 1 ||
                 row->to.unit == (int)i + 1);
}

void ad_make_calls_once(ad_checkpoints *c) {
  logger l = {c, {.pool = c->ad->pool}, {0}};
  ir_list calls = {0}, tracking = {0};
  VEC_EACH (function, c->ad->functions)
    IR_WALK (inst, &function->body) {
      if (!function->is_active) break;
      if (ad_follows_a_snapshot(c, inst) && ad_is_external_call(inst)) VEC_PUSH(c->ad->pool, calls, inst);
      if (ir_note(&c->in_step, inst) && inst->op == IR_RUNTIME && ad_calls_prefixed(inst, "adjit_rt_taint_"))
        VEC_PUSH(c->ad->pool, tracking, inst);
      for (unsigned i = 0; i < inst->count; i++)
        if (inst->operands[i]->op == IR_RESULT && needs_operand(c, inst, i))
          ir_set_note(&l.matters, inst->operands[i], inst);
    }
  while (calls.count) rewrite(&l, calls.at[--calls.count]); // a statement's end must still find its beginning
  VEC_EACH (call, tracking) skip_tracking(c->ad, call);
}
