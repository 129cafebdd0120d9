// Inlines everything into the kernel, the device's runtime too. A thread's state then needs no address that a
// callee could find, and what it keeps in memory has a size that is known before the launch.
#include "gpu/generator/generate.h"

#include "ad/extensions/maps/maps.h"
#include "base/llvm/attributes.h"
#include "base/text.h"
#include "jit/passes/passes.h"

#include <string.h>

extern const unsigned char gpu_runtime_bitcode[]; // of embedded/runtime.c
extern const size_t gpu_runtime_bitcode_size;

enum { MOST_INSTRUCTIONS = 250000 };

// As the source has it, without what the differentiation added.
static const char *plain_name(const gpu_generator *g, LLVMValueRef function) {
  const char *name = value_name(function);
  return *name ? pool_format(g->pool, "'%.*s'", (int)strcspn(name, "."), name)
               : "a function that it calls by pointer";
}

// A size of 0 marks a function that is being measured.
static size_t inlined_size(const gpu_generator *g, LLVMValueRef function, map *sizes) {
  size_t *size = map_get(sizes, function);
  if (size && !*size)
    GPU_REFUSE(g, "%s may call itself, and a GPU's stack can't be checked for overflow; use a loop",
               plain_name(g, function));
  if (size) return *size;
  map_put(g->pool, sizes, function, size = POOL_NEW(g->pool, size_t));
  value_list all = value_instructions(g->pool, function);
  size_t total = all.count;
  VEC_EACH (inst, all) {
    if (LLVMIsACallInst(inst) && value_has_body(LLVMGetCalledValue(inst)))
      total += inlined_size(g, LLVMGetCalledValue(inst), sizes);
    if (total > MOST_INSTRUCTIONS)
      pool_fail(g->pool, ADJIT_LIMIT,
                "the kernel for '%s' would have more than %d instructions; split the function, or use the "
                "cpu device",
                g->function, MOST_INSTRUCTIONS);
  }
  return *size = total;
}

static void inline_all(gpu_generator *g) {
  inlined_size(g, g->kernel, &(map){0});
  for (LLVMValueRef f = LLVMGetFirstFunction(g->module); f; f = LLVMGetNextFunction(f)) {
    attribute_unmark(f, "noinline");
    if (value_has_body(f) && f != g->kernel) attribute_mark(f, "alwaysinline");
  }
  value_list calls = jit_calls(g->pool, g->module);
  VEC_EACH (call, calls) {
    attribute_unmark(call, "noinline");
    LLVMSetTailCall(call, false); // it may be given what is about to be on the kernel's stack
  }
  jit_run_passes(g->pool, g->module, "always-inline,globaldce", NULL);
  for (LLVMValueRef f = LLVMGetFirstFunction(g->module); f; f = LLVMGetNextFunction(f))
    if (value_has_body(f) && f != g->kernel)
      GPU_REFUSE(g,
                 "%s can't be inlined, as it is variadic, has a computed goto or is called as another type; "
                 "rewrite it, or use the cpu device",
                 plain_name(g, f));
}

// The linker takes only the functions that the kernel declares.
static void link_runtime(gpu_generator *g) {
  LLVMModuleRef runtime =
      jit_read_beside(g->pool, g->module,
                      LLVMCreateMemoryBufferWithMemoryRange((const char *)gpu_runtime_bitcode,
                                                            gpu_runtime_bitcode_size, "runtime", false));
  for (LLVMValueRef f = LLVMGetFirstFunction(runtime); f; f = LLVMGetNextFunction(f))
    if (value_has_body(f) && LLVMGetLinkage(f) == LLVMExternalLinkage)
      LLVMSetLinkage(f, LLVMLinkOnceODRLinkage);
  jit_link_into(g->pool, g->module, runtime);
  for (LLVMValueRef f = LLVMGetFirstFunction(g->module); f; f = LLVMGetNextFunction(f))
    if (LLVMGetLinkage(f) == LLVMLinkOnceODRLinkage) LLVMSetLinkage(f, LLVMInternalLinkage);
}

static LLVMValueRef on_stack(pool *p, LLVMBuilderRef builder, LLVMValueRef variable, void *context) {
  (void)p;
  (void)context;
  LLVMValueRef slot = LLVMBuildAlloca(builder, LLVMGlobalGetValueType(variable), "");
  if (LLVMGetAlignment(variable) > LLVMGetAlignment(slot)) LLVMSetAlignment(slot, LLVMGetAlignment(variable));
  LLVMBuildStore(builder, LLVMGetInitializer(variable), slot);
  return slot;
}

// What is left is the state of the runtime and of the models.
static void move_state_to_stack(gpu_generator *g) {
  for (LLVMValueRef v = LLVMGetFirstGlobal(g->module); v; v = LLVMGetNextGlobal(v))
    if (!LLVMIsGlobalConstant(v) && !LLVMIsDeclaration(v)) jit_relocate(g->pool, v, on_stack, NULL);
}

// Nothing else touches the shadows that these add to, so they stand in the way of no load or store.
static void describe_primitives(const gpu_generator *g) {
  enum { READS_AND_WRITES_HIDDEN_MEMORY = 3 << 2 };
  static const struct {
    const char *name;
    uint64_t memory;
  } primitives[] = {{"adjit_device_thread", 0},
                    {"adjit_device_threads", 0},
                    {AD_ADD_DOUBLE, READS_AND_WRITES_HIDDEN_MEMORY},
                    {AD_ADD_FLOAT, READS_AND_WRITES_HIDDEN_MEMORY}};
  for (size_t i = 0; i < COUNT_OF(primitives); i++) {
    LLVMValueRef f = LLVMGetNamedFunction(g->module, primitives[i].name);
    if (!f) continue;
    attribute_add(f, LLVMAttributeFunctionIndex, "memory", primitives[i].memory);
    attribute_mark(f, "nounwind");
    attribute_mark(f, "willreturn");
    // Two additions that were merged would have no fixed place.
    attribute_mark(f, "nomerge");
  }
}

static void check_what_is_left(gpu_generator *g) {
  value_list all = jit_globals(g->pool, g->module);
  VEC_EACH (global, all) {
    if (!LLVMIsDeclaration(global) || !LLVMGetFirstUse(global)) continue;
    if (!LLVMIsAFunction(global))
      GPU_REFUSE(g, "it uses the host's variable '%s'; pass its value as an argument", value_name(global));
    if (text_starts_with(value_name(global), "adjit_rt_"))
      GPU_REFUSE(
          g,
          "its derivative needs the host (%s), as it follows a variable's pointer to active memory, or has "
          "a native rule or a callback; pass that memory as an argument, and give rules as IR",
          value_name(global));
  }
  if (!LLVMGetFirstUse(LLVMGetParam(g->kernel, GPU_CONTROL))) g->plan->failures.count = 0;
}

// Nothing is freed before the item ends, and the host's caches aren't the GPU's.
static void drop_needless_calls(const gpu_generator *g) {
  static const char *const names[] = {
      "free", "_ZdlPv", "_ZdlPvm", "_ZdaPv", "_ZdaPvm", "adjit_rt_free_later", "llvm.prefetch.p0"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    value_list calls = gpu_calls_of(g, names[i]);
    VEC_EACH (call, calls) LLVMInstructionEraseFromParent(call);
  }
}

// The host's version minds its caches and can grow the tape.
static void forget_allocator(const gpu_generator *g) {
  LLVMValueRef old = LLVMGetNamedFunction(g->module, "adjit_rt_allocate");
  if (!old) return;
  jit_rename(old, "");
  LLVMReplaceAllUsesWith(old, LLVMAddFunction(g->module, "adjit_rt_allocate", LLVMGlobalGetValueType(old)));
  LLVMDeleteFunction(old);
}

void gpu_flatten(gpu_generator *g) {
  drop_needless_calls(g);
  forget_allocator(g);
  jit_run_passes(g->pool, g->module,
                 "ipsccp,function(instcombine<no-verify-fixpoint>,simplifycfg,tailcallelim),globaldce", NULL);
  gpu_resolve_calls(g);
  inline_all(g);
  // LLVM may remove an allocation, but only for as long as it goes by its name.
  jit_run_passes(g->pool, g->module, "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)",
                 NULL);
  drop_needless_calls(g);
  gpu_lower_dynamic_stack(g);
  link_runtime(g);
  inline_all(g);
  move_state_to_stack(g);
  describe_primitives(g);
  attribute_set_text(g->kernel, "no-builtin-strlen", ""); // or a loop would become a call again
  jit_run_passes(g->pool, g->module, "default<O2>", NULL);
  check_what_is_left(g);
}
