// Carries values between the types that a marker's caller chose and those that its function has.
#include "ad/enzyme/site.h"
#include "base/llvm/attributes.h"

marking mark_start(pool *pool, LLVMModuleRef module) {
  marking m = {prep_start(pool, module), ad_new_context(pool, module, NULL)};
  m.ad.builder = m.p.builder;
  return m;
}

bool mark_is_void(LLVMTypeRef type) { return LLVMGetTypeKind(type) == LLVMVoidTypeKind; }

LLVMTypeRef mark_sret_type(LLVMValueRef function_or_call) {
  LLVMAttributeRef sret = attribute_find(function_or_call, 1, "sret");
  return sret ? LLVMGetTypeAttributeValue(sret) : NULL;
}

static bool is_word(LLVMTypeRef type) { return ir_is_integer(type) || ir_is_pointer(type); }
static bool is_scalar(LLVMTypeRef type) { return is_word(type) || ir_is_float(type); }

static bool are_alike(LLVMTypeRef a, LLVMTypeRef b) {
  return (ir_is_float(a) && ir_is_float(b)) || (is_word(a) && is_word(b));
}

bool mark_can_convert(marking *m, LLVMTypeRef from, LLVMTypeRef to) {
  if (is_scalar(from) && is_scalar(to)) return are_alike(from, to);
  return LLVMTypeIsSized(from) && ir_size(&m->ad, from) == ir_size(&m->ad, to);
}

LLVMValueRef mark_convert(marking *m, LLVMValueRef value, LLVMTypeRef to) {
  LLVMBuilderRef b = m->p.builder;
  LLVMTypeRef from = LLVMTypeOf(value);
  if (from == to) return value;
  if (!are_alike(from, to)) return LLVMBuildLoad2(b, to, mark_slot_holding(m, value), "");
  if (ir_is_float(to)) return LLVMBuildFPCast(b, value, to, "");
  if (ir_is_pointer(from)) return LLVMBuildPtrToInt(b, value, to, "");
  if (ir_is_pointer(to)) return LLVMBuildIntToPtr(b, value, to, "");
  return LLVMBuildIntCast2(b, value, to, from != m->ad.i1, "");
}

enum { SLOT_ALIGNMENT = 64 }; // an `sret` type doesn't show what its C type asked for

static void fill(marking *m, mark_piece piece, unsigned byte) {
  LLVMBuildMemSet(m->p.builder, piece.address, LLVMConstInt(m->p.i8, byte, false),
                  ad_word(&m->ad, (uint64_t)ir_size(&m->ad, piece.type)), 1);
}

LLVMValueRef mark_zeroed_slot(marking *m, LLVMTypeRef type) {
  LLVMValueRef slot = prep_slot(m->p.builder, type, is_scalar(type) ? 0 : SLOT_ALIGNMENT);
  fill(m, (mark_piece){type, slot}, 0);
  return slot;
}

LLVMValueRef mark_slot_holding(marking *m, LLVMValueRef value) {
  return prep_slot_holding(&m->p, value, SLOT_ALIGNMENT);
}

static mark_pieces scalars_in(marking *m, const mark_piece *pieces, size_t count) {
  mark_pieces all = {0};
  for (size_t i = 0; i < count; i++)
    PREP_EACH (scalar, ad_scalars_of(&m->ad, pieces[i].type))
      VEC_PUSH(m->p.pool, all,
               ((mark_piece){scalar.type, prep_offset(&m->p, pieces[i].address, (uint64_t)scalar.offset)}));
  return all;
}

// What has no source is all ones, which makes a float a NaN.
static void deliver_bytes(marking *m, mark_pieces pieces, mark_piece to) {
  mark_types members = {0};
  VEC_EACH (piece, pieces) VEC_PUSH(m->p.pool, members, piece.type);
  LLVMTypeRef whole = LLVMStructTypeInContext(m->p.context, members.at, (unsigned)members.count, false);
  fill(m, to, 0xff);
  VEC_EACH_INDEXED (piece, i, pieces) {
    const int64_t offset = (int64_t)LLVMOffsetOfElement(m->p.layout, whole, (unsigned)i),
                  room = ir_size(&m->ad, to.type) - offset, size = ir_size(&m->ad, piece.type);
    if (room > 0)
      LLVMBuildMemCpy(m->p.builder, prep_offset(&m->p, to.address, (uint64_t)offset), 1, piece.address, 1,
                      ad_word(&m->ad, (uint64_t)(size < room ? size : room)));
  }
}

void mark_deliver(marking *m, mark_pieces pieces, mark_piece to) {
  const mark_pieces given = scalars_in(m, pieces.at, pieces.count), wanted = scalars_in(m, &to, 1);
  bool alike = wanted.count <= given.count;
  for (size_t i = 0; alike && i < wanted.count; i++)
    alike = given.at[i].type == wanted.at[i].type ||
            (ir_is_float(given.at[i].type) && ir_is_float(wanted.at[i].type));
  if (!alike) deliver_bytes(m, pieces, to);
  for (size_t i = 0; alike && i < wanted.count; i++) {
    LLVMValueRef value = value_build_load(m->p.builder, given.at[i].type, given.at[i].address);
    value_build_store(m->p.builder, mark_convert(m, value, wanted.at[i].type), wanted.at[i].address);
  }
}

void mark_fail(marking *m, const char *message) {
  ad_call(&m->ad, "adjit_rt_escalate", NULL, AD_VALUES(LLVMBuildGlobalString(m->p.builder, message, "")));
  LLVMBuildUnreachable(m->p.builder);
}

LLVMValueRef mark_metadata(LLVMValueRef global, const char *name) {
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(global));
  size_t count = 0;
  LLVMValueMetadataEntry *entries = LLVMGlobalCopyAllMetadata(global, &count);
  LLVMMetadataRef found = NULL;
  for (unsigned i = 0; i < count; i++)
    if (LLVMValueMetadataEntriesGetKind(entries, i) == value_metadata_kind(context, name))
      found = LLVMValueMetadataEntriesGetMetadata(entries, i);
  LLVMDisposeValueMetadataEntries(entries);
  return found ? LLVMMetadataAsValue(context, found) : NULL;
}

LLVMValueRef mark_named_by(LLVMValueRef global, const char *name) {
  LLVMValueRef node = mark_metadata(global, name), named = NULL;
  if (node && LLVMGetMDNodeNumOperands(node) == 1) LLVMGetMDNodeOperands(node, &named);
  return named;
}
