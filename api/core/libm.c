// The library chooses among versions of a function for the processor, and exports none of them. So an address
// is named by asking for each function that has a derivative.
#include "ad/ir/maths.h"
#include "ad/models/models.h"
#include "api/core/pointers.h"
#include "base/llvm/attributes.h"
#include "base/llvm/dispose.h"

#include <dlfcn.h>
#include <llvm-c/BitReader.h>
#include <string.h>

typedef struct {
  pool *pool;
  LLVMModuleRef module;
  void *library, *code;
} search;

static bool is_named(const search *s, const char *name) {
  const void *address = dlsym(s->library, name);
  if (!address) dlerror(); // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread
  return address == s->code;
}

static LLVMValueRef declare(const search *s, const char *name, LLVMTypeRef type) {
  LLVMValueRef present = jit_find_global(s->module, name);
  if (present && (!LLVMIsDeclaration(present) || LLVMGlobalGetValueType(present) != type))
    pool_fail(s->pool, ADJIT_INVALID_ARGUMENT,
              "the pointer is the C library's '%s', but the program has something else of that name", name);
  return present ? present : LLVMAddFunction(s->module, name, type);
}

static LLVMTypeRef type_of(const ad_math *row, LLVMTypeRef real) {
  LLVMContextRef context = LLVMGetTypeContext(real);
  LLVMTypeRef types[COUNT_OF(row->partials)];
  unsigned count = 0;
  for (const char *letter = row->operands; *letter; letter++)
    types[count++] = *letter == 'f'   ? real
                     : *letter == 'x' ? LLVMX86FP80TypeInContext(context)
                                      : LLVMIntTypeInContext(context, *letter == 'i' ? 32 : 64);
  return LLVMFunctionType(real, types, count, false);
}

static LLVMValueRef among_rows(const search *s) {
  static const struct {
    const char *suffix;
    LLVMTypeRef (*type)(LLVMContextRef);
  } precisions[] = {
      {"", LLVMDoubleTypeInContext}, {"f", LLVMFloatTypeInContext}, {"l", LLVMX86FP80TypeInContext}};
  const ad_math *row = NULL;
  for (size_t i = 0; (row = ad_math_at(i)); i++)
    for (size_t k = 0; k < COUNT_OF(precisions) && !row->opcode; k++) {
      const char *name = pool_format(s->pool, "%s%s", row->name, precisions[k].suffix);
      if (is_named(s, name))
        return declare(s, name, type_of(row, precisions[k].type(LLVMGetModuleContext(s->module))));
    }
  return NULL;
}

static LLVMValueRef declare_as_model(const search *s, const model_library *library, const char *name) {
  LLVMModuleRef models = NULL;
  LLVMMemoryBufferRef bytes =
      LLVMCreateMemoryBufferWithMemoryRange((const char *)library->bitcode, library->size, "models", false);
  if (LLVMGetBitcodeModuleInContext2(LLVMGetModuleContext(s->module), bytes, &models))
    pool_fail(s->pool, ADJIT_INTERNAL_ERROR, "the built-in models can't be read");
  pool_defer(s->pool, dispose_module, models);
  LLVMValueRef model = LLVMGetNamedFunction(models, pool_format(s->pool, "model.%s", name));
  if (!model) return NULL;
  LLVMValueRef declared = declare(s, name, LLVMGlobalGetValueType(model));
  for (unsigned i = 0; i <= LLVMCountParams(model); i++) attribute_copy(s->pool, model, i, declared, i);
  return declared;
}

static LLVMValueRef among_models(const search *s) {
  for (const model_library *l = model_libraries; l < model_libraries + model_library_count; l++)
    for (const char *at = l->functions; *(at += strspn(at, ";")); at += strcspn(at, ";")) {
      const char *name = pool_format(s->pool, "%.*s", (int)strcspn(at, ";"), at);
      if (is_named(s, name)) return declare_as_model(s, l, name);
    }
  return NULL;
}

LLVMValueRef libm_declare(loaded_files *files, LLVMModuleRef module, void *code) {
  const loaded_file *file = loaded_file_at(files, code);
  if (!file || !(strstr(file->path, "/libm.so") || strstr(file->path, "/libc.so"))) return NULL;
  const search s = {files->pool, module, file->handle, code};
  LLVMValueRef found = among_rows(&s);
  return found ? found : among_models(&s);
}
