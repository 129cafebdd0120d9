// What to assume of the caller's bytes that the function copies, but never uses as anything.
#include "ad/memory/memory.h"
#include "base/llvm/attributes.h"
#include "base/llvm/debug_types.h"

#include <string.h>

enum { EITHER = AD_HOLDS_FLOAT | AD_HOLDS_DOUBLE };

static LLVMValueRef metadata_of(const ad_context *ad, LLVMValueRef inst, const char *name) {
  return LLVMGetMetadata(inst, value_metadata_kind(ad->llvm, name));
}

// From the name of a C type in clang's alias information.
static unsigned kind_of_type(ad_context *ad, LLVMValueRef type) {
  static const struct {
    const char *prefix;
    unsigned kind;
  } names[] = {{"double", AD_HOLDS_DOUBLE}, {"float", AD_HOLDS_FLOAT},  {"long double", AD_HOLDS_LONG_DOUBLE},
               {"any p", AD_HOLDS_POINTER}, {"p1 ", AD_HOLDS_POINTER},  {"p2 ", AD_HOLDS_POINTER},
               {"int", AD_HOLDS_INTEGER},   {"long", AD_HOLDS_INTEGER}, {"short", AD_HOLDS_INTEGER}};
  unsigned count = 0, length = 0;
  LLVMValueRef name = *value_node_operands(ad->pool, type, &count);
  const char *text = name ? LLVMGetMDString(name, &length) : NULL;
  for (size_t i = 0; text && i < COUNT_OF(names); i++)
    if (length >= strlen(names[i].prefix) && strncmp(text, names[i].prefix, strlen(names[i].prefix)) == 0)
      return names[i].kind;
  return 0;
}

static unsigned kind_in_tag(ad_context *ad, LLVMValueRef tag) {
  unsigned count = 0;
  LLVMValueRef *parts = value_node_operands(ad->pool, tag, &count);
  return count > 1 ? kind_of_type(ad, parts[1]) : 0;
}

bool ad_is_declared_double(ad_context *ad, const ir_inst *access) {
  return LLVMIsALoadInst(access->origin) &&
         kind_in_tag(ad, metadata_of(ad, access->origin, "tbaa")) == AD_HOLDS_DOUBLE;
}

bool ad_may_hide_activity(const ad_context *ad, const ad_node *node) {
  const ad_memory *m = ad->memory;
  return m->phase == AD_GUESSING && node->flags & (AD_DUAL | (m->globals_are_active ? AD_BEHIND_GLOBAL : 0) |
                                                   (m->writes_behind_globals ? AD_GLOBAL : 0));
}

void ad_note_fields(ad_context *ad, ad_ref ref, const ir_inst *copy) {
  if (!ad_may_hide_activity(ad, ad_resolve(ref).node)) return;
  const ad_congruence length = ad_congruence_of(copy->operands[2]);
  if (kind_in_tag(ad, metadata_of(ad, copy->origin, "tbaa")) == AD_HOLDS_DOUBLE ||
      (length.stride == 8 && copy->alignment >= 8 &&
       !attribute_text(ad_root(ad)->origin, TAKES_ALIGNED_FLOATS)))
    ad_set_flags(&ad->memory->graph, ref, AD_WORDS);
  unsigned count = 0;
  LLVMValueRef *fields = value_node_operands(ad->pool, metadata_of(ad, copy->origin, "tbaa.struct"), &count);
  for (unsigned i = 0; i + 2 < count && LLVMIsAConstantInt(fields[i]) && LLVMIsAConstantInt(fields[i + 1]);
       i += 3) {
    const unsigned kind = kind_in_tag(ad, fields[i + 2]);
    const int64_t offset = LLVMConstIntGetSExtValue(fields[i]),
                  size = LLVMConstIntGetSExtValue(fields[i + 1]);
    ad_cell *cell = kind && size > 0
                        ? ad_cell_at(&ad->memory->graph, (ad_ref){ref.node, ref.offset + offset}, size)
                        : NULL;
    if (cell)
      ad_add_kinds(&ad->memory->graph, &cell->slot, cell->slot.kinds && cell->size == size ? 0 : kind);
  }
}

static unsigned sizes_in(ad_context *ad, LLVMTypeRef type) {
  const LLVMTypeKind kind = LLVMGetTypeKind(type);
  if (kind == LLVMArrayTypeKind) return sizes_in(ad, LLVMGetElementType(type));
  unsigned kinds = type == ad->f32                                                     ? AD_HOLDS_FLOAT
                   : type == ad->f64 || type == ad->i64 || kind == LLVMPointerTypeKind ? AD_HOLDS_DOUBLE
                                                                                       : 0;
  for (unsigned i = 0; kind == LLVMStructTypeKind && i < LLVMCountStructElementTypes(type); i++)
    kinds |= sizes_in(ad, LLVMStructGetTypeAtIndex(type, i));
  return kinds;
}

// The same for clang's description of a struct: its name, then each member's type and offset.
static unsigned sizes_described(ad_context *ad, LLVMValueRef type, map *seen) {
  if (!type) return 0;
  unsigned *sizes = map_get(seen, type), count = 0;
  if (sizes) return *sizes;
  map_put(ad->pool, seen, type, sizes = POOL_NEW(ad->pool, unsigned));
  const unsigned kind = kind_of_type(ad, type);
  *sizes = kind == AD_HOLDS_POINTER ? AD_HOLDS_DOUBLE : kind & EITHER;
  LLVMValueRef *parts = value_node_operands(ad->pool, type, &count);
  for (unsigned i = 1; i + 1 < count; i += 2) *sizes |= sizes_described(ad, parts[i], seen);
  return *sizes;
}

static bool mixes_precisions(ad_context *ad) {
  const unsigned tbaa = value_metadata_kind(ad->llvm, "tbaa");
  bool shows_types = false;
  map seen = {0};
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f)) {
    shows_types |= attribute_find(f, LLVMAttributeFunctionIndex, "optnone") != NULL;
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(f); block; block = LLVMGetNextBasicBlock(block))
      for (LLVMValueRef inst = LLVMGetFirstInstruction(block); inst; inst = LLVMGetNextInstruction(inst)) {
        unsigned count = 0;
        LLVMValueRef tag = LLVMGetMetadata(inst, tbaa);
        const unsigned sizes = LLVMIsAGetElementPtrInst(inst)
                                   ? sizes_in(ad, LLVMGetGEPSourceElementType(inst))
                               : tag ? sizes_described(ad, *value_node_operands(ad->pool, tag, &count), &seen)
                                     : 0;
        if (sizes == EITHER) return true;
        shows_types |= tag && sizes;
      }
  }
  return !shows_types;
}

// Treating an integer as a float does no harm, and a pointer is told from a `double` at run time. That leaves
// one `double` against two `float`s. Aligned words are doubles among doubles that no struct mixes with
// floats, and in an array of words. Otherwise both kinds are assumed, and the tangent is moved as raw bits.
static unsigned guess(const ad_context *ad, const ad_node *node, const ad_cell *cell, unsigned neighbours) {
  const unsigned floats = neighbours & AD_FLOATS;
  if (cell->size == 4) return AD_HOLDS_FLOAT;
  if (cell->size < 4) return floats && !ad->mixes_precisions ? floats : floats | EITHER;
  const unsigned kinds = floats | (cell->alignment >= 8   ? AD_HOLDS_DOUBLE
                                   : cell->alignment == 4 ? AD_HOLDS_FLOAT
                                                          : 0);
  if (kinds != AD_HOLDS_DOUBLE) return kinds ? kinds : EITHER;
  const bool certain = node->flags & AD_WORDS || (floats && !ad->mixes_precisions);
  return (certain ? kinds : EITHER | AD_MAY_BE_PAIR) | (cell->read ? AD_HOLDS_POINTER : 0);
}

// Unless the caller gives them some, variables hold no kind of derivative that the code doesn't put there.
void ad_guess_contents(ad_context *ad, ad_node *node) {
  unsigned neighbours = 0;
  VEC_EACH (cell, node->cells) neighbours |= cell->slot.kinds & AD_GUESSED ? 0 : cell->slot.kinds;
  const bool only_doubles = !(node->flags & AD_DUAL) && !ad->request->active_global_count &&
                            ad->memory->globals_floats == AD_HOLDS_DOUBLE;
  VEC_EACH (cell, node->cells) {
    const unsigned kinds = !only_doubles    ? guess(ad, node, cell, neighbours)
                           : cell->size % 8 ? AD_HOLDS_DOUBLE
                                            : AD_HOLDS_DOUBLE | AD_HOLDS_POINTER;
    if (cell->slot.kinds) continue;
    if (kinds & AD_MAY_BE_PAIR && ad->memory->ambiguity != AD_AMBIGUITY_ALLOWED)
      ad->memory->ambiguity = AD_AMBIGUITY_WAITING;
    else
      ad_add_kinds(&ad->memory->graph, &cell->slot, kinds | AD_GUESSED);
  }
}

void ad_note_precisions(ad_context *ad) { ad->mixes_precisions = mixes_precisions(ad); }
