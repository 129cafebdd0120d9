// Prints the IR on standard error, for those who work on adjit.
#include "ad/ir.h"
#include "ad/maths.h"

#include <stdio.h>

static void print_llvm(char *text) {
  (void)fprintf(stderr, " %s", text);
  LLVMDisposeMessage(text);
}

static void print_operand(const ir_inst *operand) {
  if (operand->op == IR_VARIABLE)
    (void)fprintf(stderr, " $%x", (unsigned)((uintptr_t)operand >> 4 & 0xffff));
  else if (operand->op != IR_CONSTANT)
    (void)fprintf(stderr, " %%%u", operand->position);
  else if (LLVMIsAGlobalValue(operand->origin))
    (void)fprintf(stderr, " @%s", value_name(operand->origin));
  else
    print_llvm(LLVMPrintValueToString(operand->origin));
}

static void print_region(const ir_region *region) {
  IR_EACH (inst, region) {
    (void)fprintf(stderr, "%5u %*s%s", inst->position, 2 * (int)region->depth, "",
                  inst->op == IR_MATH ? inst->math->name : ir_name(inst->op));
    if (inst->number) (void)fprintf(stderr, ".%lld", (long long)inst->number);
    if (inst->type) print_llvm(LLVMPrintTypeToString(inst->type));
    for (unsigned i = 0; i < inst->count; i++) print_operand(inst->operands[i]);
    (void)fprintf(stderr, "%s%s\n", inst->flags & IR_STORED ? " (stored)" : "",
                  inst->flags & IR_DESCENDING ? " (descending)" : "");
    if (inst->regions[0]) print_region(inst->regions[0]);
    if (!inst->regions[1] || !inst->regions[1]->first) continue;
    (void)fprintf(stderr, "      %*sELSE\n", 2 * (int)region->depth, "");
    print_region(inst->regions[1]);
  }
}

void ir_print(const ad_context *ad, const char *title) {
  VEC_EACH (function, ad->functions) ir_number(function);
  VEC_EACH (function, ad->functions) {
    (void)fprintf(stderr, "; %s, after %s\n", value_name(function->origin), title);
    print_region(&function->body);
  }
}
