// LLVM's linker does the copying: from a module that is loaded lazily, it reads only what is referred to.
#include "base/llvm/attributes.h"
#include "base/text.h"
#include "jit/passes/host_marks.h"
#include "jit/passes/passes.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <string.h>

// Past these, callbacks that the function doesn't reach by itself are left out.
enum { MOST_NEW_CALLBACKS = 64, MOST_NEW_INSTRUCTIONS = 20000 };

static LLVMModuleRef open_lazily(pool *p, LLVMContextRef context, LLVMMemoryBufferRef program) {
  LLVMMemoryBufferRef view = LLVMCreateMemoryBufferWithMemoryRange(
      LLVMGetBufferStart(program), LLVMGetBufferSize(program), "program", false);
  LLVMModuleRef module = NULL;
  if (!LLVMGetBitcodeModuleInContext2(context, view, &module)) return module;
  LLVMDisposeMemoryBuffer(view);
  const char *fault = jit_take_diagnostic(p);
  pool_fail(p, ADJIT_INTERNAL_ERROR, "cannot read the program back: %s", fault ? fault : "");
}

static LLVMModuleRef copy_from(pool *p, LLVMModuleRef source, jit_names roots) {
  static const char keeper[] = "adjit.roots";
  value_list wanted = {0};
  VEC_EACH (name, roots) VEC_PUSH(p, wanted, jit_find_global(source, name));
  jit_add_keeper(p, source, keeper, wanted);
  LLVMModuleRef copy = LLVMModuleCreateWithNameInContext("adjit", LLVMGetModuleContext(source));
  LLVMSetTarget(copy, LLVMGetTarget(source));
  LLVMSetDataLayout(copy, LLVMGetDataLayoutStr(source));
  if (LLVMLinkModules2(copy, source)) {
    const char *fault = jit_take_diagnostic(p);
    pool_fail(p, ADJIT_INTERNAL_ERROR, "cannot copy from the program: %s", fault ? fault : "");
  }
  jit_delete_global(LLVMGetNamedFunction(copy, keeper));
  return copy;
}

static _Noreturn void fail_to_find(pool *p, LLVMModuleRef program, const char *name) {
  enum { MOST_LISTED = 8 };
  if (LLVMGetNamedFunction(program, name))
    pool_fail(p, ADJIT_NOT_FOUND,
              "the program only declares the function '%s'; add the IR of its body, or give it a custom rule",
              name);
  const char *list = "";
  unsigned count = 0;
  for (LLVMValueRef f = LLVMGetFirstFunction(program); f; f = LLVMGetNextFunction(f))
    if (value_has_body(f) && !text_starts_with(value_name(f), "adjit.") && count++ < MOST_LISTED)
      list = pool_format(p, "%s%s%s", list, *list ? ", " : "", value_name(f));
  pool_fail(p, ADJIT_NOT_FOUND, "the program has no function named '%s'; it defines %s%s", name,
            count ? list : "none", count > MOST_LISTED ? " and more" : "");
}

static const char *find_function(pool *p, LLVMModuleRef program, const char *name) {
  const char *spellings[] = {name, pool_format(p, "%s" JIT_LOCAL_SUFFIX, name)};
  for (size_t i = 0; i < COUNT_OF(spellings); i++) {
    LLVMValueRef alias = LLVMGetNamedGlobalAlias(program, spellings[i], strlen(spellings[i]));
    LLVMValueRef found = alias ? LLVMAliasGetAliasee(alias) : LLVMGetNamedFunction(program, spellings[i]);
    if (value_has_body(found) || (LLVMIsAFunction(found) && attribute_text(found, JIT_HAS_DERIVATIVE)))
      return pool_format(p, "%s", value_name(found));
  }
  fail_to_find(p, program, name);
}

// The program's address-taken functions that have the type of one of the copy's indirect calls.
static jit_names possible_callbacks(pool *p, LLVMMemoryBufferRef program, LLVMModuleRef copy) {
  map types = {0};
  value_list calls = jit_calls(p, copy);
  VEC_EACH (call, calls) {
    LLVMValueRef callee = LLVMGetCalledValue(call);
    if (!LLVMIsAFunction(callee) && !LLVMIsAInlineAsm(callee))
      map_put(p, &types, LLVMGetCalledFunctionType(call), call);
  }
  jit_names names = {0};
  if (!types.count) return names;
  LLVMModuleRef source = open_lazily(p, LLVMGetModuleContext(copy), program);
  for (LLVMValueRef f = LLVMGetFirstFunction(source); f; f = LLVMGetNextFunction(f))
    if ((LLVMGetLinkage(f) == LLVMAvailableExternallyLinkage || attribute_text(f, JIT_POINTED_TO)) &&
        map_get(&types, LLVMGlobalGetValueType(f)) && !text_starts_with(value_name(f), JIT_CONSTRUCT))
      VEC_PUSH(p, names, value_name(f));
  return names;
}

static size_t count_instructions(pool *p, LLVMModuleRef module) {
  size_t count = 0;
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
    count += value_instructions(p, f).count;
  return count;
}

static void list_callbacks(pool *p, LLVMModuleRef copy, jit_names names) {
  value_list present = {0};
  VEC_EACH (name, names)
    if (LLVMGetNamedFunction(copy, name)) VEC_PUSH(p, present, LLVMGetNamedFunction(copy, name));
  if (!present.count) return;
  LLVMValueRef items = LLVMConstArray2(LLVMTypeOf(present.at[0]), present.at, present.count);
  LLVMValueRef array = LLVMAddGlobal(copy, LLVMTypeOf(items), JIT_CALLBACKS);
  LLVMSetInitializer(array, items);
  LLVMSetGlobalConstant(array, true);
}

// A constructor or an earlier call may have stored a function's address in a variable, where nothing that
// the copy holds would lead to it. Each callback may bring indirect calls of its own.
static LLVMModuleRef with_callbacks(pool *p, LLVMMemoryBufferRef program, LLVMModuleRef copy,
                                    jit_names roots) {
  size_t most_instructions = count_instructions(p, copy) + MOST_NEW_INSTRUCTIONS;
  size_t most_roots = roots.count + MOST_NEW_CALLBACKS;
  for (;;) {
    jit_names callbacks = possible_callbacks(p, program, copy);
    size_t known = roots.count;
    VEC_EACH (name, callbacks)
      if (!LLVMGetNamedFunction(copy, name)) VEC_PUSH(p, roots, name);
    LLVMModuleRef larger = roots.count > known && roots.count <= most_roots
                               ? copy_from(p, open_lazily(p, LLVMGetModuleContext(copy), program), roots)
                               : NULL;
    if (!larger || count_instructions(p, larger) > most_instructions) {
      list_callbacks(p, copy, callbacks);
      return copy;
    }
    copy = larger;
  }
}

// With all that differentiating them may need.
static LLVMModuleRef copy_fully(pool *p, LLVMMemoryBufferRef program, LLVMModuleRef source, jit_names wanted,
                                const jit_extras *extras) {
  LLVMContextRef context = LLVMGetModuleContext(source);
  jit_names roots = {0};
  VEC_EACH (name, wanted) VEC_PUSH(p, roots, name);
  for (;;) {
    LLVMModuleRef copy = with_callbacks(p, program, copy_from(p, source, roots), roots);
    source = extras ? open_lazily(p, context, program) : NULL;
    jit_names missing = extras ? extras->missing(p, extras, source, copy) : (jit_names){0};
    if (!missing.count) return copy;
    VEC_EACH (more, missing) VEC_PUSH(p, roots, pool_format(p, "%s", more));
  }
}

LLVMModuleRef jit_extract(pool *p, LLVMMemoryBufferRef program, jit_names roots, const jit_extras *extras) {
  LLVMModuleRef source = open_lazily(p, jit_context(p), program);
  if (!extras || !extras->complete) return copy_from(p, source, roots);
  LLVMModuleRef copy = copy_fully(p, program, source, roots, extras);
  extras->complete(p, extras, copy);
  jit_delete_global(LLVMGetNamedGlobal(copy, JIT_CALLBACKS));
  return copy;
}

LLVMValueRef jit_extract_function(pool *p, LLVMMemoryBufferRef program, const char *name,
                                  const jit_extras *extras) {
  LLVMModuleRef source = open_lazily(p, jit_context(p), program);
  name = find_function(p, source, name);
  return LLVMGetNamedFunction(copy_fully(p, program, source, (jit_names){&name, 1, 1}, extras), name);
}
