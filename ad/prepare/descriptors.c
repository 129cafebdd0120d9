// Calls the model of a function of flang's runtime, with what is certain of each descriptor among the
// arguments. flang gives every descriptor a type that shows its rank, and whether its elements are derived.
#include "ad/models/fortran_facts.h"
#include "ad/prepare/fortran.h"
#include "base/llvm/flang.h"

#include <string.h>

enum { HEAD_MEMBERS = 7, ASSUMED_RANK = 15, MAX_DEPTH = 6 };

typedef struct {
  int rank; // or -1
  bool intrinsic;
  LLVMValueRef declared, initial;
} description;

static const description nothing = {.rank = -1};

static bool is_kind(LLVMTypeRef type, LLVMTypeKind kind) { return LLVMGetTypeKind(type) == kind; }

static bool is_descriptor(preparer *p, LLVMTypeRef type) {
  const LLVMTypeRef head[HEAD_MEMBERS] = {p->pointer, p->i64, p->i32, p->i8, p->i8, p->i8, p->i8};
  bool matches = is_kind(type, LLVMStructTypeKind) && LLVMCountStructElementTypes(type) >= HEAD_MEMBERS;
  for (unsigned i = 0; matches && i < HEAD_MEMBERS; i++)
    matches = LLVMStructGetTypeAtIndex(type, i) == head[i];
  return matches;
}

// A variable starts with its declared type.
static description read_descriptor(LLVMTypeRef type, LLVMValueRef initial) {
  const unsigned count = LLVMCountStructElementTypes(type);
  LLVMTypeRef dimensions = count > HEAD_MEMBERS ? LLVMStructGetTypeAtIndex(type, HEAD_MEMBERS) : type;
  const int rank = is_kind(dimensions, LLVMArrayTypeKind) ? (int)LLVMGetArrayLength2(dimensions) : 0;
  const unsigned addendum = HEAD_MEMBERS + (rank > 0);
  LLVMValueRef table = initial && count > addendum ? LLVMGetAggregateElement(initial, addendum) : NULL;
  return (description){rank == ASSUMED_RANK ? -1 : rank, count == addendum, LLVMIsAGlobalVariable(table),
                       initial};
}

static description find_in(preparer *p, LLVMTypeRef type, LLVMValueRef initial, uint64_t offset) {
  if (!LLVMTypeIsSized(type) || offset >= LLVMABISizeOfType(p->layout, type)) return nothing;
  if (is_descriptor(p, type)) return offset ? nothing : read_descriptor(type, initial);
  if (is_kind(type, LLVMArrayTypeKind))
    return find_in(p, LLVMGetElementType(type), initial ? LLVMGetAggregateElement(initial, 0) : NULL,
                   offset % LLVMABISizeOfType(p->layout, LLVMGetElementType(type)));
  if (!is_kind(type, LLVMStructTypeKind)) return nothing;
  const unsigned member = LLVMElementAtOffset(p->layout, type, offset);
  return find_in(p, LLVMStructGetTypeAtIndex(type, member),
                 initial ? LLVMGetAggregateElement(initial, member) : NULL,
                 offset - LLVMOffsetOfElement(p->layout, type, member));
}

// Where an address lies in the element that its first index picks. Other indices that vary count as 0.
static uint64_t offset_in_element(preparer *p, LLVMValueRef address) {
  LLVMTypeRef type = LLVMGetGEPSourceElementType(address);
  uint64_t offset = 0;
  for (unsigned k = 2; k < (unsigned)LLVMGetNumOperands(address); k++) {
    LLVMValueRef index = LLVMIsAConstantInt(LLVMGetOperand(address, k));
    if (!is_kind(type, LLVMStructTypeKind)) {
      type = LLVMGetElementType(type);
      continue;
    }
    const unsigned member = index ? (unsigned)LLVMConstIntGetZExtValue(index) : 0;
    offset += LLVMOffsetOfElement(p->layout, type, member);
    type = LLVMStructGetTypeAtIndex(type, member);
  }
  return offset;
}

// A polymorphic variable's element may be longer than the type that it is indexed as, but starts like it.
static description describe(preparer *p, LLVMValueRef pointer, uint64_t offset, int depth) {
  if (LLVMIsAAllocaInst(pointer)) return find_in(p, LLVMGetAllocatedType(pointer), NULL, offset);
  if (LLVMIsAGlobalVariable(pointer))
    return find_in(p, LLVMGlobalGetValueType(pointer), LLVMGetInitializer(pointer), offset);
  if (!value_is_offset(pointer) || depth == MAX_DEPTH) return nothing;
  LLVMTypeRef type = LLVMGetGEPSourceElementType(pointer);
  LLVMValueRef base = LLVMGetOperand(pointer, 0), step = LLVMIsAConstantInt(LLVMGetOperand(pointer, 1));
  if (type == p->i8)
    return step ? describe(p, base, offset + (uint64_t)LLVMConstIntGetSExtValue(step), depth + 1) : nothing;
  offset += offset_in_element(p, pointer);
  const description outer = step && LLVMIsNull(step) ? describe(p, base, offset, depth + 1) : nothing;
  return outer.rank >= 0 ? outer : find_in(p, type, NULL, offset);
}

// An object whose type the module lacks fails the entry before its length is used.
static LLVMValueRef facts_of(preparer *p, description d, unsigned version) {
  enum { LENGTH = 1, CODE = 4, ATTRIBUTE = 5 };
  _Static_assert(offsetof(facts, version) == 4 * sizeof(int) + sizeof(void *) + sizeof(long),
                 "the members listed here");
  const bool fixed = d.intrinsic || (d.declared && !fortran_is_extended(p, d.declared));
  LLVMValueRef members[] = {
      LLVMConstInt(p->i32, (uint64_t)d.rank, true),
      LLVMConstInt(p->i32, d.intrinsic, false),
      d.declared ? d.declared : LLVMConstNull(p->pointer),
      LLVMConstInt(p->i64, fixed ? fortran_number_in(d.initial, LENGTH) : 0, false),
      LLVMConstInt(p->i32, fixed ? fortran_number_in(d.initial, CODE) : 0, false),
      LLVMConstInt(p->i32, fortran_number_in(d.initial, ATTRIBUTE) == ALLOCATABLE, false),
      LLVMConstInt(p->i32, version, false)};
  return LLVMConstStructInContext(p->context, members, COUNT_OF(members), false);
}

static LLVMValueRef list_facts(preparer *p, LLVMValueRef call) {
  const unsigned version = fortran_is_19(p) ? VERSION_OF_FLANG_19 : VERSION_OF_FLANG_22;
  const unsigned count = LLVMGetNumArgOperands(call);
  LLVMValueRef *all = POOL_ARRAY(p->pool, LLVMValueRef, count);
  for (unsigned i = 0; i < count; i++)
    all[i] = facts_of(p, describe(p, LLVMGetOperand(call, i), 0, 0), version);
  LLVMValueRef list = LLVMConstArray2(LLVMTypeOf(all[0]), all, count);
  return value_add_constant(p->module, list, "facts");
}

bool fortran_is_19(preparer *p) { return flang_versions_of(p->pool, p->module).oldest == 19; }

// Only the models know the layout of descriptors, so a program that needs none may come from any flang.
static void check_version(preparer *p, LLVMValueRef call) {
  const flang_versions flang = flang_versions_of(p->pool, p->module);
  const char *callee = value_name(LLVMGetCalledValue(call));
  if (flang.oldest != flang.newest)
    prep_refuse(
        p, call,
        pool_format(p->pool,
                    "it calls '%s' in a program that mixes flang %u with flang %u, whose runtimes differ",
                    callee, flang.oldest, flang.newest),
        "compile all of its Fortran with one version");
  if (flang.oldest && flang.oldest != 19 && flang.oldest != 22)
    prep_refuse(p, call,
                pool_format(p->pool, "it calls '%s' of flang %u, whose runtime adjit doesn't know", callee,
                            flang.oldest),
                "compile it with flang 22 or 19");
}

// The pointers of a model that reads one number are plain.
static bool takes_descriptors(preparer *p, LLVMValueRef model) {
  if (strstr(value_name(model), "InputReal") || strstr(value_name(model), "InputComplex")) return false;
  for (unsigned i = 1; i < LLVMCountParams(model); i++)
    if (LLVMTypeOf(LLVMGetParam(model, i)) == p->pointer) return true;
  return false;
}

// flang 19's subroutines return `{}`.
static LLVMTypeRef result_of(LLVMValueRef function) {
  LLVMTypeRef type = LLVMGetReturnType(LLVMGlobalGetValueType(function));
  const bool is_empty = is_kind(type, LLVMStructTypeKind) && !LLVMCountStructElementTypes(type);
  return is_empty ? LLVMVoidTypeInContext(LLVMGetTypeContext(type)) : type;
}

bool fortran_model_fits(LLVMValueRef model, LLVMValueRef function) {
  const unsigned count = LLVMCountParams(model) - 1;
  bool fits = count <= LLVMCountParams(function) && result_of(model) == result_of(function);
  for (unsigned i = 0; fits && i < count; i++)
    fits = LLVMTypeOf(LLVMGetParam(model, i + 1)) == LLVMTypeOf(LLVMGetParam(function, i));
  return fits;
}

void fortran_call_model(preparer *p, LLVMValueRef call, LLVMValueRef model) {
  const unsigned count = LLVMCountParams(model);
  LLVMValueRef *arguments = POOL_ARRAY(p->pool, LLVMValueRef, count);
  if (takes_descriptors(p, model)) check_version(p, call);
  arguments[0] = list_facts(p, call);
  for (unsigned i = 1; i < count; i++) arguments[i] = LLVMGetOperand(call, i - 1);
  prep_before(p, call);
  LLVMValueRef result = prep_call(p, model, arguments, count);
  prep_replace(call, LLVMTypeOf(result) == LLVMTypeOf(call) ? result : LLVMConstNull(LLVMTypeOf(call)));
}
