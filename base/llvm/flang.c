#include "base/llvm/flang.h"

#include "base/llvm/values.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { LAST_NAMELESS = 19, LATEST = 22 };

static const char identities[] = "llvm.ident", mark[] = "flang version ";

static unsigned version_in(pool *p, LLVMValueRef identity) {
  unsigned count = 0, length = 0;
  LLVMValueRef first = value_node_operands(p, identity, &count)[0];
  const char *text = first ? LLVMGetMDString(first, &length) : NULL;
  const char *found = text ? strstr(pool_format(p, "%.*s", (int)length, text), mark) : NULL;
  return found ? (unsigned)strtoul(found + strlen(mark), NULL, 10) : 0;
}

flang_versions flang_versions_of(pool *p, LLVMModuleRef module) {
  const unsigned count = LLVMGetNamedMetadataNumOperands(module, identities);
  LLVMValueRef *all = POOL_ARRAY(p, LLVMValueRef, count);
  LLVMGetNamedMetadataOperands(module, identities, all);
  flang_versions found = {.alone = count > 0};
  for (unsigned i = 0; i < count; i++) {
    const unsigned version = version_in(p, all[i]);
    if (version && (!found.oldest || version < found.oldest)) found.oldest = version;
    found.alone &= version != 0;
    if (version > found.newest) found.newest = version;
  }
  return found;
}

static void add_identity(pool *p, LLVMModuleRef module, unsigned version) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  const char *text = pool_format(p, "%s%u", mark, version);
  LLVMMetadataRef name = LLVMMDStringInContext2(context, text, strlen(text));
  LLVMAddNamedMetadataOperand(module, identities,
                              LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, &name, 1)));
}

// A nameless flang declares the runtime's subroutines as returning `{}`, and a later one as `void`.
void flang_identify(pool *p, LLVMModuleRef module, unsigned writer) {
  LLVMTypeRef empty = LLVMStructTypeInContext(LLVMGetModuleContext(module), NULL, 0, false);
  bool uses_runtime = false, returns_empty = false, returns_void = false;
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (!LLVMIsDeclaration(f) || !text_starts_with(value_name(f), "_FortranA")) continue;
    LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(f));
    uses_runtime = true;
    returns_empty |= result == empty;
    returns_void |= LLVMGetTypeKind(result) == LLVMVoidTypeKind;
  }
  const unsigned named = flang_versions_of(p, module).oldest;
  const unsigned nameless = writer && writer < LAST_NAMELESS ? writer : LAST_NAMELESS;
  if (returns_empty && (!named || named > LAST_NAMELESS))
    add_identity(p, module, nameless);
  else if (uses_runtime && !named)
    add_identity(p, module, returns_void ? LATEST : nameless);
}
