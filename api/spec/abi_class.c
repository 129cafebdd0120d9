#include "api/spec/abi_class.h"

#include <stdlib.h>
#include <string.h>

static passing passing_of(LLVMTargetDataRef layout, prototype_parameter value) {
  passing made = {PASS_OTHER, LLVMTypeIsSized(value.type) ? LLVMABISizeOfType(layout, value.type) : 0};
  const LLVMTypeKind kind = LLVMGetTypeKind(value.type);
  if (kind == LLVMVoidTypeKind) made.kind = PASS_VOID;
  if (kind == LLVMPointerTypeKind) made.kind = PASS_POINTER;
  if (kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind) made.kind = PASS_FLOAT;
  if (kind == LLVMIntegerTypeKind && made.size <= sizeof(int64_t) &&
      LLVMGetIntTypeWidth(value.type) == 8 * made.size)
    made.kind = value.is_signed ? PASS_SIGNED : PASS_INTEGER;
  return made;
}

const char *passing_text(pool *p, LLVMTargetDataRef layout, prototype entry) {
  passing type = passing_of(layout, (prototype_parameter){entry.result, false});
  const char *text = pool_format(p, "%c%zu ", type.kind, type.size);
  VEC_EACH (parameter, entry.parameters) {
    type = passing_of(layout, parameter);
    text = pool_format(p, "%s%c%zu ", text, type.kind, type.size);
  }
  return text;
}

passings passing_parse(pool *p, const char *text) {
  passings types = {0};
  for (char *end = NULL; *text; text = end + 1)
    VEC_PUSH(p, types, ((passing){(unsigned char)*text, strtoul(text + 1, &end, 10)}));
  return types;
}

bool passing_suits_libffi(const char *text) { return !strchr(text, PASS_OTHER); }

ffi_type *passing_ffi_type(passing type) {
  const bool is_signed = type.kind == PASS_SIGNED;
  if (type.kind == PASS_VOID) return &ffi_type_void;
  if (type.kind == PASS_POINTER) return &ffi_type_pointer;
  if (type.kind == PASS_FLOAT) return type.size == sizeof(float) ? &ffi_type_float : &ffi_type_double;
  if (type.size == sizeof(int8_t)) return is_signed ? &ffi_type_sint8 : &ffi_type_uint8;
  if (type.size == sizeof(int16_t)) return is_signed ? &ffi_type_sint16 : &ffi_type_uint16;
  if (type.size == sizeof(int32_t)) return is_signed ? &ffi_type_sint32 : &ffi_type_uint32;
  return is_signed ? &ffi_type_sint64 : &ffi_type_uint64;
}
