#include "api/embed/header.h"

#include "api/spec/spec.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define DIGITS "0123456789"

bool header_is_identifier(const char *text) {
  static const char keywords[] =
      "asm auto bool break case catch char class const continue default delete do double else enum extern "
      "false float for goto if inline int long namespace new operator register restrict return short signed "
      "sizeof static struct switch template this throw true try typedef typeof union unsigned void volatile "
      "while";
  return strspn(text, LETTERS) && !text[strspn(text, LETTERS DIGITS)] && !text_list_has(keywords, ' ', text);
}

const char *header_shadow(pool *p, const char *name, size_t index) {
  return pool_format(p, "%s_shadow_%zu", name, index);
}

// A name in IR may hold any byte, and none must end the comment that it is shown in.
static const char *quoted(pool *p, const char *name) {
  static const char plain[] = LETTERS DIGITS ".$";
  const char *text = "";
  for (size_t length = 0; name[length = strspn(name, plain)]; name += length + 1)
    text = pool_format(p, "%s%.*s%%%02X", text, (int)length, name, (unsigned char)name[length]);
  return pool_format(p, "`%s%s`", text, name);
}

typedef struct {
  pool *pool;
  const header_subject *subject;
  LLVMTargetDataRef layout;
} writer;

static const char *integer_type(const writer *w, unsigned bits, bool is_unsigned) {
  if (bits == 1) return "bool";
  if (bits == 128) return "__int128";
  unsigned width = 8;
  while (width < bits) width *= 2;
  return width > 64 ? NULL : pool_format(w->pool, "%sint%u_t", is_unsigned ? "u" : "", width);
}

// Null if C has no type that is passed as this one is.
static const char *scalar_type(const writer *w, LLVMTypeRef type, bool is_unsigned) {
  switch (LLVMGetTypeKind(type)) {
  case LLVMVoidTypeKind: return "void";
  case LLVMIntegerTypeKind: return integer_type(w, LLVMGetIntTypeWidth(type), is_unsigned);
  case LLVMHalfTypeKind: return "_Float16";
  case LLVMFloatTypeKind: return "float";
  case LLVMDoubleTypeKind: return "double";
  case LLVMX86_FP80TypeKind: return "long double";
  case LLVMFP128TypeKind: return "__float128";
  case LLVMPointerTypeKind: return "void *";
  case LLVMVectorTypeKind: {
    LLVMTypeRef element = LLVMGetElementType(type);
    const char *text =
        LLVMGetTypeKind(element) == LLVMPointerTypeKind ? NULL : scalar_type(w, element, false);
    unsigned long long size = LLVMABISizeOfType(w->layout, type);
    if (!text || size < 8 || LLVMSizeOfTypeInBits(w->layout, element) < 8) return NULL;
    return pool_format(w->pool, "%s __attribute__((vector_size(%llu)))", text, size);
  }
  default: return NULL;
  }
}

static const char *declarator(const writer *w, const char *type, const char *name) {
  return pool_format(w->pool, "%s%s%s", type, type[strlen(type) - 1] == '*' ? "" : " ", name);
}

// LLVM returns each member in a register of its own, as C does if each has a word to itself.
static const char *aggregate_type(const writer *w, LLVMTypeRef type) {
  unsigned count = LLVMCountStructElementTypes(type);
  const char *members = "";
  for (unsigned i = 0; i < count; i++) {
    LLVMTypeRef member = LLVMStructGetTypeAtIndex(type, i);
    if (count == 2 && LLVMGetTypeKind(member) == LLVMX86_FP80TypeKind &&
        member == LLVMStructGetTypeAtIndex(type, 1 - i))
      return "long double _Complex";
    const char *text = scalar_type(w, member, false);
    if (!text || i > 1 || LLVMABISizeOfType(w->layout, member) > 8 ||
        LLVMOffsetOfElement(w->layout, type, i) != 8ULL * i)
      return NULL;
    members = pool_format(w->pool, "%s %s;", members, declarator(w, text, i ? "second" : "first"));
  }
  return count ? pool_format(w->pool, "struct {%s }", members) : NULL;
}

// `index` is 0 for the result, and counts the parameters from 1.
static const char *c_type(const writer *w, LLVMValueRef entry, unsigned index) {
  LLVMTypeRef type =
      index ? LLVMTypeOf(LLVMGetParam(entry, index - 1)) : LLVMGetReturnType(LLVMGlobalGetValueType(entry));
  const char *text = !index && LLVMGetTypeKind(type) == LLVMStructTypeKind
                         ? aggregate_type(w, type)
                         : scalar_type(w, type, attribute_find(entry, index, "zeroext") != NULL);
  if (!text)
    pool_fail(w->pool, ADJIT_INVALID_ARGUMENT,
              "'%s' has a %s of type %s, which C cannot declare; export a function that passes it by pointer",
              w->subject->function, index ? "parameter" : "result", jit_type_text(w->pool, type));
  return text;
}

static const char *companion(const writer *w, LLVMTypeRef of, bool written, const char *name) {
  LLVMTypeKind kind = LLVMGetTypeKind(of);
  bool is_number = kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind || kind == LLVMX86_FP80TypeKind;
  return pool_format(w->pool, "%s%s *%s", written ? "" : "const ",
                     is_number ? scalar_type(w, of, false) : "void", name);
}

static const char *parameter_list(const writer *w, LLVMValueRef entry, adjit_part part) {
  pool *p = w->pool;
  const parsed_specs *c = &w->subject->differentiated->parsed;
  const bool reverse = ad_mode_is_reverse(c->last->mode);
  jit_names items = {0};
  for (size_t i = 0; i < c->differentiated.parameters.count; i++) {
    LLVMTypeRef type = c->differentiated.parameters.at[i].type;
    const bool is_pointer = LLVMGetTypeKind(type) == LLVMPointerTypeKind;
    const bool written = is_pointer && (!w->subject->pointees || w->subject->pointees[i].written);
    VEC_PUSH(
        p, items,
        pool_format(p, "%s%s", is_pointer && !written ? "const " : "",
                    declarator(w, c_type(w, entry, (unsigned)items.count + 1), pool_format(p, "x%zu", i))));
    if (c->last->parameters[i] != AD_CONST)
      VEC_PUSH(p, items, companion(w, type, written || reverse, pool_format(p, "dx%zu", i)));
  }
  if (c->last->result != AD_CONST)
    VEC_PUSH(p, items, companion(w, c->differentiated.result, !reverse, reverse ? "seed" : "dresult"));
  if (part != ADJIT_WHOLE) VEC_PUSH(p, items, pool_format(p, "%s_tape *tape", w->subject->name));
  const char *list = "";
  VEC_EACH (item, items) list = pool_format(p, "%s%s%s", list, *list ? ", " : "", item);
  return *list ? list : "void";
}

static const char *declare_entry(const writer *w, adjit_part part) {
  const header_subject *s = w->subject;
  if (!s->entries[part]) return "";
  LLVMValueRef entry = LLVMGetNamedFunction(s->differentiated->module, s->differentiated->entries[part]);
  const char *result = c_type(w, entry, 0), *definition = "";
  if (strpbrk(result, "{(")) {
    definition = pool_format(w->pool, "typedef %s %s_result;\n", result, s->name);
    result = pool_format(w->pool, "%s_result", s->name);
  }
  return pool_format(w->pool, "%s%s(%s);\n", definition, declarator(w, result, s->entries[part]),
                     parameter_list(w, entry, part));
}

static const char *declare_tape(pool *p, const char *name) {
  return pool_format(
      p,
      "// A tape serves one call at a time, of this derivative only. Creating one returns 0, or "
      "a failure.\n"
      "typedef struct %s_tape %s_tape;\nint %s_tape_create(%s_tape **);\n"
      "void %s_tape_destroy(%s_tape *);\n\n",
      name, name, name, name, name, name);
}

static const char *describe_shadows(pool *p, const header_subject *s) {
  const char *text = "";
  for (size_t i = 0; i < s->active_globals.count; i++)
    text = pool_format(p, "%s// Define the variable %s, as the packed shadow of %s.\n", text,
                       header_shadow(p, s->name, i), quoted(p, s->active_globals.at[i].name));
  return text;
}

const char *header_text(pool *p, const header_subject *s) {
  const writer w = {p, s, LLVMGetModuleDataLayout(s->differentiated->module)};
  const parsed_specs *c = &s->differentiated->parsed;
  return pool_format(
      p,
      "// Made by adjit %s: \"%s\" of %s.\n"
      "// Link with its object file and -lm. A companion repeats each scalar of its primal, once for each "
      "lane.\n%s"
      "#ifndef ADJIT_EXPORT_%s_H\n#define ADJIT_EXPORT_%s_H\n\n#include <stdbool.h>\n#include <stdint.h>\n\n"
      "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n%s%s%s%s\n"
      "// Reads and clears this thread's failure in an entry: 0, or a value of adjit_status.\n"
      "int %s_take_status(void);\nconst char *%s_last_error(void);\n\n"
      "#ifdef __cplusplus\n}\n#endif\n#endif\n",
      adjit_version(), spec_text(p, c->last, c->differentiated), quoted(p, s->function),
      describe_shadows(p, s), s->name, s->name,
      ad_mode_is_split(c->last->mode) ? declare_tape(p, s->name) : "", declare_entry(&w, ADJIT_WHOLE),
      declare_entry(&w, ADJIT_RECORD), declare_entry(&w, ADJIT_REPLAY), s->name, s->name);
}
