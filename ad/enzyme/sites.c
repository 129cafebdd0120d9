// Replaces each call of a marker by one of an adapter, which takes the same operands.
#include "ad/enzyme/site.h"

#include "ad/memory/memory.h"
#include "base/llvm/attributes.h"

// What has been read needn't be passed. Then a function's address isn't taken for the marker's sake.
static LLVMValueRef passed_operand(marking *m, LLVMValueRef site, unsigned i) {
  LLVMValueRef operand = LLVMGetOperand(site, i);
  const bool is_read = i == mark_function_operand(site) && mark_named_function(site) &&
                       mark_kind_of(LLVMGetCalledValue(site)) > MARK_STOP;
  const bool is_metadata = LLVMGetTypeKind(LLVMTypeOf(operand)) == LLVMMetadataTypeKind;
  if (is_metadata) return LLVMConstNull(m->p.i32);
  return is_read || mark_word_of(m, operand, NULL) != WORD_NONE ? LLVMConstNull(LLVMTypeOf(operand))
                                                                : operand;
}

static void copy_byval(LLVMValueRef site, LLVMValueRef to) {
  static const char *const passing[] = {"byval", "align"};
  for (unsigned index = 1; index <= LLVMGetNumArgOperands(site); index++)
    for (size_t i = 0; i < COUNT_OF(passing) && attribute_find(site, index, "byval"); i++)
      if (attribute_find(site, index, passing[i]))
        attribute_attach(to, index, attribute_find(site, index, passing[i]));
}

static const char *message_about(marking *m, LLVMValueRef site, const char *fault) {
  const char *place = value_place(m->p.pool, site);
  return pool_format(m->p.pool, "cannot resolve %s in '%s'%s: %s", value_name(LLVMGetCalledValue(site)),
                     value_name(prep_function_of(site)), place ? pool_format(m->p.pool, " at %s", place) : "",
                     fault);
}

static void refuse(marking *m, LLVMValueRef site, const char *fault) {
  prep_call(&m->p, mark_add_refusal(m, message_about(m, site, fault)), NULL, 0);
  LLVMBuildUnreachable(m->p.builder);
}

typedef struct {
  marking *m;
  map replays[2]; // by whether they are forward: the functions that are replayed, and the markers themselves
  map recorded;   // the functions that have a record, or the rewriter if one is unnamed
  map forward_records; // the calls whose tapes go straight to a forward replay
} rewriter;

static void note_split(rewriter *w, LLVMValueRef site) {
  const mark_kind kind = mark_kind_of(LLVMGetCalledValue(site));
  const unsigned count = LLVMGetNumArgOperands(site);
  LLVMValueRef function = mark_named_function(site);
  if (kind == MARK_AUGMENT) map_put(w->m->p.pool, &w->recorded, function ? (void *)function : w, site);
  if ((kind != MARK_REVERSE && kind != MARK_FWDSPLIT) || !count) return;
  LLVMValueRef tape = LLVMGetOperand(site, count - 1);
  map_put(w->m->p.pool, &w->replays[kind == MARK_FWDSPLIT], function ? (void *)function : w, site);
  if (LLVMIsAExtractValueInst(tape)) tape = LLVMGetOperand(tape, 0);
  if (kind == MARK_FWDSPLIT) map_put(w->m->p.pool, &w->forward_records, tape, site);
}

// One marker records for both directions, whose tapes differ. A wrong guess fails in the replay.
static bool records_forward(const rewriter *w, const mark_reading *r) {
  if (r->records_forward || map_get(&w->forward_records, r->call)) return true;
  return !map_get(&w->replays[false], r->function) &&
         (map_get(&w->replays[true], r->function) || map_get(&w->replays[true], w));
}

// Where Enzyme needs nothing from a record, its users make none.
static bool replays_nothing(const rewriter *w, const mark_reading *r) {
  return r->tape && LLVMIsNull(LLVMGetOperand(r->call, r->tape - 1)) && !map_get(&w->recorded, r->function) &&
         !map_get(&w->recorded, w);
}

static ad_mode mode_of(const rewriter *w, const mark_reading *r) {
  if (r->kind == MARK_AUTODIFF || r->kind == MARK_FWDDIFF || replays_nothing(w, r))
    return mark_is_forward(r->kind) ? AD_FORWARD : AD_REVERSE;
  const bool forward = r->kind == MARK_AUGMENT ? records_forward(w, r) : r->kind == MARK_FWDSPLIT;
  return forward ? AD_FORWARD_SPLIT : AD_REVERSE_SPLIT;
}

// A pointer that is known only at run time is compared with each function that fits the call.
static void dispatch(const rewriter *w, LLVMValueRef site, LLVMValueRef pointer) {
  marking *m = w->m;
  value_list candidates = {0};
  for (LLVMValueRef f = LLVMGetFirstFunction(m->p.module); f; f = LLVMGetNextFunction(f))
    if (ad_has_address_taken(f) && mark_kind_of(f) == MARK_NONE) VEC_PUSH(m->p.pool, candidates, f);
  VEC_EACH (candidate, candidates) {
    const mark_reading r = mark_parse(m, site, candidate);
    if (r.fault) continue;
    LLVMBasicBlockRef other =
        ad_begin_if(&m->ad, LLVMBuildICmp(m->p.builder, LLVMIntEQ, pointer, candidate, ""));
    mark_build_adapter(m, &r, mode_of(w, &r), true);
    ad_end_if(&m->ad, other);
  }
  mark_fail(m,
            message_about(m, site,
                          "its first argument is no function of the program that fits the other arguments; "
                          "name the function, and add its IR"));
}

static void adapt(const rewriter *w, LLVMValueRef site, LLVMValueRef function, bool optional) {
  marking *m = w->m;
  const mark_reading r = mark_parse(m, site, function);
  const char *fault = r.fault ? pool_format(m->p.pool, "for '%s', %s", value_name(function), r.fault) : NULL;
  if (!fault)
    mark_build_adapter(m, &r, mode_of(w, &r), optional);
  else if (optional)
    mark_fail(m, message_about(m, site, fault));
  else
    refuse(m, site, fault);
}

static void differentiate(const rewriter *, LLVMValueRef site, LLVMValueRef adapter, size_t variants);

// Gives each annotation that an operand may be a branch of its own. False if there is no such operand.
static bool branch_on_annotation(const rewriter *w, LLVMValueRef site, LLVMValueRef adapter,
                                 size_t variants) {
  enum { MOST_VARIANTS = 32 };
  marking *m = w->m;
  for (unsigned i = 0; i < LLVMGetNumArgOperands(site); i++) {
    LLVMValueRef operand = LLVMGetOperand(site, i);
    const value_list choices = mark_choices_of(m, operand);
    if (!choices.count || variants * choices.count > MOST_VARIANTS) continue;
    VEC_EACH (choice, choices) {
      LLVMSetOperand(site, i, mark_convert(m, choice, LLVMTypeOf(operand)));
      LLVMBasicBlockRef other =
          ad_begin_if(&m->ad, LLVMBuildICmp(m->p.builder, LLVMIntEQ, LLVMGetParam(adapter, i),
                                            LLVMGetOperand(site, i), ""));
      differentiate(w, site, adapter, variants * choices.count);
      ad_end_if(&m->ad, other);
    }
    LLVMSetOperand(site, i, operand);
    LLVMBuildUnreachable(m->p.builder);
    return true;
  }
  return false;
}

static void differentiate(const rewriter *w, LLVMValueRef site, LLVMValueRef adapter, size_t variants) {
  marking *m = w->m;
  const unsigned at = mark_function_operand(site);
  LLVMValueRef function = mark_named_function(site);
  if (branch_on_annotation(w, site, adapter, variants)) return;
  if (function) {
    adapt(w, site, function, variants > 1);
  } else if (at < LLVMCountParams(adapter) && mark_can_convert(m, ad_type_at(adapter, at), m->p.pointer)) {
    dispatch(w, site, mark_convert(m, LLVMGetParam(adapter, at), m->p.pointer));
  } else {
    refuse(m, site, "its first argument must be a function");
  }
}

static void pass_through(marking *m, LLVMValueRef site, LLVMValueRef adapter, mark_kind kind) {
  const bool stops = kind == MARK_STOP;
  LLVMTypeRef type = LLVMTypeOf(site);
  LLVMValueRef first = LLVMGetFirstParam(adapter);
  if (!first || mark_is_void(type) || !mark_can_convert(m, LLVMTypeOf(first), type) ||
      (stops && !ir_is_float(type))) {
    refuse(m, site, stops ? "it must take and return a number" : "it must return its first argument's type");
    return;
  }
  first = mark_convert(m, first, type);
  if (kind == MARK_ITERATIONS && LLVMCountParams(adapter) > 1) {
    if (ir_is_pointer(type) || !mark_can_convert(m, ad_type_at(adapter, 1), type)) {
      refuse(m, site, "it must take two numbers of its result's type");
      return;
    }
    first = mark_grown_count(m, first, mark_convert(m, LLVMGetParam(adapter, 1), type));
  }
  value_build_return(m->p.builder,
                     stops ? ad_call_pure(&m->ad, "adjit_stop_gradient", type, 1, &first) : first);
}

static void build_body(const rewriter *w, LLVMValueRef site, LLVMValueRef adapter) {
  marking *m = w->m;
  const mark_kind kind = mark_kind_of(LLVMGetCalledValue(site));
  LLVMTypeRef type = LLVMTypeOf(site);
  if (kind >= MARK_AUTODIFF)
    differentiate(w, site, adapter, 1);
  else if (kind >= MARK_IDENTITY && kind <= MARK_STOP)
    pass_through(m, site, adapter, kind);
  else if (kind == MARK_HINT)
    value_build_return(m->p.builder, ad_filled(&m->ad, type, 0));
  else if (kind == MARK_TAPE_SIZE && ir_is_integer(type)) // the caller keeps only a pointer to the tape
    value_build_return(m->p.builder, LLVMConstInt(type, (uint64_t)ir_size(&m->ad, m->p.pointer), false));
  else
    refuse(m, site,
           kind == MARK_TAPE_SIZE ? "it must return an integer"
                                  : "adjit doesn't have this marker; docs/enzyme.md lists those that it has");
}

static void rewrite(const rewriter *w, LLVMValueRef site) {
  marking *m = w->m;
  value_list operands = {0};
  for (unsigned i = 0; i < LLVMGetNumArgOperands(site); i++)
    VEC_PUSH(m->p.pool, operands, passed_operand(m, site, i));
  LLVMValueRef adapter =
      prep_start_function(&m->p, "adjit.marker", ad_type_of_call(&m->ad, LLVMTypeOf(site), operands));
  copy_byval(site, adapter);
  build_body(w, site, adapter);
  prep_before(&m->p, site);
  LLVMValueRef call = prep_call_for(&m->p, site, adapter, operands.at);
  copy_byval(site, call);
  prep_replace(site, call);
}

// A wrapper may still be given them, and nothing need define them.
static void define_annotations(marking *m) {
  for (LLVMValueRef g = LLVMGetFirstGlobal(m->p.module); g; g = LLVMGetNextGlobal(g)) {
    const mark_word word = mark_word_of(m, g, NULL);
    if (word == WORD_NONE || word == WORD_UNKNOWN || !LLVMIsDeclaration(g)) continue;
    LLVMSetInitializer(g, LLVMConstNull(LLVMGlobalGetValueType(g)));
    LLVMSetLinkage(g, LLVMInternalLinkage);
  }
}

ad_rules ad_read_markers(pool *p, LLVMModuleRef program) {
  marking m = mark_start(p, program);
  rewriter w = {.m = &m};
  const ad_rules rules = mark_read_registrations(&m);
  mark_expose(&m);
  value_list sites = mark_sites(&m);
  VEC_EACH (site, sites) note_split(&w, site);
  VEC_EACH (site, sites)
    if (mark_named_function(site)) rewrite(&w, site);
  PREP_EACH (site, mark_sites(&m)) rewrite(&w, site); // by now, fewer functions have their address taken
  define_annotations(&m);
  return rules;
}
