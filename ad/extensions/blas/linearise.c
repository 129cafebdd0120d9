// The rule for a call of BLAS or LAPACK: the runtime records linear steps around it, and one linear call
// takes them.
#include "ad/linearise/linearise.h"
#include "ad/extensions/blas/blas.h"

#include <string.h>

// The call's operands, by what base/abi/blas.h calls them.
typedef struct {
  ir_inst *companions[RT_BLAS_OPERANDS]; // null for none
  ir_inst *varied, *lasting;
  int wanted;
} operands;

static LLVMValueRef constant_text(ad_context *ad, const char *text) {
  return value_add_constant(ad->module, LLVMConstStringInContext2(ad->llvm, text, strlen(text), false), "");
}

// LAPACKE's derivatives are made of the Fortran BLAS that lies beneath it.
static LLVMValueRef kernel_of(ad_context *ad, const ad_blas *b, const char *kernel) {
  const char *name = pool_format(ad->pool, b->cblas ? "cblas_%c%s" : "%c%s_", b->precision, kernel);
  LLVMValueRef variable = LLVMGetNamedGlobal(ad->module, name);
  if (variable)
    AD_REFUSE(ad, ad->origin, "its derivative needs the routine '%s', which is a variable here; rename that",
              name);
  return ad_declare(ad, name, NULL, 0, NULL);
}

// An rt_blas_site.
static ir_inst *site_of(ad_context *ad, const ir_inst *call, int wanted) {
#define X(name) #name,
  static const char *const kernels[] = {RT_BLAS_KERNELS(X)};
#undef X
  const ad_blas *b = (const ad_blas *)call->external;
  const int numbers[] = {
      b->routine, b->real == ad->f32, (int)ad->spec->width, ad_is_reverse(ad), b->cblas, b->by_reference,
      wanted,     !ad_has_replay(ad)};
  const char *message =
      ad_message(ad, call->origin,
                 "'%s' stores active values in constant memory, which may be read back; give that "
                 "memory a shadow",
                 value_name(ad_callee_of(call)));
  VEC(LLVMValueRef) fields = {0};
  for (size_t i = 0; i < RT_KERNELS; i++) VEC_PUSH(ad->pool, fields, kernel_of(ad, b, kernels[i]));
  VEC_PUSH(ad->pool, fields, constant_text(ad, b->letters));
  VEC_PUSH(ad->pool, fields, constant_text(ad, message));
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
  return ir_is_pointer(pointer->type) && ad_companions(ad, pointer)->shadow &&
         ad_has_tangent(&ad_cell_of(ad, pointer, b->real)->slot);
}

static void add_argument(ad_context *ad, const ad_blas *b, operands *o, int operand, ir_inst *argument) {
  if (argument->type == b->real && ad_companions(ad, argument)->tangents[0])
    add_scalar(ad, o, operand, b->real, ad_companions(ad, argument)->tangents[0]);
  if (operand < RT_BLAS_ALPHA && !ir_is(argument, 0))
    set_bit(ad, &o->lasting, operand,
            ad_has_replay(ad) ? IR_EMIT(ad, IR_SURVIVES, ad->i32, argument) : ir_bool(ad, true));
  if (!holds_tangents(ad, b, argument)) return;
  o->companions[operand] = ad_shadow_value(ad, *ad_companions(ad, argument), argument->type);
  o->wanted |= 1 << operand;
  set_bit(ad, &o->varied, operand, ad_companions(ad, argument)->live);
}

static bool has_varied_output(ad_context *ad, const ad_blas *b, const ir_inst *call) {
  for (unsigned i = 0; i < b->count; i++)
    if (ad_role_of(&b->row, i) == 'f' && holds_tangents(ad, b, call->operands[i])) return true;
  return strchr(b->letters, '=') && ad_has_tangent(ad_slot_of(ad, call->next));
}

static ir_inst *record_before(ad_context *ad, const ir_inst *call, ir_inst *words, operands *o) {
  const ad_blas *b = (const ad_blas *)call->external;
  for (unsigned i = 0; i < b->count; i++) {
    store_word(ad, words, i, call->operands[i]);
    if (ad_blas_operand(b->letters[i]) >= 0)
      add_argument(ad, b, o, ad_blas_operand(b->letters[i]), call->operands[i]);
  }
  if (strchr(b->letters, '=')) add_scalar(ad, o, RT_BLAS_RESULT, b->real, NULL);
  return ir_runtime(ad, "adjit_rt_blas_before", ad->pointer,
                    IR_OPERANDS(site_of(ad, call, o->wanted), words, o->varied, o->lasting));
}

void ad_linearise_blas(ad_context *ad, ir_inst *call) {
  const ad_blas *b = (const ad_blas *)call->external;
  if (!has_varied_output(ad, b, call)) return;
  if (ad->has_later_order)
    AD_REFUSE(ad, call->origin,
              "'%s' has only first derivatives; for higher ones, add the routine's IR to the program",
              value_name(ad_callee_of(call)));
  const ir_cursor after = ad->cursor;
  operands o = {.varied = ir_zero(ad, ad->i32), .lasting = ir_zero(ad, ad->i32)};
  ir_before(ad, call);
  ir_inst *words =
      IR_EMIT(ad, IR_STACK, ad->pointer, ir_i64(ad, (int64_t)(strlen(b->letters) * sizeof(rt_blas_word))));
  words->alignment = sizeof(rt_blas_word);
  words->flags = IR_REUSABLE_SLOT;
  ir_inst *replayed[1 + RT_BLAS_OPERANDS] = {record_before(ad, call, words, &o)};
  ad->cursor = after;
  if (b->letters[b->count]) store_word(ad, words, b->count, call->next);
  ir_runtime(ad, "adjit_rt_blas_after", NULL, IR_OPERANDS(replayed[0], words));
  for (int i = 0; i < RT_BLAS_OPERANDS; i++)
    replayed[1 + i] = o.companions[i] ? o.companions[i] : ir_zero(ad, ad->pointer);
  ir_emit(ad, IR_T_CALL, NULL, COUNT_OF(replayed), replayed)->text = "adjit_rt_blas_replay";
  if (o.companions[RT_BLAS_RESULT])
    ad_companions(ad, call->next)->tangents[0] = ir_t_get(ad, o.companions[RT_BLAS_RESULT]);
}
