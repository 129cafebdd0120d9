// To add an extension, give it a row here. The first that matches a call has it.
#include "ad/catalogue/extension.h"
#include "ad/pipeline.h"

// clang-format off
#define EXTENSIONS(X) \
  X(rules)     /* the user's custom rules, inactive functions and allocators */ \
  X(callbacks) /* calls through pointers */ \
  X(io)        /* the catalogue, with what its ports say of input and output */ \
  X(blas)      /* and LAPACK */ \
  X(undefined) /* where a decomposition has no derivative */ \
  X(mpi) \
  X(sparsity)  /* labels in place of tangents */ \
  X(marks)     /* and beside them */ \
  X(maps)      /* shadows that a map's items share */
// clang-format on

#define DECLARE(name) extern const ad_extension ad_##name##_extension;
#define ADDRESS(name) &ad_##name##_extension,
EXTENSIONS(DECLARE)
const ad_extension *const ad_extensions[] = {EXTENSIONS(ADDRESS) NULL};
