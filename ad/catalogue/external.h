// What is known of functions that have no body, other than those of ad/ir/maths.c and ad/models/.
#ifndef AD_CATALOGUE_EXTERNAL_H
#define AD_CATALOGUE_EXTERNAL_H

#include "ad/ir/ir.h"
#include "base/abi/taint.h"

typedef enum {
  AD_INACTIVE,   // no derivative passes through it
  AD_BLAS,       // a routine of BLAS or LAPACK: see ad/extensions/blas/blas.h
  AD_ALLOCATE,   // returns new memory
  AD_REALLOCATE, // and moves its first argument's contents there
  AD_RELEASE,    // frees its first argument
  AD_RELEASE_LATER,
  AD_NOTE_POINTERS,
  AD_REFUSED,
  AD_TRUSTED, // the user declares it inactive; it may do anything else
  AD_RULED,   // it has a custom rule
  // The lifter turns these into operations.
  AD_HINT,
  AD_IDENTITY,
  AD_EXTREMUM,
  AD_COPY,
  AD_MOVE,
  AD_FILL,
  AD_ARENA,
  AD_UNKNOWN, // in all but its ports
} ad_external_kind;

enum { AD_RESULT = -1 };

// Where a call takes data from, or puts them. Arguments are numbered from 1, and 0 is none.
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
  // A letter for each argument, the last of which serves all further ones. Null is "-".
  //   -  not touched, or only read      w  text or integers are written there
  //   f  floats may be written there    p  the result may point into it
  //   b  both `w` and `p`               e  a pointer into the first argument is written there
  //   n  a number is written there
  //   r  it starts with a pointer to text or integers, which may be changed or replaced
  //   t  as `r`, and it is the result
  //   s  a factor of a block's size     o  a block's old size      a  its alignment
  // For AD_REFUSED, the reason. For AD_RULED, `d` if the rule covers it and `-` if not, for each scalar of
  // the arguments and then of the result.
  const char *arguments;
  // Patterns for its type, as in "l(pi.)", or null for any. A function of another type isn't this one.
  //   v  void     p  a pointer    f  a float       i  32 bits    l  64 bits    b  any other integer
  //   s  a struct or a vector     .  variadic      ~  any run of `v`, pointers and integers
  const char *type;
  ad_port from, to;
  ad_port opens; // what a stream reads and writes from now on: the FILE or statement that is returned, if any
  ad_port keeps; // what the library goes on using after the call
  int format;    // the argument that says what printf reads, or scanf writes
  bool converts; // between numbers and text, rather than copying
  bool replaces; // a stream's contents, rather than adding to them
  bool no_numbers;     // its pointers lead to text and the library's own structures
  bool has_late_model; // which is linked only if active numbers pass through it: see ad/models/model.h
} ad_external;

// The user's row or ours. Ours apply only to declarations.
const ad_external *ad_external_of(const ad_context *, LLVMValueRef function);
ir_inst *ad_argument_with(ad_context *, const ir_inst *call, char role); // the product of all such, or null
char ad_role_of(const ad_external *, unsigned argument);

#endif
