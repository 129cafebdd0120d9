// Builds the loop over items. A GPU's threads stride through them; the host gives each call a range.
#include "base/llvm/attributes.h"
#include "gpu/generator/generate.h"

#include "ad/extensions/maps/maps.h"

typedef struct {
  gpu_generator *g;
  LLVMValueRef *words;
  LLVMValueRef private_variables;
  LLVMValueRef *sums; // by slot: where this thread sums the adjoints of a shared value
} frame;

static LLVMTypeRef *word_types(const gpu_generator *g) {
  LLVMTypeRef *types = POOL_ARRAY(g->pool, LLVMTypeRef, g->plan->words);
  for (size_t i = 0; i < g->plan->words; i++)
    types[i] = i >= GPU_ARENA && i < GPU_FIXED_WORDS ? g->pointer : g->word;
  VEC_EACH (slot, g->plan->slots)
    if (!gpu_is_inline(slot)) types[slot.word] = g->pointer;
  return types;
}

static LLVMValueRef *declare(gpu_generator *g, const char *name) {
  LLVMTypeRef *types = word_types(g);
  LLVMValueRef *words = POOL_ARRAY(g->pool, LLVMValueRef, g->plan->words);
  g->kernel = gpu_start_function(g, name,
                                 g->plan->on_host
                                     ? LLVMFunctionType(g->nothing, &g->pointer, 1, false)
                                     : LLVMFunctionType(g->nothing, types, (unsigned)g->plan->words, false));
  for (unsigned i = 0; i < g->plan->words; i++)
    words[i] = g->plan->on_host
                   ? LLVMBuildLoad2(
                         g->builder, types[i],
                         gpu_offset(g, LLVMGetParam(g->kernel, 0), gpu_number(g, i * sizeof(uint64_t))), "")
                   : LLVMGetParam(g->kernel, i);
  return words;
}

// A launch checks that values are aligned as their scalars are.
static LLVMValueRef aligned(LLVMValueRef access, size_t size) {
  LLVMSetAlignment(access, (unsigned)gpu_alignment_of(size));
  return access;
}

static LLVMValueRef place_of(const frame *f, gpu_slot slot, LLVMValueRef item) {
  LLVMValueRef start = f->words[slot.word];
  return slot.shared
             ? start
             : gpu_offset(f->g, start, LLVMBuildMul(f->g->builder, item, f->words[slot.word + 1], ""));
}

static LLVMValueRef shared_value(const frame *f, gpu_slot slot, LLVMTypeRef type) {
  gpu_generator *g = f->g;
  const size_t count = gpu_round_up(slot.size, sizeof(uint64_t)) / sizeof(uint64_t);
  LLVMValueRef room = gpu_stack_slot(g, LLVMArrayType2(g->word, count), false);
  for (size_t i = 0; i < count; i++)
    LLVMBuildStore(g->builder, f->words[slot.word + i],
                   gpu_offset(g, room, gpu_number(g, i * sizeof(uint64_t))));
  return aligned(LLVMBuildLoad2(g->builder, type, room, ""), slot.size);
}

static LLVMValueRef argument(const frame *f, size_t index, LLVMTypeRef type, adjit_part part,
                             LLVMValueRef item) {
  const gpu_slot slot = f->g->plan->slots.at[index];
  if (!gpu_takes_part(slot, part)) return LLVMConstNull(type);
  if (gpu_is_inline(slot)) return shared_value(f, slot, type);
  if (f->sums[index]) return f->sums[index];
  LLVMValueRef place = place_of(f, slot, item);
  return slot.role == GPU_VALUE ? aligned(LLVMBuildLoad2(f->g->builder, type, place, ""), slot.size) : place;
}

static LLVMValueRef ask(const gpu_generator *g, const char *name) {
  return value_build_call(g->pool, g->builder, name, g->word, NULL, 0);
}

// Returns what the entry takes as its tape.
static LLVMValueRef start_tape(const frame *f, adjit_part part, LLVMValueRef item) {
  gpu_generator *g = f->g;
  LLVMValueRef arena = f->words[GPU_ARENA], room = f->words[GPU_ROOM];
  if (g->plan->on_host && part == ADJIT_WHOLE) return NULL;
  if (g->plan->on_host)
    return LLVMBuildLoad2(g->builder, g->pointer, LLVMBuildGEP2(g->builder, g->pointer, arena, &item, 1, ""),
                          "");
  LLVMValueRef number = part == ADJIT_WHOLE ? ask(g, "adjit_device_thread") : item;
  return value_build_call(g->pool, g->builder, "adjit_device_begin", g->pointer,
                          GPU_VALUES(arena, room, f->words[GPU_SLAB_COUNT], number, f->words[GPU_CONTROL]));
}

static void do_item(const frame *f, LLVMValueRef entry, adjit_part part, LLVMValueRef item) {
  gpu_generator *g = f->g;
  const size_t count = g->plan->slots.count - 1;
  LLVMValueRef *arguments = POOL_ARRAY(g->pool, LLVMValueRef, count + 1);
  arguments[count] = start_tape(f, part, item);
  gpu_call(g, LLVMGetNamedFunction(g->module, GPU_START_ITEM),
           GPU_VALUES(f->words[GPU_VARIABLES], f->private_variables));
  for (unsigned i = 0; i < count; i++)
    arguments[i] = argument(f, i, LLVMTypeOf(LLVMGetParam(entry, i)), part, item);
  LLVMValueRef result = gpu_call(g, entry, arguments, LLVMCountParams(entry));
  const gpu_slot slot = g->plan->slots.at[count];
  if (!slot.size || !gpu_takes_part(slot, part)) return;
  LLVMBasicBlockRef join = gpu_begin_if(g, LLVMBuildIsNotNull(g->builder, f->words[slot.word], ""));
  aligned(LLVMBuildStore(g->builder, result, place_of(f, slot, item)), slot.size);
  gpu_end_if(g, join);
}

void gpu_build_flush(gpu_generator *g, LLVMTypeRef type, LLVMValueRef sum, LLVMValueRef address) {
  LLVMValueRef value = LLVMBuildLoad2(g->builder, type, sum, "");
  LLVMBasicBlockRef join =
      gpu_begin_if(g, LLVMBuildFCmp(g->builder, LLVMRealUNE, value, LLVMConstNull(type), ""));
  value_build_call(g->pool, g->builder,
                   LLVMGetTypeKind(type) == LLVMDoubleTypeKind ? AD_ADD_DOUBLE : AD_ADD_FLOAT, g->nothing,
                   GPU_VALUES(address, value));
  gpu_end_if(g, join);
}

static LLVMTypeRef element_type(const gpu_generator *g, gpu_slot slot) {
  return (slot.element == sizeof(double) ? LLVMDoubleTypeInContext
                                         : LLVMFloatTypeInContext)(LLVMGetModuleContext(g->module));
}

static void flush_sums(const frame *f) {
  gpu_generator *g = f->g;
  VEC_EACH_INDEXED (slot, i, g->plan->slots)
    for (size_t at = 0; f->sums[i] && at < slot.size; at += slot.element)
      gpu_build_flush(g, element_type(g, slot), gpu_offset(g, f->sums[i], gpu_number(g, at)),
                      gpu_offset(g, f->words[slot.word], gpu_number(g, at)));
}

static void build_loop(const frame *f, LLVMValueRef entry, adjit_part part) {
  gpu_generator *g = f->g;
  const bool on_host = g->plan->on_host;
  LLVMValueRef first = f->words[GPU_FIRST],
               step = on_host ? gpu_number(g, 1) : ask(g, "adjit_device_threads");
  if (!on_host) first = LLVMBuildAdd(g->builder, first, ask(g, "adjit_device_thread"), "");
  LLVMBasicBlockRef before = LLVMGetInsertBlock(g->builder), test = gpu_new_block(g);
  gpu_end_if(g, test);
  LLVMValueRef item = LLVMBuildPhi(g->builder, g->word, "item");
  LLVMBasicBlockRef after =
      gpu_begin_if(g, LLVMBuildICmp(g->builder, LLVMIntULT, item, f->words[GPU_END], ""));
  do_item(f, entry, part, item);
  LLVMAddIncoming(item, (LLVMValueRef[]){first, LLVMBuildNUWAdd(g->builder, item, step, "")},
                  (LLVMBasicBlockRef[]){before, LLVMGetInsertBlock(g->builder)}, 2);
  LLVMBuildBr(g->builder, test);
  LLVMPositionBuilderAtEnd(g->builder, after);
}

static LLVMValueRef private_variables(gpu_generator *g, const LLVMValueRef *words) {
  if (g->plan->on_host) g->plan->scratch_bytes = g->private_bytes;
  if (g->plan->on_host) return words[GPU_SCRATCH];
  LLVMValueRef block =
      gpu_stack_slot(g, LLVMArrayType2(g->word, (g->private_bytes / sizeof(uint64_t)) + 1), false);
  LLVMSetAlignment(block, (unsigned)g->private_alignment);
  return block;
}

void gpu_build_kernel(gpu_generator *g, const char *const entries[3], const char *name) {
  frame f = {g, declare(g, name), NULL, POOL_ARRAY(g->pool, LLVMValueRef, g->plan->slots.count)};
  f.private_variables = private_variables(g, f.words);
  VEC_EACH_INDEXED (slot, i, g->plan->slots)
    if (slot.role == GPU_COMPANION && slot.element)
      f.sums[i] = gpu_stack_slot(g, LLVMArrayType2(element_type(g, slot), slot.size / slot.element), true);
  for (size_t part = 0; part < 3; part++) {
    if (!entries[part]) continue;
    LLVMBasicBlockRef join = g->plan->split
                                 ? gpu_begin_if(g, LLVMBuildICmp(g->builder, LLVMIntEQ, f.words[GPU_PART],
                                                                 gpu_number(g, part), ""))
                                 : NULL;
    build_loop(&f, LLVMGetNamedFunction(g->module, entries[part]), (adjit_part)part);
    if (join) gpu_end_if(g, join);
  }
  flush_sums(&f);
  LLVMBuildRetVoid(g->builder);
}
