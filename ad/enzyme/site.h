// What the files of ad/enzyme/ share.
#ifndef AD_ENZYME_SITE_H
#define AD_ENZYME_SITE_H

#include "ad/enzyme/markers.h"
#include "ad/extensions/rules/thunk.h"
#include "ad/llvm/edit.h"

// Two views of one module, for the helpers that edit it and those that build in it. They share a builder.
typedef struct {
  preparer p;
  ad_context ad;
} marking;
marking mark_start(pool *, LLVMModuleRef);

// names.c

typedef enum {
  MARK_NONE,
  MARK_HINT,       // does nothing
  MARK_IDENTITY,   // returns its first argument
  MARK_ITERATIONS, // plus its second for each order
  MARK_STOP,       // or drops its derivative
  MARK_TAPE_SIZE,
  MARK_UNKNOWN,
  // These take a function to differentiate.
  MARK_AUTODIFF,
  MARK_FWDDIFF,
  MARK_AUGMENT,
  MARK_REVERSE,
  MARK_FWDSPLIT
} mark_kind;
mark_kind mark_kind_of(LLVMValueRef function);
value_list mark_sites(marking *); // the calls of markers

typedef enum {
  WORD_NONE,
  // Of one argument.
  WORD_CONST,
  WORD_OUT,
  WORD_DUP,
  WORD_DUPNONEED,
  WORD_DUPV,
  WORD_DUPNONEEDV,
  // Of the call.
  WORD_WIDTH,
  WORD_TAPE,
  WORD_ALLOCATED,
  WORD_INTERLEAVE,
  WORD_PRIMAL_RETURN,
  WORD_NO_RETURN,
  WORD_CONST_RETURN,
  WORD_NO_FREE,
  WORD_RUNTIME_ACTIVITY,
  WORD_HINT,
  WORD_UNKNOWN,
  WORD_COUNT
} mark_word;
// The annotation that a variable or a marker's operand is. `name`, unless it is null, gets its spelling.
mark_word mark_word_of(marking *, LLVMValueRef, const char **name);
// If the value is a choice between annotations, those. LLVM merges calls that differ in nothing else.
value_list mark_choices_of(marking *, LLVMValueRef);
LLVMValueRef mark_bare(LLVMValueRef); // without its casts between integers and pointers

// parse.c

// Operands are given by their numbers, which count from 1 so that 0 means none.
typedef struct {
  mark_word word;     // WORD_CONST to WORD_DUPNONEEDV; for one that has no operands, WORD_NONE
  LLVMTypeRef type;   // as it is differentiated: an integer that has a shadow may be a pointer
  LLVMTypeRef copied; // what a `byval` pointer stands for, or null
  unsigned primal, stride;
  unsigned *shadows; // one for each lane, or one for all if there is a stride; null if there are none
} mark_argument;

typedef struct {
  mark_kind kind;
  LLVMValueRef call, function;
  unsigned width;
  unsigned options[WORD_COUNT]; // for each word that was given, its value's operand, or else its own
  mark_argument *arguments;     // one for each of the function's parameters
  LLVMTypeRef returned;         // the function's `sret` type, unless that parameter is given as any other
  bool result_active;
  bool records_forward; // its arguments show that a record is for a forward replay
  unsigned seeds, seed_count, tape;
  const char *fault; // null if all the rest is valid
} mark_reading;

unsigned mark_function_operand(LLVMValueRef call); // counts from 0
LLVMValueRef mark_named_function(LLVMValueRef call);
mark_reading mark_parse(marking *, LLVMValueRef call, LLVMValueRef function);
static inline bool mark_is_forward(mark_kind kind) { return kind == MARK_FWDDIFF || kind == MARK_FWDSPLIT; }

// expose.c: inlines and simplifies until the markers' functions and annotations are constants, where it can.
void mark_expose(marking *);
// The same for other markers, given a way to list the functions in which some can't be read.
void mark_expose_in(marking *, value_list (*obscure)(marking *));

// adapter.c: builds the rest of an adapter, which has a parameter for each operand of the marker's call.
void mark_build_adapter(marking *, const mark_reading *, ad_mode, bool optional);

// iterations.c: `growth` has the count's type.
LLVMValueRef mark_grown_count(marking *, LLVMValueRef count, LLVMValueRef growth);

// stubs.c

#define MARK_UNMADE "adjit.unresolved_marker"

typedef struct {
  LLVMValueRef function;
  ad_spec spec;
  unsigned shadows;
  bool runtime_activity;
  bool optional; // it may never be called, so a refusal waits until it is
} mark_stub;
const char *mark_stub_text(marking *, const mark_stub *);
// For a split mode this is the record's stub, which leaves the replay in its tape.
LLVMValueRef mark_add_stub(marking *, const mark_stub *, LLVMTypeRef entry);
// A function without parameters that no copy may reach.
LLVMValueRef mark_add_refusal(marking *, const char *message);
bool mark_is_stub(LLVMValueRef function);
// Ends the job if it is a refusal.
mark_stub mark_read_stub(marking *, LLVMValueRef stub);
// The variable that the program gives as this one's shadow, or null.
LLVMValueRef mark_shadow_of(LLVMValueRef variable);

// registry.c
bool mark_has_attributes(pool *, LLVMModuleRef); // that `mark_read_registrations` would act on
ad_rules mark_read_registrations(marking *);
// Gives a function its key, which also keeps it from being inlined on the way to a marker.
const char *mark_keep(marking *, LLVMValueRef function);
// inactive.c: these stop the derivatives of what is loaded and stored by way of this address, and of the
// function's parameters and instructions that are marked as inactive.
void mark_stop_accesses(marking *, LLVMValueRef address);
void mark_stop_inactive_values(marking *, LLVMValueRef function);
void mark_stop_uses(marking *, LLVMValueRef, LLVMValueRef place); // from that instruction on
void mark_stop_instruction(marking *, LLVMValueRef);
// gradients.c: adapts what is registered for `function`. `augmented` is null for a forward derivative.
ad_rule mark_adapt_rule(marking *, LLVMValueRef function, LLVMValueRef augmented, LLVMValueRef derivative,
                        ad_mode);

// values.c

typedef struct {
  LLVMTypeRef type;
  LLVMValueRef address;
} mark_piece;
typedef VEC(mark_piece) mark_pieces;
typedef VEC(LLVMTypeRef) mark_types;

bool mark_is_void(LLVMTypeRef);
static inline bool mark_holds_floats(LLVMTypeRef type) { return ad_has_scalar(type, ir_is_float); }
LLVMTypeRef mark_sret_type(LLVMValueRef function_or_call); // null if it has none
// C promotes what a variadic function is given, and a marker's declaration may differ in other ways.
bool mark_can_convert(marking *, LLVMTypeRef from, LLVMTypeRef to);
LLVMValueRef mark_convert(marking *, LLVMValueRef, LLVMTypeRef to);
LLVMValueRef mark_zeroed_slot(marking *, LLVMTypeRef);
LLVMValueRef mark_slot_holding(marking *, LLVMValueRef);
// Leaves the pieces in `to` as if they were the members of a struct.
void mark_deliver(marking *, mark_pieces, mark_piece to);
void mark_fail(marking *, const char *message); // ends the block, and the entry that is running
LLVMValueRef mark_named_by(LLVMValueRef global, const char *name); // that metadata's one operand, or null
LLVMValueRef mark_metadata(LLVMValueRef global, const char *name); // null if absent

#endif
