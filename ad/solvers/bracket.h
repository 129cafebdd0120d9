// A loop that narrows a bracket, as bisection does. Its inputs only steer comparisons, so following its steps
// gives the result no derivative. These files recognise such a loop in prepared LLVM IR.
#ifndef AD_SOLVERS_BRACKET_H
#define AD_SOLVERS_BRACKET_H

#include "ad/solvers/solvers.h"

// bracket.c

// A *position* is a value that equals the result once the bracket has closed, and a *width* is then zero.
typedef struct {
  marking *m;
  const cfg_graph *cfg;
  cfg_block *header;
  // LLVM makes two loops of one in which a side of a branch leaves a variable alone. This is the inner one.
  cfg_block *inner;
  value_list body;              // its instructions, each after its operands but for phis
  value_list positions, widths; // those that are the header's phis
  value_list done, others;      // the positions of the loop's other searches, before and after this one
  value_list strides;           // widths that are powers of a counter
  value_list conditions;        // which choose the next positions
  map limits;                   // from a value to what it comes to in a closed bracket
  map probes;                   // the positions that the next ones are made of
  bool interpolates; // the next positions also depend on the function's values, as in Brent's method
  // Fast-math may compute a function from the ends rather than from their mean. With this a slice may read
  // any positions, which all become its argument, and any widths, which become 0.
  bool is_collapsed;
  // The rest is for a loop that a compiler has unrolled. Its header is the block of its start.
  LLVMValueRef start, exit; // the latter is the phi where its early ways out meet, or null
  map members;
  map decisions; // the conditions, and the blocks with phis, that choose its positions
} bracket;

bool bracket_recognise(bracket *);           // given its first four members
LLVMValueRef bracket_start(const bracket *); // the instruction before which all that it reads is known
bool bracket_holds(const bracket *, LLVMValueRef);
bool bracket_always_runs(const bracket *, LLVMValueRef instruction); // in an iteration that is completed
// Otherwise its choices come from elsewhere, as in a discounted count, and it solves nothing.
bool bracket_tries_its_probes(bracket *);
bool bracket_jumps(LLVMValueRef); // a call such as `floor`, which passes on no activity
bool bracket_is_position(bracket *, LLVMValueRef);
bool bracket_is_width(bracket *, LLVMValueRef);
bool bracket_has_limit(const bracket *, LLVMValueRef); // one that has been computed
void bracket_place(bracket *, LLVMValueRef);           // makes it a position
// The operands from `*first` on are what a select or a phi chooses between.
bool bracket_is_choice(LLVMValueRef, unsigned *first);
// Adds to the conditions the branches between a block and its dominator that stay within the loop.
void bracket_note_branches(bracket *, const cfg_block *join);
// What a value may be a copy of, through choices and earlier iterations. It comes first itself.
value_list bracket_originals(const bracket *, LLVMValueRef);
// Whether data flow from one of the keys to the value, within one iteration.
bool bracket_depends_on(const bracket *, LLVMValueRef, const map *sources);
static inline cfg_block *bracket_block_of(const bracket *b, LLVMValueRef instruction) {
  return map_get(&b->cfg->of_llvm, LLVMGetInstructionParent(instruction));
}
// Whether a loop, which may be null, is the one that the steps are in.
static inline bool bracket_steps_in(const bracket *b, const cfg_block *loop) {
  return loop == b->header->loop || (loop && loop == b->inner);
}
static inline bool bracket_is_header(const bracket *b, const cfg_block *block) {
  return block && (block == b->header || block == b->inner);
}
static inline LLVMValueRef bracket_next(const bracket *b, LLVMValueRef phi) {
  return prep_incoming(phi, bracket_block_of(b, phi)->latch->llvm);
}
static inline LLVMOpcode bracket_opcode(LLVMValueRef value) {
  return LLVMIsAInstruction(value) ? LLVMGetInstructionOpcode(value) : LLVMRet;
}
static inline void bracket_replace_operand(LLVMValueRef user, LLVMValueRef old, LLVMValueRef successor) {
  for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(user); i++)
    if (LLVMGetOperand(user, i) == old) LLVMSetOperand(user, i, successor);
}
static inline bool bracket_holds_lanes(LLVMValueRef value) {
  return prep_lane_count(LLVMTypeOf(value)) > 1 && ir_is_float(value_lane_type(LLVMTypeOf(value)));
}
const char *bracket_math(LLVMValueRef); // the name of a call's row in ad/ir/maths.c, or ""

// slice.c: the part of an iteration that computes `value - offset` from one position, without any effect.

typedef struct {
  LLVMValueRef value, offset; // the latter may be null
  LLVMValueRef probe;         // null if there is no such part
  map members, blocks;        // the latter are those whose branches it needs
  value_list inputs;          // from outside the loop
  value_list limits;          // the positions and the widths that it reads
} bracket_slice;

cfg_block *bracket_common_dominator(cfg_block *, cfg_block *);
LLVMValueRef bracket_base_of(LLVMValueRef address); // without its offsets
bracket_slice bracket_slice_of(bracket *, LLVMValueRef value, LLVMValueRef offset);
// Of the first of a value's originals that has one.
bracket_slice bracket_slice_of_original(bracket *, LLVMValueRef value, LLVMValueRef offset);
// Makes it a `double (double, void *data)`. The loop's preheader fills the data.
LLVMValueRef bracket_outline(bracket *, const bracket_slice *, LLVMValueRef *data);

// equation.c: a guess at what the loop solves, from what it compares.

typedef struct {
  bracket_slice function; // whose probe is null if there is no guess
  bool is_extremum;
  bool is_sole; // the loop compares no other function, as a line search would
  map compared; // the originals of the numbers that steer it
} bracket_equation;

bracket_equation bracket_guess_equation(bracket *);

// uses.c: whether these results only start or scale a further iteration, which makes up for their
// derivatives.
bool bracket_is_refined(preparer *, value_list body, value_list results, bool has_equation);

// guard.c: a new guard, which fails with this message.
LLVMValueRef bracket_add_guard(marking *, const char *message);
const char *bracket_refusal(marking *, LLVMValueRef where);

// means.c, unrolled.c and correct.c. Each says whether it has changed anything.

bool bracket_guard_means(marking *, const cfg_graph *); // of bisections that keep their ends in memory
bool bracket_correct_unrolled(marking *, const cfg_graph *);
bool bracket_correct(bracket *);

#endif
