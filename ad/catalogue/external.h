// What is known of functions that have no body, other than those of ad/ir/maths.c and ad/models/.
#ifndef AD_CATALOGUE_EXTERNAL_H
#define AD_CATALOGUE_EXTERNAL_H

#include "ad/ir/ir.h"
#include "base/abi/taint.h"

typedef enum {
  AD_INACTIVE,      // no derivative passes through it
  AD_RULED,         // its extension has a rule for its derivative: see ad/catalogue/extension.h
  AD_TRUSTED,       // the user declares it inactive, and nothing else is known
  AD_ALLOCATE,      // returns new memory
  AD_REALLOCATE,    // and moves its first argument's contents there
  AD_RELEASE,       // frees its first argument
  AD_RELEASE_LATER, // has the tape do that
  AD_NOTE_POINTERS, // tells the tape of a shadow whose pointers it must wipe
  AD_REFUSED,
  AD_UNKNOWN, // in all but its ports
} ad_external_kind;

// The operation that the lifter makes of a call.
typedef enum {
  AD_NOT_LIFTED,
  AD_HINT,
  AD_IDENTITY,
  AD_EXTREMUM,
  AD_COPY,
  AD_MOVE,
  AD_FILL,
  AD_ARENA
} ad_lifting;

// A set of arguments. Rows number them from 1, and take 0 for none.
typedef uint64_t ad_argument_set;
#define AD_ARG(number) (UINT64_C(1) << (number) >> 1)
#define AD_FROM(number) (-AD_ARG(number)) // that one, and all after it
static inline bool ad_has_operand(ad_argument_set set, unsigned index) {
  return set >> (index < 63 ? index : 63) & 1;
}

enum { AD_RESULT = -1 };

// Where a call takes data from, or puts them.
typedef struct {
  rt_medium medium;
  int at;          // the argument that is its address, or AD_RESULT
  int count, unit; // the arguments whose product is its size
  int64_t fixed;   // its size, without those
  enum {
    AD_WHOLE,
    AD_AS_RETURNED, // the result says how many of the `count` were written
    AD_AS_COUNTED,  // `gcount` of the first argument does
    AD_UP_TO,       // `count` is where it ends
  } extent;
  // The rest is found for each call.
  int assignment; // it is written only if the result is at least this
  bool converts;
} ad_port;

typedef struct ad_external {
  // Separated by spaces. `*` matches anything, `?` any one letter, and `#` some digits.
  const char *names;
  ad_external_kind kind;
  ad_lifting lifted;
  const char *refusal; // for AD_REFUSED: the cause and the remedy
  // Null for any, or as in "i32(ptr, ...) | i32(ptr, ptr)". A function of another type isn't this one.
  // Besides LLVM's words there are `real` (any floating-point type), `iN` (any other integer), `struct` (or a
  // vector), `any`, `plain` (void, a pointer or an integer) and, last in the list, `plain*` (any number of
  // those).
  const char *type;

  // A pointer that is in none of these sets is at most read.
  ad_argument_set writes;        // text or integers are written there, or numbers that a rule accounts for
  ad_argument_set writes_number; // a number is, which has no derivative
  ad_argument_set owns_text; // it starts with a pointer to text or integers, which may be changed or replaced
  ad_argument_set end_pointer;               // a pointer into the first argument is written there
  ad_argument_set returns;                   // it is the result
  ad_argument_set returns_into;              // the result may point into it
  ad_argument_set size, old_size, alignment; // of a block; a size is the product of its arguments

  ad_port from, to;
  ad_port opens; // what a stream reads and writes from now on: the FILE or statement that is returned, if any
  ad_port keeps; // what the library goes on using after the call
  int format;    // the argument that says what printf reads, or scanf writes
  bool converts; // between numbers and text, rather than copying
  bool replaces; // a stream's contents, rather than adding to them
  bool no_numbers;          // its pointers lead to text and the library's own structures
  bool has_on_demand_model; // which is linked only if active numbers pass through it: see ad/models/model.h
  bool no_effects;          // it changes nothing but what its arguments point to
  bool
      is_leaf; // an AD_UNKNOWN one that uses none of the program's variables, and calls none of its functions
  bool keeps_pointers;  // it may use its arguments after it has returned
  bool writes_anywhere; // whatever `writes` says
  bool is_replaced;     // by its derivative if it is given anything active, even where no output is useful
} ad_external;

// The user's row or the catalogue's, which applies only to a declaration.
const ad_external *ad_external_of(const ad_context *, LLVMValueRef function);
bool ad_row_names(const ad_external *, LLVMValueRef function);
bool ad_row_fits(const ad_context *, const ad_external *, LLVMValueRef function); // by its type

static inline bool ad_calls_external(const ir_inst *inst, ad_external_kind kind) {
  return ir_calls(inst, AD_CALLS_EXTERNAL) && inst->external->kind == kind;
}
bool ad_may_write(const ad_external *, unsigned operand);                   // through that pointer
ir_inst *ad_product_of(ad_context *, const ir_inst *call, ad_argument_set); // null if it has none of them

#endif
