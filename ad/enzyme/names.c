// Recognises markers and annotations by their names.
#include "ad/enzyme/site.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const char marker_prefix[] = "__enzyme_", word_prefix[] = "enzyme_";

// Matched anywhere in a name, so that templates and suffixed names are found.
static const struct {
  const char *name;
  mark_kind kind;
} markers[] = {{"__enzyme_autodiff", MARK_AUTODIFF},
               {"__enzyme_fwddiff", MARK_FWDDIFF},
               {"__enzyme_augmentfwd", MARK_AUGMENT},
               {"__enzyme_reverse", MARK_REVERSE},
               {"__enzyme_fwdsplit", MARK_FWDSPLIT},
               {"__enzyme_augmentsize", MARK_TAPE_SIZE},
               {"__enzyme_double", MARK_HINT},
               {"__enzyme_float", MARK_HINT},
               {"__enzyme_integer", MARK_HINT},
               {"__enzyme_pointer", MARK_HINT},
               {"__enzyme_iter", MARK_ITERATIONS},
               {"__enzyme_virtualreverse", MARK_IDENTITY},
               {"__enzyme_ignore_derivatives", MARK_STOP}};

static const struct {
  const char *names;
  mark_word word;
} words[] = {{"const", WORD_CONST},
             {"out", WORD_OUT},
             {"dup", WORD_DUP},
             {"dupnoneed", WORD_DUPNONEED},
             {"dupv", WORD_DUPV},
             {"dupnoneedv", WORD_DUPNONEEDV},
             {"width", WORD_WIDTH},
             {"tape", WORD_TAPE},
             {"allocated", WORD_ALLOCATED},
             {"interleave", WORD_INTERLEAVE},
             {"primal_return", WORD_PRIMAL_RETURN},
             {"noret", WORD_NO_RETURN},
             {"const_return", WORD_CONST_RETURN},
             {"nofree", WORD_NO_FREE},
             {"runtime_activity", WORD_RUNTIME_ACTIVITY},
             {"active_return dup_return strong_zero not_overwritten", WORD_HINT},
             {"byref", WORD_UNKNOWN}};

mark_kind mark_kind_of(LLVMValueRef function) {
  const char *name = value_name(function);
  if (!strstr(name, marker_prefix) || text_starts_with(name, "adjit.")) return MARK_NONE;
  for (size_t i = 0; i < COUNT_OF(markers); i++)
    if (strstr(name, markers[i].name)) return markers[i].kind;
  return LLVMIsDeclaration(function) ? MARK_UNKNOWN : MARK_NONE;
}

bool ad_has_markers(pool *p, LLVMModuleRef program) {
  for (LLVMValueRef f = LLVMGetFirstFunction(program); f; f = LLVMGetNextFunction(f))
    if (mark_kind_of(f) != MARK_NONE) return true;
  for (LLVMValueRef g = LLVMGetFirstGlobal(program); g; g = LLVMGetNextGlobal(g))
    if (strstr(value_name(g), marker_prefix)) return true;
  return mark_has_attributes(p, program);
}

value_list mark_sites(marking *m) {
  value_list sites = {0};
  for (LLVMValueRef f = LLVMGetFirstFunction(m->p.module); f; f = LLVMGetNextFunction(f))
    PREP_EACH (user, mark_kind_of(f) == MARK_NONE ? (value_list){0} : value_users(m->p.pool, f))
      if (value_is_call(user) && LLVMGetCalledValue(user) == f) VEC_PUSH(m->p.pool, sites, user);
  return sites;
}

LLVMValueRef mark_bare(LLVMValueRef value) {
  while (LLVMIsAConstantExpr(value) || LLVMIsACastInst(value)) {
    const LLVMOpcode op =
        LLVMIsAConstantExpr(value) ? LLVMGetConstOpcode(value) : LLVMGetInstructionOpcode(value);
    if (op != LLVMPtrToInt && op != LLVMIntToPtr && op != LLVMZExt && op != LLVMSExt && op != LLVMTrunc)
      break;
    value = LLVMGetOperand(value, 0);
  }
  return LLVMIsAGlobalAlias(value) ? LLVMAliasGetAliasee(value) : value;
}

// C++ puts a length before a name, C puts a local static's function there, and a link may add a number.
static const char *unmangled(marking *m, const char *symbol) {
  const char *start = NULL;
  for (const char *at = symbol; (at = strstr(at, word_prefix)); at++) start = at;
  if (!start) return "";
  const char *digits = start;
  while (digits > symbol && digits[-1] >= '0' && digits[-1] <= '9') digits--;
  if (text_starts_with(symbol, "_Z") && digits < start)
    return pool_format(m->p.pool, "%.*s", (int)strtol(digits, NULL, 10), start);
  if (start > symbol && start[-1] != '.') return "";
  return pool_format(m->p.pool, "%.*s", (int)strcspn(start, "."), start);
}

static const char *spelling_of(marking *m, LLVMValueRef value) {
  unsigned length = 0;
  const char *text = LLVMIsAMDString(value) ? LLVMGetMDString(value, &length) : NULL;
  if (text) return pool_format(m->p.pool, "%.*s", (int)length, text);
  return LLVMIsAGlobalVariable(value) ? unmangled(m, value_name(value)) : "";
}

mark_word mark_word_of(marking *m, LLVMValueRef value, const char **name) {
  value = mark_bare(value);
  const bool is_literal =
      LLVMIsAGlobalVariable(value) && LLVMIsGlobalConstant(value) && *value_text(m->p.pool, value, "");
  if (LLVMIsALoadInst(value)) value = LLVMGetOperand(value, 0);
  const char *spelling = is_literal ? value_text(m->p.pool, value, "") : spelling_of(m, value);
  if (name) *name = spelling;
  for (size_t i = 0; text_starts_with(spelling, word_prefix) && i < COUNT_OF(words); i++)
    if (text_list_has(words[i].names, ' ', spelling + strlen(word_prefix))) return words[i].word;
  // A program's own data may have such a name too, but it would define that.
  const bool foreign = LLVMIsAMDString(value) ||
                       (*spelling && LLVMIsDeclaration(value) && LLVMGlobalGetValueType(value) == m->p.i32);
  return foreign ? WORD_UNKNOWN : WORD_NONE;
}

static bool add_choices(marking *m, LLVMValueRef value, value_list *choices, map *seen) {
  value = mark_bare(value);
  if (!prep_is_new(&m->p, seen, value)) return true;
  if (!LLVMIsAPHINode(value) && !LLVMIsASelectInst(value)) {
    VEC_PUSH(m->p.pool, *choices, value);
    return LLVMIsAGlobalVariable(value) && mark_word_of(m, value, NULL) != WORD_NONE;
  }
  for (int i = LLVMIsASelectInst(value) != NULL; i < LLVMGetNumOperands(value); i++)
    if (!add_choices(m, LLVMGetOperand(value, (unsigned)i), choices, seen)) return false;
  return true;
}

value_list mark_choices_of(marking *m, LLVMValueRef value) {
  value_list choices = {0};
  const bool chosen = LLVMIsAPHINode(mark_bare(value)) || LLVMIsASelectInst(mark_bare(value));
  return chosen && add_choices(m, value, &choices, &(map){0}) ? choices : (value_list){0};
}
