#include "base/llvm/debug_types.h"

#include "base/llvm/attributes.h"
#include "base/llvm/values.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

// `seen` has a map for each value of `is_aligned`.
static bool leads_to_aligned_floats(pool *p, LLVMValueRef node, bool is_aligned, map seen[2],
                                    bool is_function) {
  if (!node || map_get(&seen[is_aligned], node)) return false;
  LLVMMetadataRef type = LLVMValueAsMetadata(node);
  const LLVMMetadataKind kind = LLVMGetMetadataKind(type);
  size_t length = 0;
  const char *name = kind == LLVMDIBasicTypeMetadataKind ? LLVMDITypeGetName(type, &length) : NULL;
  if (name) return is_aligned && length == strlen("float") && strncmp(name, "float", length) == 0;
  const bool is_type = kind == LLVMDICompositeTypeMetadataKind || kind == LLVMDIDerivedTypeMetadataKind;
  if (!is_type && !is_function && kind != LLVMMDTupleMetadataKind && kind != LLVMDISubroutineTypeMetadataKind)
    return false;
  map_put(p, &seen[is_aligned], node, node);
  if (is_type)
    is_aligned |= LLVMDITypeGetAlignInBits(type) >= 64 || LLVMDITypeGetFlags(type) & LLVMDIFlagVector;
  unsigned count = 0;
  LLVMValueRef *parts = value_node_operands(p, node, &count);
  for (unsigned i = 0; i < count; i++)
    if (leads_to_aligned_floats(p, parts[i], is_aligned, seen, false)) return true;
  return false;
}

// What a search has seen in vain needn't be seen again.
void debug_note_aligned_floats(pool *p, LLVMModuleRef module) {
  map seen[2] = {0};
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    LLVMMetadataRef described = LLVMIsDeclaration(f) ? NULL : LLVMGetSubprogram(f);
    if (!described || !leads_to_aligned_floats(
                          p, LLVMMetadataAsValue(LLVMGetModuleContext(module), described), false, seen, true))
      continue;
    attribute_set_text(f, TAKES_ALIGNED_FLOATS, "");
    seen[0] = seen[1] = (map){0};
  }
}
