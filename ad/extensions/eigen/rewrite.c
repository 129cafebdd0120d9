#include "ad/extensions/eigen/rewrite.h"

#include "base/llvm/attributes.h"
#include "base/text.h"

#include <llvm-c/DebugInfo.h>
#include <llvm-c/Linker.h>

static const char rewritten[] = "adjit-rewritten";

// Demangling is dear, so the mangled name is tried first.
const char *eigen_name_of(preparer *p, LLVMValueRef function, const char *name) {
  const char *mangled = value_name(function);
  if (!text_skip(&mangled, "_ZN5Eigen") ||
      (text_skip(&name, "internal::") && !text_skip(&mangled, "8internal")))
    return NULL;
  const bool fits = text_starts_with(mangled, pool_format(p->pool, "%zu%sI", strlen(name), name));
  return fits && !value_is_shared(function) && !attribute_text(function, rewritten)
             ? template_demangle(p->pool, function)
             : NULL;
}

template_arguments eigen_function_of(preparer *p, LLVMValueRef function, const char *name) {
  const char *whole = eigen_name_of(p, function, name),
             *wanted = whole ? pool_format(p->pool, "Eigen::%s", name) : NULL,
             *at = whole ? strstr(whole, wanted) : NULL;
  return at ? template_of(p->pool, at, wanted, NULL) : (template_arguments){0};
}

template_arguments eigen_member_of(preparer *p, LLVMValueRef function, const char *class_name,
                                   const char *member, const char **first) {
  const char *name = eigen_name_of(p, function, class_name);
  if (!name) return (template_arguments){0};
  const template_arguments arguments =
      template_of_member(p->pool, name, pool_format(p->pool, "Eigen::%s", class_name), member, first);
  if (arguments.count) ++*first;
  return arguments;
}

bool eigen_has_type(preparer *p, LLVMValueRef function, const char *letters, LLVMTypeRef real) {
  static const char known[] = "librpv";
  LLVMTypeRef types[] = {p->i64, p->i32,     LLVMInt1TypeInContext(p->context),
                         real,   p->pointer, LLVMVoidTypeInContext(p->context)};
  if (!real || LLVMCountParams(function) + 1 != strlen(letters)) return false;
  for (unsigned i = 0; letters[i]; i++) {
    LLVMTypeRef type =
        i ? LLVMTypeOf(LLVMGetParam(function, i - 1)) : LLVMGetReturnType(LLVMGlobalGetValueType(function));
    if (type != types[strchr(known, letters[i]) - known]) return false;
  }
  return LLVMGetFunctionCallConv(function) ==
         LLVMCCallConv; // or the compiler may have changed its parameters
}

LLVMValueRef eigen_start_again(preparer *p, LLVMValueRef function) {
  const char *name = pool_format(p->pool, "%s.original", value_name(function));
  LLVMValueRef original = prep_move_body(p, function, name, LLVMGlobalGetValueType(function));
  attribute_set_text(function, rewritten, "");
  attribute_unmark(function, "memory");
  attribute_unmark(function, "nofree");
  attribute_unmark(function, "willreturn");
  prep_at_end(p, LLVMAppendBasicBlockInContext(p->context, function, ""));
  return original;
}

static void make_private(LLVMValueRef global) {
  if (!LLVMIsDeclaration(global) && !value_is_shared(global)) LLVMSetLinkage(global, LLVMInternalLinkage);
}

preparer eigen_copy_module(preparer *p, LLVMModuleRef *holder) {
  *holder = LLVMCloneModule(p->module);
  for (LLVMValueRef f = LLVMGetFirstFunction(*holder); f; f = LLVMGetNextFunction(f)) make_private(f);
  for (LLVMValueRef g = LLVMGetFirstGlobal(*holder); g; g = LLVMGetNextGlobal(g)) make_private(g);
  return prep_start(p->pool, *holder);
}

void eigen_link_copy(pool *pool, LLVMModuleRef module, LLVMModuleRef *holder) {
  preparer copy = prep_start(pool, *holder);
  VEC(const char *) names = {0};
  PREP_EACH (function, prep_bodies(&copy)) {
    if (LLVMGetLinkage(function) != LLVMExternalLinkage) continue;
    LLVMValueRef declared = LLVMGetNamedFunction(module, value_name(function));
    if (declared && LLVMGetFirstUse(declared))
      VEC_PUSH(pool, names, pool_format(pool, "%s", value_name(function)));
    else
      make_private(function);
  }
  prep_run(&copy, NULL, "globaldce");
  LLVMStripModuleDebugInfo(copy.module);
  *holder = NULL; // the linker's now
  if (LLVMLinkModules2(module, copy.module))
    pool_fail(pool, ADJIT_INTERNAL_ERROR, "Eigen's code can't be linked");
  VEC_EACH (name, names) LLVMSetLinkage(LLVMGetNamedFunction(module, name), LLVMInternalLinkage);
}
