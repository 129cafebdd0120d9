// Recognises the routines, and tells the memory analysis what they read and write.
#include "ad/extensions/blas/blas.h"

#include "ad/memory/memory.h"
#include "base/text.h"

#include <string.h>

#define X(name, letters) {#name, letters},
static const struct {
  const char *name, *letters;
} routines[] = {RT_BLAS_ROUTINES(X)};
#undef X

static const struct {
  const char *prefix, *suffix;
} interfaces[] = {{"", "_"}, {"cblas_", ""}, {"LAPACKE_", ""}, {"LAPACKE_", "_work"}};
enum { FORTRAN, CBLAS };

int ad_blas_operand(char letter) {
  static const char operands[] = "ABCab=";
  const char *found = strchr(operands, letter == 'F' ? 'A' : letter);
  return found ? (int)(found - operands) : -1;
}

static bool read_name(ad_context *ad, const char *whole, ad_blas *b) {
  for (size_t face = 0; face < COUNT_OF(interfaces); face++)
    for (int i = 0; i < (int)COUNT_OF(routines); i++) {
      const char *name = whole;
      if (!text_skip(&name, interfaces[face].prefix) || (*name != 's' && *name != 'd')) break;
      const char precision = *name++;
      if (!text_skip(&name, routines[i].name) || strcmp(name, interfaces[face].suffix) != 0) continue;
      *b = (ad_blas){
          .routine = i, .precision = precision, .cblas = face == CBLAS, .by_reference = face == FORTRAN};
      b->real = precision == 's' ? ad->f32 : ad->f64;
      b->letters = routines[i].letters + (b->by_reference && *routines[i].letters == 'L');
      b->count = (unsigned)strcspn(b->letters, b->by_reference ? "=" : "=i");
      return true;
    }
  return false;
}

static bool fits(const ad_blas *b, char letter, LLVMTypeRef type) {
  if (letter != '=' && (b->by_reference || strchr("ABCFpP", letter))) return ir_is_pointer(type);
  return ad_blas_operand(letter) < 0 ? ir_is_integer(type) : type == b->real;
}

// Fortran also passes the length of each option.
static bool has_operands(const ad_blas *b, const ir_inst *call) {
  if (call->count - 1 < b->count) return false;
  for (unsigned i = 0; i + 1 < call->count; i++) {
    LLVMTypeRef type = call->operands[i]->type;
    if (i < b->count ? !fits(b, b->letters[i], type) : !b->by_reference || !ir_is_integer(type)) return false;
  }
  LLVMTypeRef result = LLVMTypeOf(call->origin);
  if (b->letters[b->count]) return fits(b, b->letters[b->count], result);
  return LLVMGetTypeKind(result) == LLVMVoidTypeKind || ir_is_integer(result);
}

const ad_external *ad_blas_row(ad_context *ad, const ir_inst *call) {
  ad_blas found;
  if (!read_name(ad, value_name(ad_callee_of(call)), &found) || !has_operands(&found, call)) return NULL;
  ad_blas *b = POOL_NEW(ad->pool, ad_blas);
  *b = found;
  char *roles = POOL_ARRAY(ad->pool, char, b->count + 2);
  memset(roles, '-', b->count + 1);
  for (unsigned i = 0; i < b->count; i++)
    if (strchr("CFPi", b->letters[i])) roles[i] = strchr("CF", b->letters[i]) ? 'f' : 'w';
  b->row = (ad_external){.names = routines[b->routine].name, .kind = AD_BLAS, .arguments = roles};
  for (int i = 0; i < RT_BLAS_OPERANDS; i++)
    b->read[i] = ir_variable(ad, b->real), b->written[i] = ir_variable(ad, b->real);
  b->integer = ir_variable(ad, ad->i32);
  return &b->row;
}

static void constrain_pointer(ad_context *ad, const ad_blas *b, char letter, ir_inst *pointer) {
  ad_graph *g = &ad->memory->graph;
  const int operand = ad_blas_operand(letter);
  const unsigned size = (unsigned)ir_size(ad, operand < 0 ? ad->i32 : b->real);
  if (strchr("ABCFpP", letter)) ad_fold(g, ad_ref_of(ad, pointer), size);
  if (letter == 'P' || letter == 'i') {
    ad_add_kinds(g, ad_slot_of(ad, b->integer), AD_HOLDS_INTEGER);
    ad_constrain_access(ad, pointer, b->integer, size, true);
  }
  if (operand < 0) {
    ad_set_flags(g, ad_ref_of(ad, pointer), AD_READ);
    return;
  }
  if (letter != 'C' || b->routine != RT_BLAS_copy)
    ad_constrain_access(ad, pointer, b->read[operand], size, false);
  if (letter == 'C' || letter == 'F') ad_constrain_access(ad, pointer, b->written[operand], size, true);
}

// Factors depend on their own matrix, and any other output on every input.
void ad_constrain_blas(ad_context *ad, ir_inst *call) {
  const ad_blas *b = (const ad_blas *)call->external;
  ad_graph *g = &ad->memory->graph;
  ad_slot *output = ad_slot_of(ad, strchr(b->letters, '=') ? call->next : b->written[RT_BLAS_C]);
  for (unsigned i = 0; i < b->count; i++) {
    ir_inst *argument = call->operands[i];
    const int operand = ad_blas_operand(b->letters[i]);
    if (ir_is(argument, 0)) continue;
    if (ir_is_pointer(argument->type)) constrain_pointer(ad, b, b->letters[i], argument);
    if (operand < 0) continue;
    ad_slot *input = ad_slot_of(ad, ir_is_pointer(argument->type) ? b->read[operand] : argument);
    ad_depend(g, input, output);
    if (b->letters[i] == 'F') ad_depend(g, input, ad_slot_of(ad, b->written[operand]));
  }
}
