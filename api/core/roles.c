// What the command and the bindings differentiate, and with respect to what, unless their user says.
#include "api/core/handles.h"

// An array that is only written is an output.
static bool is_input(adjit_operand o) { return o.floating && (o.read || !o.written); }

// Returns whether any output is an array.
static bool mark_outputs(const adjit_operand *operands, size_t count, unsigned *roles) {
  const adjit_operand result = operands[count];
  roles[count] = result.floating ? ADJIT_ROLE_OUTPUT : 0;
  bool gives_array = result.floating && result.is_array;
  for (size_t i = 0; i < count; i++) {
    const bool is_output = !result.floating && operands[i].floating && operands[i].written;
    roles[i] = is_output ? ADJIT_ROLE_OUTPUT : 0;
    gives_array |= is_output;
  }
  return gives_array;
}

adjit_status adjit_default_roles(const adjit_operand *operands, size_t count, unsigned *roles) {
  REQUIRE(operands);
  REQUIRE(roles);
  const bool gives_array = mark_outputs(operands, count, roles);
  bool has_first = false, in_doubt = false;
  for (size_t i = 0; i < count; i++) {
    const adjit_operand o = operands[i];
    if (!is_input(o)) continue;
    roles[i] |= ADJIT_ROLE_INPUT;
    if (has_first && !(in_doubt && o.is_array && !o.written)) continue;
    roles[i] |= ADJIT_ROLE_FIRST_INPUT;
    // An array that is read and written may be the state of a step, but also an output or scratch memory.
    in_doubt = !has_first && (o.written_first || (o.written && gives_array));
    has_first = true;
  }
  return ADJIT_OK;
}
