// What ad/prepare/ and the models of flang's runtime agree on.
#ifndef AD_MODELS_FORTRAN_FACTS_H
#define AD_MODELS_FORTRAN_FACTS_H

typedef struct derived_type derived_type;

enum { POINTER = 1, ALLOCATABLE = 2 }; // attributes

// What a descriptor says of itself. flang 19 has no category of unsigned integers.
enum { VERSION_OF_FLANG_19 = 20180515, VERSION_OF_FLANG_22 = 20240719 };

// What is certain of an argument, if it is a descriptor.
typedef struct {
  int rank;                     // or -1
  int intrinsic;                // it has no derived type
  const derived_type *declared; // its type is this or extends it; may be null
  // Of a variable whose descriptor LLVM can't see into. They are 0 for others, and where they may change.
  long length;
  int code, allocatable;
  int version; // of the program's descriptors
} facts;

// What can be done to an element of a derived type.
enum {
  INITIALISE,
  COPY, // to raw memory, with copies of its allocatable components
  MOVE, // without them
  DESTROY,
  FINALISE,
  FINALISE_ELEMENTS, // as one of an array's
  CHECK_ASSIGNMENT,
  OPERATIONS
};

#endif
