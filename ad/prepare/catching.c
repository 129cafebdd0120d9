// Reads type_info objects as the Itanium C++ ABI lays them out.
#include "ad/prepare/catching.h"
#include "base/text.h"

#include <string.h>

// The classes whose type_info is in the library, by their mangled names. Each is at the start of its base.
static const struct {
  const char *name, *base, *thrower;
} library_classes[] = {
    {"St9exception", NULL, NULL},
    {"St11logic_error", "St9exception", "_ZSt19__throw_logic_errorPKc"},
    {"St12domain_error", "St11logic_error", "_ZSt20__throw_domain_errorPKc"},
    {"St16invalid_argument", "St11logic_error", "_ZSt24__throw_invalid_argumentPKc"},
    {"St12length_error", "St11logic_error", "_ZSt20__throw_length_errorPKc"},
    {"St12out_of_range", "St11logic_error", "_ZSt20__throw_out_of_rangePKc"},
    {"St12out_of_range", "St11logic_error", "_ZSt24__throw_out_of_range_fmtPKcz"},
    {"St12future_error", "St11logic_error", NULL},
    {"St13runtime_error", "St9exception", "_ZSt21__throw_runtime_errorPKc"},
    {"St11range_error", "St13runtime_error", "_ZSt19__throw_range_errorPKc"},
    {"St14overflow_error", "St13runtime_error", "_ZSt22__throw_overflow_errorPKc"},
    {"St15underflow_error", "St13runtime_error", "_ZSt23__throw_underflow_errorPKc"},
    {"St11regex_error", "St13runtime_error", NULL},
    {"St12system_error", "St13runtime_error", NULL},
    {"NSt8ios_base7failureB5cxx11E", "St12system_error", NULL},
    {"St9bad_alloc", "St9exception", "_ZSt17__throw_bad_allocv"},
    {"St20bad_array_new_length", "St9bad_alloc", "_ZSt28__throw_bad_array_new_lengthv"},
    {"St8bad_cast", "St9exception", "__cxa_bad_cast"},
    {"St10bad_typeid", "St9exception", NULL},
    {"St12bad_weak_ptr", "St9exception", NULL},
    {"St13bad_exception", "St9exception", NULL},
    {"St17bad_function_call", "St9exception", "_ZSt25__throw_bad_function_callv"},
};

static const char type_prefix[] = "_ZTI";

static const char *mangled(LLVMValueRef type) {
  return text_starts_with(value_name(type), type_prefix) ? value_name(type) + strlen(type_prefix) : "";
}

bool catch_is_cxx(LLVMValueRef invoke) {
  return text_starts_with(value_name(LLVMGetPersonalityFn(prep_function_of(invoke))), "__gxx_");
}

LLVMValueRef catch_type_thrown_by(preparer *p, LLVMValueRef function) {
  for (size_t i = 0; i < COUNT_OF(library_classes); i++) {
    if (!library_classes[i].thrower || strcmp(library_classes[i].thrower, value_name(function)) != 0)
      continue;
    const char *name = pool_format(p->pool, "%s%s", type_prefix, library_classes[i].name);
    LLVMValueRef type = LLVMGetNamedGlobal(p->module, name);
    return type ? type : LLVMAddGlobal(p->module, p->pointer, name);
  }
  return NULL;
}

LLVMValueRef catch_selector(preparer *p, map *selectors, LLVMValueRef type) {
  if (!map_get(selectors, type))
    map_put(p->pool, selectors, type, LLVMConstInt(p->i32, selectors->count + 1, false));
  return map_get(selectors, type);
}

// A search for a class among the bases of a thrown one.
typedef struct {
  LLVMValueRef wanted;
  unsigned found;
  bool is_private, unknown;
  uint64_t offset;
} search;

enum { VIRTUAL = 1, PUBLIC = 2, OFFSET_SHIFT = 8 };

static void find(search *s, uint64_t offset, unsigned path) {
  s->found++;
  s->offset = offset;
  s->is_private = !(path & PUBLIC);
  s->unknown |= path & VIRTUAL;
}

static void search_library(search *s, const char *name, uint64_t offset, unsigned path) {
  for (size_t i = 0; i < COUNT_OF(library_classes); i++) {
    if (strcmp(library_classes[i].name, name) != 0) continue;
    const char *base = library_classes[i].base;
    if (base && strcmp(base, mangled(s->wanted)) == 0)
      find(s, offset, path);
    else if (base)
      search_library(s, base, offset, path);
    return;
  }
  s->unknown |= strlen(name) != 1; // a fundamental type has a one-letter name, and no base
}

// After the vtable and the name comes one base, or flags, a count, and pairs of a base and its place.
static void search_bases(search *s, LLVMValueRef type, uint64_t offset, unsigned path) {
  LLVMValueRef info = LLVMIsAGlobalVariable(type) ? LLVMGetInitializer(type) : NULL;
  if (type == s->wanted) {
    find(s, offset, path);
    return;
  }
  if (!LLVMIsAConstantStruct(info)) {
    search_library(s, mangled(type), offset, path);
    return;
  }
  unsigned count = (unsigned)LLVMGetNumOperands(info);
  if (count == 3) search_bases(s, LLVMGetOperand(info, 2), offset, path);
  for (unsigned i = 4; i + 1 < count && LLVMIsAConstantInt(LLVMGetOperand(info, i + 1)); i += 2) {
    uint64_t place = LLVMConstIntGetZExtValue(LLVMGetOperand(info, i + 1));
    unsigned further = (unsigned)((path & place & PUBLIC) | ((path | place) & VIRTUAL));
    search_bases(s, LLVMGetOperand(info, i), offset + (place >> OFFSET_SHIFT), further);
  }
}

static bool is_pointer(LLVMValueRef type) { return mangled(type)[0] == 'P'; }

static bool catches_everything(preparer *p, LLVMValueRef pad, LLVMValueRef clause) {
  bool is_filter = LLVMGetTypeKind(LLVMTypeOf(clause)) == LLVMArrayTypeKind;
  if (is_filter && LLVMGetArrayLength2(LLVMTypeOf(clause)))
    prep_refuse(p, pad, "it has a dynamic exception specification", "remove that, or use noexcept");
  return is_filter || LLVMIsNull(clause);
}

static LLVMValueRef selector_of(preparer *p, map *selectors, LLVMValueRef clause) {
  return LLVMTypeOf(clause) == p->pointer ? catch_selector(p, selectors, clause) : LLVMConstAllOnes(p->i32);
}

static bool catches(preparer *p, LLVMValueRef pad, LLVMValueRef clause, LLVMValueRef type, uint64_t *offset) {
  if (catches_everything(p, pad, clause) || clause == type) return true;
  if (is_pointer(type) && is_pointer(clause))
    prep_refuse(p, pad, "a thrown pointer may be converted to be caught",
                "catch exactly the type that is thrown");
  if (is_pointer(type) || is_pointer(clause)) return false;
  search s = {.wanted = clause};
  search_bases(&s, type, 0, PUBLIC);
  if (s.unknown)
    prep_refuse(p, pad,
                pool_format(p->pool, "the exception '%s' has a base that is virtual or not in the program",
                            mangled(type)),
                "catch it by its own type first, or add the class's definition to the program");
  *offset = s.offset;
  return s.found == 1 && !s.is_private;
}

catch_match catch_choose(preparer *p, LLVMValueRef pad, value_list thrown, map *selectors,
                         LLVMValueRef object, LLVMValueRef type) {
  LLVMBuilderRef b = p->builder;
  catch_match match = {LLVMConstNull(p->i32), object};
  VEC_EACH (candidate, thrown) {
    uint64_t offset = 0;
    unsigned i = 0;
    while (i < LLVMGetNumClauses(pad) && !catches(p, pad, LLVMGetClause(pad, i), candidate, &offset))
      i++, offset = 0;
    if (i == LLVMGetNumClauses(pad)) continue;
    LLVMValueRef clause = LLVMGetClause(pad, i), is_it = LLVMBuildICmp(b, LLVMIntEQ, type, candidate, "");
    match.selector = LLVMBuildSelect(b, is_it, selector_of(p, selectors, clause), match.selector, "");
    if (is_pointer(clause))
      match.value = LLVMBuildSelect(b, is_it, LLVMBuildLoad2(b, p->pointer, object, ""), match.value, "");
    else if (offset)
      match.value = LLVMBuildSelect(b, is_it, prep_offset(p, object, offset), match.value, "");
  }
  return match;
}

// The clauses are taken from the last, so that the first to match prevails.
catch_match catch_choose_real(preparer *p, LLVMValueRef pad, map *selectors, LLVMValueRef real,
                              catch_match otherwise) {
  LLVMBuilderRef b = p->builder;
  catch_match match = otherwise;
  for (unsigned i = LLVMGetNumClauses(pad); i-- > 0;) {
    LLVMValueRef clause = LLVMGetClause(pad, i);
    LLVMValueRef arguments[] = {real,
                                catches_everything(p, pad, clause) ? LLVMConstNull(p->pointer) : clause};
    LLVMValueRef value =
        prep_call_named(p, "adjit_exception_match", p->pointer, arguments, COUNT_OF(arguments));
    LLVMValueRef caught = LLVMBuildIsNotNull(b, value, "");
    if (is_pointer(clause)) {
      LLVMValueRef nothing = value_add_constant(p->module, LLVMConstNull(p->pointer), "no.pointer");
      value = LLVMBuildLoad2(b, p->pointer, LLVMBuildSelect(b, caught, value, nothing, ""), "");
    }
    match.selector = LLVMBuildSelect(b, caught, selector_of(p, selectors, clause), match.selector, "");
    match.value = LLVMBuildSelect(b, caught, value, match.value, "");
  }
  return match;
}
