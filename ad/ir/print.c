// Prints the IR on standard error: see docs/internals/ir.md. Values, variables and spaces are numbered as
// they appear, so the text is the same in every run.
#include "ad/ir/ir.h"
#include "ad/ir/maths.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define PRINT(...) ((void)fprintf(stderr, __VA_ARGS__))

typedef struct {
  const ad_context *ad;
  map values, variables, spaces, unnamed;
} printer;

static size_t number_of(const printer *p, map *numbers, const void *thing) {
  size_t *number = map_get(numbers, thing);
  if (number) return *number;
  *(number = POOL_NEW(p->ad->pool, size_t)) = numbers->count;
  map_put(p->ad->pool, numbers, thing, number);
  return *number;
}

// The parameters come first, in their order.
static void number_values(printer *p, const ir_function *function) {
  map numbers = {0};
  VEC_EACH (parameter, function->parameters) number_of(p, &numbers, parameter);
  IR_WALK (inst, &function->body) {
    number_of(p, &numbers, inst);
    map_put(p->ad->pool, &p->values, inst, map_get(&numbers, inst));
  }
}

size_t ir_number_in_dump(const ad_context *ad, const ir_function *function, const ir_inst *inst) {
  printer p = {.ad = ad};
  number_values(&p, function);
  return number_of(&p, &p.values, inst);
}

static void print_llvm(char *text) {
  PRINT("%s", text);
  LLVMDisposeMessage(text);
}

static void print_word(const char *word) {
  PRINT(" ");
  while (*word) PRINT("%c", tolower((unsigned char)*word++));
}

// What a pass adds for a function, such as the check of its arguments, has its name and a number.
static void print_function(const printer *p, const ir_function *function) {
  unsigned namesakes = 0;
  VEC_EACH (other, p->ad->functions) {
    if (other == function) break;
    namesakes += other->origin == function->origin && other->is_replay == function->is_replay;
  }
  PRINT("@%s%s", value_name(function->origin), function->is_replay ? ".replay" : "");
  if (namesakes) PRINT(".%u", namesakes);
}

// A replay's use of its primal's value is marked with a caret.
static void print_operand(printer *p, const ir_inst *operand, const ir_inst *user) {
  int64_t number = 0;
  const ir_region *body = user->parent;
  while (body->owner) body = body->owner->parent;
  if (operand->op == IR_VARIABLE)
    PRINT("$%s%zu", operand->linear ? "d" : "", number_of(p, &p->variables, operand));
  else if (operand->op != IR_CONSTANT && !map_get(&p->values, operand))
    PRINT("%%removed");
  else if (operand->op != IR_CONSTANT)
    PRINT("%s%%%zu", ir_encloses(body, operand->parent) ? "" : "^", *(size_t *)map_get(&p->values, operand));
  else if (LLVMIsAGlobalValue(operand->origin) && !*value_name(operand->origin))
    PRINT("@%zu", number_of(p, &p->unnamed, operand->origin));
  else if (LLVMIsAGlobalValue(operand->origin))
    PRINT("@%s", value_name(operand->origin));
  else if (ir_is_number(operand, &number))
    PRINT("%" PRId64, number);
  else
    print_llvm(LLVMPrintValueToString(operand->origin));
}

static const char *opcode_name(LLVMOpcode opcode) {
#define X(name) [LLVM##name] = #name
  static const char *const names[] = {
      X(Add),     X(Sub),   X(Mul),      X(UDiv),     X(SDiv),    X(URem),         X(SRem),
      X(Shl),     X(LShr),  X(AShr),     X(And),      X(Or),      X(Xor),          X(Trunc),
      X(ZExt),    X(SExt),  X(FPToUI),   X(FPToSI),   X(UIToFP),  X(SIToFP),       X(Freeze),
      X(FPTrunc), X(FPExt), X(PtrToInt), X(IntToPtr), X(BitCast), X(AddrSpaceCast)};
#undef X
  return (size_t)opcode < COUNT_OF(names) && names[opcode] ? names[opcode] : "?";
}

static const char *predicate_name(int predicate) {
  static const char *const of_floats[] = {"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
                                          "uno",   "ueq", "ugt", "uge", "ult", "ule", "une", "true"};
  static const char *const of_integers[] = {"eq",  "ne",  "ugt", "uge", "ult",
                                            "ule", "sgt", "sge", "slt", "sle"};
  return predicate >= LLVMIntEQ ? of_integers[predicate - LLVMIntEQ] : of_floats[predicate];
}

static void print_immediate(const printer *p, const ir_inst *inst) {
  static const char *const kinds[] = {"unclassified", "defined", "external", "unknown",
                                      "pointer",      "atomic",  "computes"};
  static const char *const roles[] = {"", " only_saves_time", " lane_by_lane"};
  switch (inst->op) {
  case IR_BINARY:
  case IR_CAST: print_word(opcode_name(inst->opcode)); break;
  case IR_COMPARE: print_word(predicate_name(inst->predicate)); break;
  case IR_MATH: print_word(inst->math->name); break;
  case IR_OFFSET: PRINT(" scale=%" PRId64, inst->scale); break;
  case IR_RESULT: PRINT(" index=%u", inst->index); break;
  case IR_LOAD: PRINT("%s", inst->is_uniform ? " is_uniform" : ""); break;
  case IR_COPY: PRINT("%s", inst->may_overlap ? " may_overlap" : ""); break;
  case IR_OPAQUE: print_word(kinds[inst->kind]); break;
  case IR_CALL: PRINT(" "), print_function(p, inst->callee); break;
  case IR_RUNTIME:
  case IR_T_CALL: PRINT(" @%s", inst->text); break;
  case IR_T_GATE: PRINT(" open_when=%d", inst->open_when); break;
  case IR_T_FORBID: PRINT("%s", inst->refuses ? " refuses" : ""); break;
  case IR_IF: PRINT("%s", roles[inst->role]); break;
  case IR_LOOP:
    PRINT("%s", inst->fusion ? " fused" : "");
    if (inst->lanes) PRINT(" lanes=%u", inst->lanes);
    break;
  default: break;
  }
}

static void print_attributes(printer *p, const ir_inst *inst) {
  static const char *const liberties[] = {"reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"};
  if (inst->alignment) PRINT(" align=%u", inst->alignment);
  if (inst->space.owner)
    PRINT(" %s=%zu", inst->space.shadow ? "shadow_of" : "space", number_of(p, &p->spaces, inst->space.owner));
  if (inst->fast_math == LLVMFastMathAll) PRINT(" fast");
  for (size_t i = 0; i < COUNT_OF(liberties) && inst->fast_math != LLVMFastMathAll; i++)
    if (inst->fast_math & 1U << i) print_word(liberties[i]);
#define X(name, bit)                                                                                         \
  if ((inst->flags | inst->region_flags) & IR_##name) print_word(#name);
  IR_FLAGS(X)
  IR_REGION_FLAGS(X)
#undef X
  if (inst->op == IR_FAIL && inst->status) PRINT(" status=%d", (int)inst->status);
  if ((inst->op == IR_FAIL || inst->op == IR_REJECT || inst->op == IR_T_FORBID) && inst->text)
    PRINT(" \"%s\"", inst->text);
}

static void print_value(printer *p, const ir_inst *inst) {
  print_operand(p, inst, inst);
  if (!inst->type) return;
  PRINT(": %s", inst->linear ? "linear " : "");
  print_llvm(LLVMPrintTypeToString(inst->type));
}

static void print_region(printer *p, const ir_region *region) {
  const int indent = 2 * ((int)region->depth + 1);
  IR_EACH (inst, region) {
    if (inst->op == IR_PARAMETER) continue;
    PRINT("%*s", indent, "");
    print_value(p, inst);
    PRINT(" = %s", ir_operations[inst->op].name);
    print_immediate(p, inst);
    for (unsigned i = 0; i < inst->count; i++)
      PRINT("%s", i ? ", " : " "), print_operand(p, inst->operands[i], inst);
    print_attributes(p, inst);
    PRINT("\n");
    if (inst->regions[0]) print_region(p, inst->regions[0]);
    if (!inst->regions[1] || !inst->regions[1]->first) continue;
    PRINT("%*sELSE\n", indent, "");
    print_region(p, inst->regions[1]);
  }
}

void ir_print(const ad_context *ad) {
  printer p = {.ad = ad};
  VEC_EACH (function, ad->functions) number_values(&p, function);
  VEC_EACH (function, ad->functions) {
    PRINT("function "), print_function(&p, function), PRINT("(");
    VEC_EACH (parameter, function->parameters)
      PRINT("%s", parameter == function->parameters.at[0] ? "" : ", "), print_value(&p, parameter),
          print_attributes(&p, parameter);
    PRINT(")%s\n", function->is_active ? " active" : "");
    print_region(&p, &function->body);
  }
}
