// Calls of BLAS and LAPACK. Each stays as it is. The rules of jit/runtime/blas/ record linear steps around
// it, and one linear call takes them.
#include "ad/extensions/blas/blas.h"

#include "ad/linearise/linearise.h"
#include "base/abi/blas.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

// What one call's name and operands say.
typedef struct {
  ad_external row; // comes first, as it is all that the core hands back
  int routine;
  char precision; // 's' or 'd'
  bool cblas, by_reference, on_views;
  LLVMTypeRef real;
  const char *parameters; // an rt_blas_parameter for each operand that counts, and then for the result
  unsigned count;         // of those operands
  ir_inst *read[RT_BLAS_OPERANDS], *written[RT_BLAS_OPERANDS], *integer; // stand for elements in the analysis
} ad_blas;

#define P(parameter) RT_ARG_##parameter,
#define X(name, parameters) {#name, (const char[]){parameters 0}},
static const struct {
  const char *name, *parameters;
} routines[] = {RT_BLAS_ROUTINES(X, P) RT_VIEW_ROUTINES(X, P)};
#undef X
enum { FIRST_ON_VIEWS = RT_BLAS_product };

static const struct {
  const char *prefix, *suffix;
} interfaces[] = {{"", "_"}, {"cblas_", ""}, {"LAPACKE_", ""}, {"LAPACKE_", "_work"}};
enum { FORTRAN, CBLAS };

// What a routine does with each parameter. One without a row is an integer that it reads.
static const struct {
  bool is_real, is_array, is_written;
  int operand; // if it is real
} roles[INT8_MAX] = {
    [RT_ARG_A] = {.is_real = true, .operand = RT_BLAS_A, .is_array = true},
    [RT_ARG_B] = {.is_real = true, .operand = RT_BLAS_B, .is_array = true},
    [RT_ARG_C] = {.is_real = true, .operand = RT_BLAS_C, .is_array = true, .is_written = true},
    [RT_ARG_FACTORS] = {.is_real = true, .operand = RT_BLAS_A, .is_array = true, .is_written = true},
    [RT_ARG_ALPHA] = {.is_real = true, .operand = RT_BLAS_ALPHA},
    [RT_ARG_BETA] = {.is_real = true, .operand = RT_BLAS_BETA},
    [RT_ARG_RESULT] = {.is_real = true, .operand = RT_BLAS_RESULT},
    [RT_ARG_PIVOTS] = {.is_array = true},
    [RT_ARG_NEW_PIVOTS] = {.is_array = true, .is_written = true},
    [RT_ARG_COUNT] = {.is_written = true},
    [RT_ARG_INFO] = {.is_written = true}};

// -1 for a parameter that can have no derivative.
static int operand_of(rt_blas_parameter p) { return roles[p].is_real ? roles[p].operand : -1; }
static bool is_output(rt_blas_parameter p) { return roles[p].is_written && roles[p].is_real; }
static bool returns_number(const ad_blas *b) { return b->parameters[b->count] == RT_ARG_RESULT; }

static void choose_routine(ad_context *ad, ad_blas *b, int routine, char precision) {
  b->routine = routine, b->precision = precision;
  b->real = precision == 's' ? ad->f32 : ad->f64;
  b->parameters = routines[routine].parameters;
  b->parameters += b->by_reference && *b->parameters == RT_ARG_LAYOUT;
  b->count =
      (unsigned)strcspn(b->parameters, (const char[]){RT_ARG_RESULT, b->by_reference ? 0 : RT_ARG_INFO, 0});
}

static bool read_name(ad_context *ad, const char *whole, ad_blas *b) {
  for (size_t face = 0; face < COUNT_OF(interfaces); face++)
    for (int i = 0; i < FIRST_ON_VIEWS; i++) {
      const char *name = whole;
      if (!text_skip(&name, interfaces[face].prefix) || (*name != 's' && *name != 'd')) break;
      const char precision = *name++;
      if (!text_skip(&name, routines[i].name) || strcmp(name, interfaces[face].suffix) != 0) continue;
      *b = (ad_blas){.cblas = face == CBLAS, .by_reference = face == FORTRAN};
      choose_routine(ad, b, i, precision);
      return true;
    }
  return false;
}

static bool read_attribute(ad_context *ad, LLVMValueRef callee, ad_blas *b) {
  const char *name = attribute_text(callee, AD_VIEW_ROUTINE);
  *b = (ad_blas){0};
  for (int i = FIRST_ON_VIEWS; name && !b->on_views && i < (int)COUNT_OF(routines); i++)
    if ((b->on_views = strcmp(name + 1, routines[i].name) == 0)) choose_routine(ad, b, i, *name);
  return b->on_views;
}

static bool fits(const ad_blas *b, rt_blas_parameter parameter, LLVMTypeRef type) {
  if (parameter != RT_ARG_RESULT && (b->by_reference || roles[parameter].is_array))
    return ir_is_pointer(type);
  return operand_of(parameter) < 0 ? ir_is_integer(type) : type == b->real;
}

// Fortran also passes the length of each option.
static bool has_operands(const ad_blas *b, const ir_inst *call) {
  if (call->count - 1 < b->count) return false;
  for (unsigned i = 0; i + 1 < call->count; i++) {
    LLVMTypeRef type = call->operands[i]->type;
    if (i < b->count ? !fits(b, b->parameters[i], type) : !b->by_reference || !ir_is_integer(type))
      return false;
  }
  LLVMTypeRef result = LLVMTypeOf(call->origin);
  if (b->parameters[b->count]) return fits(b, b->parameters[b->count], result);
  return LLVMGetTypeKind(result) == LLVMVoidTypeKind || ir_is_integer(result);
}

static const ad_external *match(ad_context *ad, const ir_inst *call, LLVMValueRef callee) {
  ad_blas found;
  if (!callee || !LLVMIsDeclaration(callee)) return NULL;
  if (!read_attribute(ad, callee, &found) &&
      !(read_name(ad, value_name(callee), &found) && has_operands(&found, call)))
    return NULL;
  ad_blas *b = POOL_NEW(ad->pool, ad_blas);
  *b = found;
  b->row = (ad_external){.kind = AD_RULED, .no_effects = true};
  for (unsigned i = 0; i < b->count; i++)
    if (roles[(rt_blas_parameter)b->parameters[i]].is_written) b->row.writes |= AD_ARG(i + 1);
  for (int i = 0; i < RT_BLAS_OPERANDS; i++)
    b->read[i] = ir_variable(ad, b->real), b->written[i] = ir_variable(ad, b->real);
  b->integer = ir_variable(ad, ad->i32);
  return &b->row;
}

static void constrain_pointer(ad_context *ad, const ad_blas *b, rt_blas_parameter parameter,
                              ir_inst *pointer) {
  ad_graph *g = &ad->memory->graph;
  const int operand = operand_of(parameter);
  const unsigned size = (unsigned)ir_size(ad, operand < 0 ? ad->i32 : b->real);
  if (roles[parameter].is_array) ad_fold(g, ad_ref_of(ad, pointer), size);
  if (roles[parameter].is_written && operand < 0) {
    ad_add_kinds(g, ad_slot_of(ad, b->integer), AD_HOLDS_INTEGER);
    ad_constrain_access(ad, pointer, b->integer, size, true);
  }
  if (operand < 0) {
    ad_set_flags(g, ad_ref_of(ad, pointer), AD_READ);
    return;
  }
  if (parameter != RT_ARG_C || b->routine != RT_BLAS_copy)
    ad_constrain_access(ad, pointer, b->read[operand], size, false);
  if (is_output(parameter)) ad_constrain_access(ad, pointer, b->written[operand], size, true);
}

// Factors depend on their own matrix, and any other output on every input.
static void constrain(ad_context *ad, ir_inst *call) {
  const ad_blas *b = (const ad_blas *)call->external;
  ad_graph *g = &ad->memory->graph;
  ad_slot *output = ad_slot_of(ad, returns_number(b) ? call->next : b->written[RT_BLAS_C]);
  for (unsigned i = 0; i < b->count; i++) {
    ir_inst *argument = call->operands[i];
    const int operand = operand_of(b->parameters[i]);
    if (ir_is(argument, 0)) continue;
    if (ir_is_pointer(argument->type)) constrain_pointer(ad, b, b->parameters[i], argument);
    if (operand < 0) continue;
    ad_slot *input = ad_slot_of(ad, ir_is_pointer(argument->type) ? b->read[operand] : argument);
    ad_depend(g, input, output);
    if (b->parameters[i] == RT_ARG_FACTORS) ad_depend(g, input, ad_slot_of(ad, b->written[operand]));
  }
  for (unsigned i = b->count; i + 1 < call->count; i++)
    if (ir_is_pointer(call->operands[i]->type) && !ir_is(call->operands[i], 0))
      ad_set_flags(g, ad_ref_of(ad, call->operands[i]), AD_READ);
}

static void check(ad_context *ad, ir_inst *call) {
  const ad_blas *b = (const ad_blas *)call->external;
  for (unsigned i = 0; i < b->count; i++)
    if (is_output(b->parameters[i])) ad_check_write(ad, call, call->operands[i]);
}

// The call's operands, by what base/abi/blas.h calls them.
typedef struct {
  ir_inst *companions[RT_BLAS_OPERANDS]; // null for none
  ir_inst *varied, *lasting;
  int wanted;
} operands;

// LAPACKE's derivatives are made of the Fortran BLAS that lies beneath it.
static LLVMValueRef kernel_of(ad_context *ad, const ad_blas *b, const char *kernel) {
  if (b->on_views) return LLVMConstNull(ad->pointer);
  const char *name = pool_format(ad->pool, b->cblas ? "cblas_%c%s" : "%c%s_", b->precision, kernel);
  if (LLVMGetNamedGlobal(ad->module, name))
    AD_REFUSE(ad, ad->origin, "its derivative needs the routine '%s', which is a variable here; rename that",
              name);
  return ad_declare(ad, name, NULL, 0, NULL);
}

static bool is_info_read(ad_context *ad, const ad_blas *b, const ir_inst *call) {
  const char *info = strchr(b->parameters, RT_ARG_INFO);
  if (!info || !b->by_reference) return LLVMGetFirstUse(call->origin) != NULL;
  return ad_cell_of(ad, call->operands[info - b->parameters], ad->i32)->read;
}

// An rt_blas_site.
static ir_inst *site_of(ad_context *ad, const ir_inst *call, int wanted, bool with_kernels) {
#define X(name) #name,
  static const char *const kernels[] = {RT_BLAS_KERNELS(X)};
#undef X
  const ad_blas *b = (const ad_blas *)call->external;
  const int numbers[] = {b->routine,
                         b->real == ad->f32,
                         (int)ad->spec->width,
                         ad_is_reverse(ad),
                         b->cblas,
                         b->by_reference,
                         wanted,
                         !ad_has_replay(ad),
                         b->on_views,
                         is_info_read(ad, b, call)};
  const char *message =
      ad_message(ad, call->origin,
                 "'%s' stores active values in constant memory, which may be read back; give that "
                 "memory a shadow",
                 value_name(ad_callee_of(call)));
  VEC(LLVMValueRef) fields = {0};
  for (size_t i = 0; i < RT_KERNELS; i++)
    VEC_PUSH(ad->pool, fields, with_kernels ? kernel_of(ad, b, kernels[i]) : LLVMConstNull(ad->pointer));
  VEC_PUSH(ad->pool, fields, value_add_text(ad->module, b->parameters, ""));
  VEC_PUSH(ad->pool, fields, value_add_text(ad->module, message, ""));
  const char *singular = ad_message(ad, call->origin, "'%s' " AD_NO_FACTORS, value_name(ad_callee_of(call)));
  VEC_PUSH(ad->pool, fields, value_add_text(ad->module, singular, ""));
  for (size_t i = 0; i < COUNT_OF(numbers); i++)
    VEC_PUSH(ad->pool, fields, LLVMConstInt(ad->i32, numbers[i], false));
  return ir_constant(
      ad, value_add_constant(
              ad->module, LLVMConstStructInContext(ad->llvm, fields.at, (unsigned)fields.count, false), ""));
}

static void store_word(ad_context *ad, ir_inst *words, unsigned i, ir_inst *value) {
  if (ir_is_integer(value->type)) value = ir_resize(ad, value, ad->i64, true);
  if (value->type == ad->f32) value = ir_cast(ad, LLVMFPExt, value, ad->f64);
  ir_store(ad, ir_offset_by(ad, words, (int64_t)(i * sizeof(rt_blas_word))), value, (ir_space){0});
}

static ir_inst *room_for_words(ad_context *ad, const ad_blas *b) {
  return ir_scratch(ad, (int64_t)(strlen(b->parameters) * sizeof(rt_blas_word)), sizeof(rt_blas_word));
}

static void set_bit(ad_context *ad, ir_inst **bits, int operand, ir_inst *value) {
  *bits =
      ir_binary(ad, LLVMOr, *bits, ir_binary_by(ad, LLVMShl, ir_resize(ad, value, ad->i32, false), operand));
}

static void add_scalar(ad_context *ad, operands *o, int operand, LLVMTypeRef type, ir_inst *tangent) {
  o->companions[operand] = ir_t_variable(ad, type);
  ir_t_put(ad, IR_T_STORE, o->companions[operand], tangent);
  set_bit(ad, &o->varied, operand, ir_bool(ad, true));
}

// The shadow of a cell without a tangent is never written, so it mustn't be read.
static bool holds_tangents(ad_context *ad, const ad_blas *b, ir_inst *pointer) {
  return ir_is_pointer(pointer->type) && ad_shadow(ad, pointer) &&
         ad_has_tangent(&ad_cell_of(ad, pointer, b->real)->slot);
}

static void add_argument(ad_context *ad, const ad_blas *b, operands *o, int operand, ir_inst *argument) {
  if (argument->type == b->real && ad_tangent(ad, argument))
    add_scalar(ad, o, operand, b->real, ad_tangent(ad, argument));
  if (operand < RT_BLAS_ALPHA && !ir_is(argument, 0))
    set_bit(ad, &o->lasting, operand,
            ad_has_replay(ad) ? IR_EMIT(ad, IR_SURVIVES, ad->i32, argument) : ir_bool(ad, true));
  if (!holds_tangents(ad, b, argument)) return;
  o->companions[operand] = ad_shadow_or_null(ad, argument);
  o->wanted |= 1 << operand;
  set_bit(ad, &o->varied, operand, ad_companions(ad, argument)->live);
}

static bool has_varied_output(ad_context *ad, const ad_blas *b, const ir_inst *call) {
  for (unsigned i = 0; i < b->count; i++)
    if (is_output(b->parameters[i]) && holds_tangents(ad, b, call->operands[i])) return true;
  return returns_number(b) && ad_has_tangent(ad_slot_of(ad, call->next));
}

static ir_inst *record_before(ad_context *ad, const ir_inst *call, ir_inst *words, operands *o) {
  const ad_blas *b = (const ad_blas *)call->external;
  for (unsigned i = 0; i < b->count; i++) {
    store_word(ad, words, i, call->operands[i]);
    const int operand = operand_of(b->parameters[i]);
    if (operand >= 0) add_argument(ad, b, o, operand, call->operands[i]);
  }
  if (returns_number(b)) add_scalar(ad, o, RT_BLAS_RESULT, b->real, NULL);
  return ir_runtime(ad, "adjit_rt_blas_before", ad->pointer,
                    IR_OPERANDS(site_of(ad, call, o->wanted, true), words, o->varied, o->lasting));
}

static void linearise(ad_context *ad, ir_inst *call) {
  const ad_blas *b = (const ad_blas *)call->external;
  if (!has_varied_output(ad, b, call)) return;
  if (ad->has_later_order) {
    AD_NOTE_REFUSAL(ad, call->origin,
                    "'%s' has only first derivatives; for higher ones, add the routine's IR to the program",
                    value_name(ad_callee_of(call)));
    return;
  }
  const ir_cursor after = ad->cursor;
  operands o = {.varied = ir_zero(ad, ad->i32), .lasting = ir_zero(ad, ad->i32)};
  ir_before(ad, call);
  ir_inst *words = room_for_words(ad, b);
  ir_inst *replayed[1 + RT_BLAS_OPERANDS] = {record_before(ad, call, words, &o)};
  ad->cursor = after;
  if (b->parameters[b->count]) store_word(ad, words, b->count, call->next);
  ir_runtime(ad, "adjit_rt_blas_after", NULL, IR_OPERANDS(replayed[0], words));
  for (int i = 0; i < RT_BLAS_OPERANDS; i++)
    replayed[1 + i] = o.companions[i] ? o.companions[i] : ir_zero(ad, ad->pointer);
  ir_emit(ad, IR_T_CALL, NULL, COUNT_OF(replayed), replayed)->text = "adjit_rt_blas_replay";
  if (o.companions[RT_BLAS_RESULT])
    ad_companions(ad, call->next)->tangents[0] = ir_t_get(ad, o.companions[RT_BLAS_RESULT]);
}

static void save_outputs(ad_context *ad, ir_inst *call) {
  const ad_blas *b = (const ad_blas *)call->external;
  ir_inst *words = room_for_words(ad, b);
  for (unsigned i = 0; i < b->count; i++) store_word(ad, words, i, call->operands[i]);
  ir_runtime(ad, "adjit_rt_blas_save", NULL, IR_OPERANDS(site_of(ad, call, 0, false), words));
}

AD_EXTENSION(blas) = {.match = match,
                      .constrain = constrain,
                      .check = check,
                      .linearise = linearise,
                      .save_outputs = save_outputs};
