// A GPU can't see the program's variables, and items on any device mustn't write them. So a launch gathers
// their values in a block, and each item starts by copying those that it may change. Pointers in them lead to
// the kernel's own variables and functions.
#include "gpu/generator/generate.h"

#include "jit/passes/passes.h"

#include <llvm-c/Target.h>

typedef struct {
  size_t offset;
  LLVMValueRef value;
} leaf;

typedef struct {
  LLVMValueRef global;
  VEC(leaf) pointers; // as its initialiser has them
  bool is_private;
  size_t offset, private_offset;
} candidate;

typedef struct {
  gpu_generator *g;
  VEC(candidate *) all;
  map candidates;
  LLVMValueRef blocks[2]; // thread-local pointers to the launch's block and to the item's
} carrier;

static void find_pointers(const gpu_generator *g, candidate *c, LLVMValueRef value, size_t offset) {
  LLVMTypeRef type = LLVMTypeOf(value);
  if (!gpu_has_pointers(type) || !gpu_size_of(g, type)) return;
  if (LLVMGetTypeKind(type) == LLVMPointerTypeKind) {
    VEC_PUSH(g->pool, c->pointers, ((leaf){offset, LLVMIsUndef(value) ? LLVMConstNull(type) : value}));
    return;
  }
  const bool is_array = LLVMGetTypeKind(type) != LLVMStructTypeKind;
  const size_t count = is_array ? gpu_size_of(g, type) / gpu_size_of(g, LLVMGetElementType(type))
                                : LLVMCountStructElementTypes(type);
  for (unsigned i = 0; i < count; i++)
    find_pointers(g, c, LLVMGetAggregateElement(value, i),
                  offset + (is_array ? i * gpu_size_of(g, LLVMGetElementType(type))
                                     : LLVMOffsetOfElement(LLVMGetModuleDataLayout(g->module), type, i)));
}

// The analysis of usage doesn't see into custom rules.
static bool is_stored_to(const gpu_generator *g, LLVMValueRef address) {
  value_list users = value_users(g->pool, address);
  VEC_EACH (user, users)
    if ((LLVMIsAStoreInst(user) && LLVMGetOperand(user, 1) == address) ||
        (LLVMIsAMemIntrinsic(user) && LLVMGetOperand(user, 0) == address) ||
        ((LLVMIsAGetElementPtrInst(user) || LLVMIsAConstantExpr(user)) && is_stored_to(g, user)))
      return true;
  return false;
}

static bool is_written(const gpu_generator *g, LLVMValueRef global) {
  if (LLVMIsGlobalConstant(global)) return false;
  LLVMValueRef analysed = LLVMGetNamedGlobal(g->analysed, value_name(global));
  return !analysed || !LLVMIsGlobalConstant(analysed) || LLVMIsThreadLocal(global) || is_stored_to(g, global);
}

static LLVMValueRef target_of(const gpu_generator *g, leaf pointer) {
  return gpu_base_of(g, pointer.value, &(int64_t){0});
}

static bool is_carried(const carrier *c, const candidate *v) {
  const bool is_elsewhere = !LLVMIsGlobalConstant(v->global) || LLVMIsDeclaration(v->global);
  return v->is_private || (is_elsewhere && !c->g->plan->on_host);
}

// Whether the kernel has variables and functions of its own, rather than the program's.
static bool stands_alone(const carrier *c) {
  VEC_EACH (v, c->all)
    if (v->is_private) return true;
  return !c->g->plan->on_host;
}

static bool needs_own_pointers(const carrier *c, const candidate *v) {
  VEC_EACH (pointer, v->pointers) {
    const candidate *target = map_get(&c->candidates, target_of(c->g, pointer));
    if (!LLVMIsGlobalConstant(v->global) || (target && is_carried(c, target))) return true;
  }
  return false;
}

static void choose(carrier *c) {
  gpu_generator *g = c->g;
  for (LLVMValueRef global = LLVMGetFirstGlobal(g->module); global; global = LLVMGetNextGlobal(global)) {
    const bool declared = LLVMIsDeclaration(global);
    if (!declared && LLVMGetLinkage(global) != LLVMAvailableExternallyLinkage) continue;
    if (declared && !jit_frozen_place(g->pool, g->frozen, value_name(global))) {
      if (g->plan->on_host && LLVMGetNamedGlobal(g->analysed, value_name(global)) && is_stored_to(g, global))
        GPU_REFUSE(g,
                   "it writes the process's variable '%s', and the items would race; write to a per-item "
                   "array instead",
                   value_name(global));
      continue;
    }
    if (declared && g->plan->on_host && !gpu_size_of(g, LLVMGlobalGetValueType(global)) &&
        !is_stored_to(g, global))
      continue;
    candidate *v = POOL_NEW(g->pool, candidate);
    *v = (candidate){.global = global, .is_private = is_written(g, global)};
    LLVMTypeRef type = LLVMGlobalGetValueType(global);
    if (gpu_has_pointers(type))
      find_pointers(g, v, declared ? LLVMConstNull(type) : LLVMGetInitializer(global), 0);
    VEC_PUSH(g->pool, c->all, v);
    map_put(g->pool, &c->candidates, global, v);
  }
  for (bool changed = stands_alone(c); changed;) {
    changed = false;
    VEC_EACH (v, c->all)
      if (!v->is_private && needs_own_pointers(c, v)) changed = v->is_private = true;
  }
}

static gpu_pointer describe_pointer(const gpu_generator *g, const candidate *v, leaf pointer) {
  gpu_pointer described = {.offset = pointer.offset};
  LLVMValueRef base = gpu_base_of(g, pointer.value, &described.addend);
  if (LLVMIsAGlobalValue(base))
    described.target = pool_format(g->pool, "%s", value_name(base));
  else if (LLVMIsAConstantExpr(base) && LLVMIsAConstantInt(LLVMGetOperand(base, 0)))
    described.addend += LLVMConstIntGetSExtValue(LLVMGetOperand(base, 0));
  else if (!LLVMIsNull(base))
    GPU_REFUSE(g, "the variable '%s' holds a computed address; pass it as an argument",
               value_name(v->global));
  return described;
}

static void lay_out(gpu_generator *g, candidate *v) {
  const size_t size = gpu_size_of(g, LLVMGlobalGetValueType(v->global));
  if (!size && LLVMIsDeclaration(v->global))
    GPU_REFUSE(g, "the size of the variable '%s' is unknown; declare it with its size",
               value_name(v->global));
  const size_t alignment = LLVMPreferredAlignmentOfGlobal(LLVMGetModuleDataLayout(g->module), v->global);
  if (alignment > GPU_ALIGNMENT)
    GPU_REFUSE(g, "the variable '%s' is aligned to more than %d bytes; align it less", value_name(v->global),
               GPU_ALIGNMENT);
  v->offset = gpu_round_up(g->plan->variable_bytes, alignment);
  g->plan->variable_bytes = v->offset + size;
  gpu_variable variable = {
      .name = pool_format(g->pool, "%s", value_name(v->global)), .offset = v->offset, .size = size};
  VEC_EACH (pointer, v->pointers)
    if (!LLVMIsGlobalConstant(v->global) || LLVMIsDeclaration(v->global))
      VEC_PUSH(g->pool, variable.pointers, describe_pointer(g, v, pointer));
  VEC_PUSH(g->pool, g->plan->variables, variable);
  if (!v->is_private) return;
  v->private_offset = gpu_round_up(g->private_bytes, alignment);
  g->private_bytes = v->private_offset + size;
  if (alignment > g->private_alignment) g->private_alignment = alignment;
}

static void copy_for_item(const gpu_generator *g, const candidate *v, LLVMValueRef launch) {
  const unsigned alignment = LLVMPreferredAlignmentOfGlobal(LLVMGetModuleDataLayout(g->module), v->global);
  LLVMBuildMemCpy(g->builder, v->global, alignment, gpu_offset(g, launch, gpu_number(g, v->offset)),
                  alignment, gpu_number(g, gpu_size_of(g, LLVMGlobalGetValueType(v->global))));
  VEC_EACH (pointer, v->pointers)
    if (!LLVMIsNull(pointer.value))
      LLVMSetAlignment(
          LLVMBuildStore(g->builder, pointer.value, gpu_offset(g, v->global, gpu_number(g, pointer.offset))),
          pointer.offset % 8 || alignment < 8 ? 1 : 8);
}

// The copying is a function of its own, as each function reads the blocks' addresses on entry.
static void define_start(carrier *c) {
  gpu_generator *g = c->g;
  LLVMValueRef copy =
      gpu_start_function(g, "adjit.copy_variables", LLVMFunctionType(g->nothing, &g->pointer, 1, false));
  VEC_EACH (v, c->all)
    if (v->is_private) copy_for_item(g, v, LLVMGetParam(copy, 0));
  LLVMBuildRetVoid(g->builder);
  LLVMValueRef start = gpu_start_function(
      g, GPU_START_ITEM, LLVMFunctionType(g->nothing, (LLVMTypeRef[]){g->pointer, g->pointer}, 2, false));
  for (unsigned i = 0; i < 2 && g->plan->variables.count; i++) {
    c->blocks[i] = LLVMAddGlobal(g->module, g->pointer, "adjit.variables");
    LLVMSetInitializer(c->blocks[i], LLVMConstNull(g->pointer));
    LLVMSetLinkage(c->blocks[i], LLVMInternalLinkage);
    LLVMSetThreadLocal(c->blocks[i], true);
    LLVMBuildStore(g->builder, LLVMGetParam(start, i), c->blocks[i]);
  }
  gpu_call(g, copy, GPU_VALUES(LLVMGetParam(start, 0)));
  LLVMBuildRetVoid(g->builder);
}

static LLVMValueRef locate(pool *p, LLVMBuilderRef builder, LLVMValueRef global, void *context) {
  (void)p;
  const carrier *c = context;
  const candidate *v = map_get(&c->candidates, global);
  gpu_generator there = *c->g;
  there.builder = builder;
  return gpu_offset(&there, LLVMBuildLoad2(builder, there.pointer, c->blocks[v->is_private], ""),
                    gpu_number(&there, v->is_private ? v->private_offset : v->offset));
}

// On the host a constant keeps its one address, unless it leads to a function, as the program's own copy of
// that would use the program's variables.
static void take_definitions(const carrier *c) {
  value_list all = jit_globals(c->g->pool, c->g->module);
  VEC_EACH (global, all) {
    const candidate *v = map_get(&c->candidates, global);
    if (LLVMGetLinkage(global) == LLVMAvailableExternallyLinkage &&
        (!c->g->plan->on_host || !v || v->pointers.count))
      LLVMSetLinkage(global, LLVMInternalLinkage);
  }
}

void gpu_carry_variables(gpu_generator *g) {
  carrier c = {.g = g};
  g->private_alignment = sizeof(uint64_t);
  choose(&c);
  VEC_EACH (v, c.all)
    if (is_carried(&c, v)) lay_out(g, v);
  define_start(&c);
  if (stands_alone(&c)) take_definitions(&c);
  value_list carried = {0};
  VEC_EACH (v, c.all)
    if (is_carried(&c, v)) VEC_PUSH(g->pool, carried, v->global);
  VEC_EACH (global, carried) {
    LLVMSetInitializer(global, NULL);
    LLVMSetLinkage(global, LLVMExternalLinkage);
  }
  VEC_EACH (global, carried) jit_relocate(g->pool, global, locate, &c);
}
