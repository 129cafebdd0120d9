#include "api/spec/abi_class.h"

#include <stdlib.h>
#include <string.h>

static abi_class abi_class_of(LLVMTargetDataRef layout, prototype_parameter value) {
  abi_class made = {ABI_OTHER, LLVMTypeIsSized(value.type) ? LLVMABISizeOfType(layout, value.type) : 0};
  const LLVMTypeKind kind = LLVMGetTypeKind(value.type);
  if (kind == LLVMVoidTypeKind) made.kind = ABI_VOID;
  if (kind == LLVMPointerTypeKind) made.kind = ABI_POINTER;
  if (kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind) made.kind = ABI_FLOAT;
  if (kind == LLVMIntegerTypeKind && made.size <= sizeof(int64_t) &&
      LLVMGetIntTypeWidth(value.type) == 8 * made.size)
    made.kind = value.is_signed ? ABI_SIGNED : ABI_INTEGER;
  return made;
}

const char *abi_text(pool *p, LLVMTargetDataRef layout, prototype entry) {
  abi_class type = abi_class_of(layout, (prototype_parameter){entry.result, false});
  const char *text = pool_format(p, "%c%zu ", type.kind, type.size);
  VEC_EACH (parameter, entry.parameters) {
    type = abi_class_of(layout, parameter);
    text = pool_format(p, "%s%c%zu ", text, type.kind, type.size);
  }
  return text;
}

abi_classes abi_parse(pool *p, const char *text) {
  abi_classes types = {0};
  for (char *end = NULL; *text; text = end + 1)
    VEC_PUSH(p, types, ((abi_class){(unsigned char)*text, strtoul(text + 1, &end, 10)}));
  return types;
}

bool abi_suits_libffi(const char *text) { return !strchr(text, ABI_OTHER); }

ffi_type *abi_ffi_type(abi_class type) {
  const bool is_signed = type.kind == ABI_SIGNED;
  if (type.kind == ABI_VOID) return &ffi_type_void;
  if (type.kind == ABI_POINTER) return &ffi_type_pointer;
  if (type.kind == ABI_FLOAT) return type.size == sizeof(float) ? &ffi_type_float : &ffi_type_double;
  if (type.size == sizeof(int8_t)) return is_signed ? &ffi_type_sint8 : &ffi_type_uint8;
  if (type.size == sizeof(int16_t)) return is_signed ? &ffi_type_sint16 : &ffi_type_uint16;
  if (type.size == sizeof(int32_t)) return is_signed ? &ffi_type_sint32 : &ffi_type_uint32;
  return is_signed ? &ffi_type_sint64 : &ffi_type_uint64;
}
