// Text that a step builds, as for a file's name. libstdc++'s functions for a string are repeated, and the
// runtime is told of the buffers that they take and give. Fortran's internal WRITE is made once.
#include "ad/checkpoints/checkpoints.h"

#include "ad/llvm/edit.h"
#include "base/text.h"

// These find a string whole, unless they construct it, and leave it whole, unless they destroy it.
static const char constructing[] = "C1E C2E 6substrE", destroying[] = "D1E D2E 10_M_disposeE",
                  changing[] =
                      "12_M_constructE 9_M_appendE 10_M_replaceE 14_M_replace_auxE 15_M_replace_coldE "
                      "9_M_assignE 9_M_mutateE 8_M_eraseE 6appendE 6assignE 6insertE 7replaceE 5eraseE "
                      "7reserveE 6resizeE 9push_backE 4swapE pLE aSE",
                  allocating[] = "9_M_createE";

static bool calls_member(const ir_inst *call, const char *members) {
  const char *name = ir_calls(call, AD_CALLS_EXTERNAL) ? value_name(ad_callee_of(call)) : "";
  return (text_skip(&name, "_ZNSt") || text_skip(&name, "_ZNKSt")) &&
         text_skip(&name, "7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE") &&
         prep_starts_with_any(name, members);
}

bool ad_is_string_call(const ir_inst *call) {
  return calls_member(call, constructing) || calls_member(call, destroying) || calls_member(call, changing) ||
         calls_member(call, allocating);
}

void ad_report_strings(ad_checkpoints *c, ir_inst *call) {
  ad_context *ad = c->ad;
  for (unsigned i = 0; i + 1 < call->count; i++) {
    ir_inst *string = call->operands[i];
    if (!ad_has_operand(call->external->owns_text, i) || !ir_is_pointer(string->type)) continue;
    if (!ir_note(&c->in_step, call) && !ad_may_be_used(ad, &c->used, call, i)) continue;
    ir_before(ad, call);
    ir_inst *exists = ir_integer(ad, ad->i32, i || !calls_member(call, constructing));
    ir_runtime(ad, "adjit_rt_string_lend", NULL, IR_OPERANDS(string, ad_saving_flags(c, string), exists));
    ir_after_results(ad, call);
    if (!calls_member(call, destroying)) ir_runtime(ad, "adjit_rt_string_return", NULL, 1, &string);
  }
  if (!calls_member(call, allocating)) return;
  ir_after_results(ad, call);
  ir_inst *capacity = ir_load(ad, ad->i64, call->operands[1], (ir_space){0});
  ir_runtime(ad, "adjit_rt_string_buffer", NULL, IR_OPERANDS(call->next, capacity));
}

bool ad_begins_internal_io(const ir_inst *call) {
  return ad_calls_prefixed(call, "_FortranAioBeginInternalList _FortranAioBeginInternalFormatted");
}

const ir_inst *ad_internal_write_ended_by(const ir_inst *call) {
  if (!ad_calls_prefixed(call, "_FortranAioEndIoStatement") || call->operands[0]->op != IR_RESULT)
    return NULL;
  const ir_inst *start = call->operands[0]->operands[0];
  return ad_begins_internal_io(start) && start->external->writes ? start : NULL;
}
