// Matches the operands of a marker's call with the parameters of a function. Both are those of the IR, where
// a small struct is several values.
#include "ad/enzyme/site.h"
#include "base/llvm/attributes.h"

typedef struct {
  const unsigned *next, *end;
} queue;

// Other ways to read a call, which are tried in turn until one fits.
enum {
  SPELLS_OUT_RESULT = 1, // a result in memory is given as any other pointer
  TAKES_MEMBER = 2,      // C++ follows a member function's address with the offset of `this`
  RECORDS_TANGENTS = 4,  // a record is given the arguments of its forward replay
  READINGS = 8
};

typedef struct {
  marking *m;
  unsigned reading;
  mark_reading r;
  queue primals, later; // the operands that aren't options, before and after `enzyme_interleave`
  mark_word carried;    // an interleaved call's annotation holds until the next
} parser;

static LLVMValueRef operand(const parser *s, unsigned number) {
  return LLVMGetOperand(s->r.call, number - 1);
}

static void object(parser *s, const char *fault) {
  if (!s->r.fault) s->r.fault = fault;
}

unsigned mark_function_operand(LLVMValueRef call) { return mark_sret_type(call) != NULL; }

LLVMValueRef mark_named_function(LLVMValueRef call) {
  const unsigned at = mark_function_operand(call);
  return at < LLVMGetNumArgOperands(call) ? LLVMIsAFunction(mark_bare(LLVMGetOperand(call, at))) : NULL;
}

static void read_width(parser *s) {
  const unsigned given = s->r.options[WORD_WIDTH];
  LLVMValueRef number = given ? LLVMIsAConstantInt(operand(s, given)) : NULL;
  const uint64_t width = number ? LLVMConstIntGetZExtValue(number) : !given;
  if (width < 1 || width > AD_MAX_WIDTH)
    object(s, pool_format(s->m->p.pool, "enzyme_width needs a constant from 1 to %d", AD_MAX_WIDTH));
  s->r.width = s->r.fault ? 1 : (unsigned)width;
}

static bool takes_member(marking *m, LLVMValueRef call) {
  const unsigned at = mark_function_operand(call);
  return at + 1 < LLVMGetNumArgOperands(call) && LLVMTypeOf(LLVMGetOperand(call, at)) == m->p.i64 &&
         LLVMGetOperand(call, at + 1) == LLVMConstNull(m->p.i64);
}

static void read_options(parser *s) {
  const unsigned count = LLVMGetNumArgOperands(s->r.call);
  unsigned *rest = POOL_ARRAY(s->m->p.pool, unsigned, count + 1), *end = rest, *divide = NULL;
  for (unsigned i = mark_function_operand(s->r.call) + (s->reading & TAKES_MEMBER ? 3 : 2); i <= count; i++) {
    const char *name = NULL;
    const mark_word word = mark_word_of(s->m, operand(s, i), &name);
    const bool has_value = word == WORD_WIDTH || word == WORD_TAPE || word == WORD_ALLOCATED;
    if (word == WORD_UNKNOWN)
      object(s, pool_format(s->m->p.pool, "adjit doesn't have %s; docs/enzyme.md lists what it has", name));
    if (has_value && i == count) object(s, pool_format(s->m->p.pool, "%s needs a value", name));
    if (word == WORD_INTERLEAVE) divide = end;
    if (word < WORD_WIDTH) *end++ = i;
    i += has_value && i < count;
    s->r.options[word] = i;
  }
  s->primals = (queue){rest, divide ? divide : end};
  s->later = (queue){s->primals.end, end};
  read_width(s);
}

static unsigned take(parser *s, queue *from, LLVMTypeRef type, const char *what) {
  if (from->next == from->end || mark_word_of(s->m, operand(s, *from->next), NULL) != WORD_NONE) {
    object(s, pool_format(s->m->p.pool, "%s is missing", what));
    return 0;
  }
  LLVMTypeRef given = LLVMTypeOf(operand(s, *from->next));
  if (mark_choices_of(s->m, operand(s, *from->next)).count) object(s, "an annotation is chosen at run time");
  if (!mark_can_convert(s->m, given, type))
    object(s, pool_format(s->m->p.pool, "%s should be %s, but is %s", what,
                          value_type_text(s->m->p.pool, type), value_type_text(s->m->p.pool, given)));
  return *from->next++;
}

static queue *shadow_queue(parser *s) { return s->r.options[WORD_INTERLEAVE] ? &s->later : &s->primals; }

static void take_shadows(parser *s, mark_argument *a, const char *what) {
  const unsigned count = a->stride ? 1 : s->r.width;
  a->shadows = POOL_ARRAY(s->m->p.pool, unsigned, count);
  for (unsigned i = 0; i < count; i++) a->shadows[i] = take(s, shadow_queue(s), a->type, what);
}

static mark_word take_activity(parser *s, LLVMTypeRef type) {
  const mark_word given =
      s->primals.next < s->primals.end ? mark_word_of(s->m, operand(s, *s->primals.next), NULL) : WORD_NONE;
  if (given != WORD_NONE) s->primals.next++;
  if (given != WORD_NONE || !s->r.options[WORD_INTERLEAVE]) s->carried = given;
  if (s->carried != WORD_NONE) return s->carried;
  if (ir_is_pointer(type)) return WORD_DUP;
  if (!mark_holds_floats(type)) return WORD_CONST;
  return mark_is_forward(s->r.kind) || s->r.records_forward ? WORD_DUP : WORD_OUT;
}

// Only a value's tangent can be passed in an integer; any other shadow that is one must be an address.
static bool is_address(const parser *s, const mark_argument *a) {
  if (a->type != s->m->p.i64 || a->word < WORD_DUP || !a->primal) return false;
  return s->r.kind != MARK_FWDDIFF || ir_is_pointer(LLVMTypeOf(mark_bare(operand(s, a->primal))));
}

static mark_argument read_argument(parser *s, unsigned index) {
  pool *p = s->m->p.pool;
  const char *what = pool_format(p, "parameter %u", index + 1 - (s->r.returned != NULL));
  mark_argument a = {.type = LLVMTypeOf(LLVMGetParam(s->r.function, index))};
  a.word = take_activity(s, a.type);
  a.copied = attribute_byval_type(s->r.function, index);
  if (a.word == WORD_OUT &&
      ((ir_is_pointer(a.type) && !(a.copied && s->r.kind == MARK_AUTODIFF)) || mark_is_forward(s->r.kind)))
    object(s, pool_format(p, "%s can't be enzyme_out, which is for values in reverse mode", what));
  if (a.word >= WORD_DUPV && !ir_is_pointer(a.type))
    object(s, pool_format(p, "%s can't be enzyme_dupv, which is for pointers", what));
  if (a.word >= WORD_DUPV)
    a.stride = take(s, &s->primals, s->m->p.i64, pool_format(p, "the stride of %s", what));
  a.primal = take(s, &s->primals, a.type, what);
  if (is_address(s, &a)) a.type = s->m->p.pointer;
  if (a.word >= WORD_DUP) take_shadows(s, &a, pool_format(p, "the shadow of %s", what));
  return a;
}

// In reverse mode the caller points to the seed of a result that is returned in memory.
static mark_argument read_returned(parser *s) {
  mark_argument a = {.type = s->m->p.pointer};
  if (s->r.result_active && !mark_is_forward(s->r.kind)) take_shadows(s, &a, "the result's seed");
  return a;
}

static bool can_be_active(parser *s, LLVMTypeRef result) {
  return s->r.returned || mark_holds_floats(result) ||
         (s->r.kind != MARK_AUTODIFF && ad_has_scalar(result, ir_is_pointer));
}

static void read_seeds(parser *s, queue *rest, LLVMTypeRef result) {
  s->r.seeds = *rest->next;
  s->r.seed_count = (unsigned)(rest->end - rest->next);
  const ad_scalars wanted = ad_scalars_of(&s->m->ad, result);
  size_t count = 0;
  for (; rest->next < rest->end && *rest->next == s->r.seeds + s->r.seed_count - (rest->end - rest->next);
       rest->next++)
    PREP_EACH (scalar, ad_scalars_of(&s->m->ad, LLVMTypeOf(operand(s, *rest->next))))
      if (!mark_can_convert(s->m, scalar.type, wanted.at[count++ % wanted.count].type)) return;
  if (count != wanted.count * s->r.width) object(s, "there must be one seed for each lane of the result");
}

// A replay ends with its seeds, if it has any, and then its tape.
static void read_rest(parser *s, LLVMTypeRef result) {
  queue *rest = shadow_queue(s);
  const bool replays = s->r.kind == MARK_REVERSE || s->r.kind == MARK_FWDSPLIT;
  if (replays && !s->r.options[WORD_TAPE]) {
    queue last = {rest->end - (rest->next < rest->end), rest->end};
    rest->end = last.next;
    s->r.tape = take(s, &last, s->m->p.pointer, "the tape");
  }
  if (s->r.kind == MARK_REVERSE && rest->next < rest->end && mark_holds_floats(result))
    read_seeds(s, rest, result);
  if (s->primals.next < s->primals.end || s->later.next < s->later.end)
    object(s, "it has too many arguments");
}

static mark_reading parse(marking *m, LLVMValueRef call, LLVMValueRef function, unsigned reading) {
  const unsigned count = LLVMCountParams(function);
  const mark_kind kind = mark_kind_of(LLVMGetCalledValue(call));
  LLVMTypeRef returned = reading & SPELLS_OUT_RESULT ? NULL : mark_sret_type(function);
  parser s = {.m = m,
              .reading = reading,
              .r = {.kind = kind,
                    .records_forward = kind == MARK_AUGMENT && reading & RECORDS_TANGENTS,
                    .call = call,
                    .function = function,
                    .arguments = POOL_ARRAY(m->p.pool, mark_argument, count),
                    .returned = returned}};
  LLVMTypeRef result = ad_type_at(function, count);
  read_options(&s);
  s.r.result_active = !s.r.options[WORD_CONST_RETURN] && can_be_active(&s, result);
  for (unsigned i = 0; i < count; i++)
    s.r.arguments[i] = !i && returned ? read_returned(&s) : read_argument(&s, i);
  read_rest(&s, result);
  const unsigned place = s.r.options[WORD_TAPE];
  if (place && !ir_is_pointer(LLVMTypeOf(operand(&s, place)))) object(&s, "enzyme_tape needs a pointer");
  if (s.r.kind == MARK_FWDSPLIT && s.r.result_active && (returned || !mark_holds_floats(result)))
    object(&s,
           "a split derivative can't return a pointer or a large struct; pass the result's place instead");
  if (LLVMIsFunctionVarArg(LLVMGlobalGetValueType(function)))
    s.r.fault = "the function is variadic; call it from one with fixed parameters";
  return s.r;
}

mark_reading mark_parse(marking *m, LLVMValueRef call, LLVMValueRef function) {
  const unsigned likely = takes_member(m, call) ? TAKES_MEMBER : 0;
  const mark_reading usual = parse(m, call, function, likely);
  for (unsigned change = 1; usual.fault && change < READINGS; change++) {
    if (change & TAKES_MEMBER & ~likely) continue;
    const mark_reading other = parse(m, call, function, likely ^ change);
    if (!other.fault) return other;
  }
  return usual;
}
