// What the user has said of one function, as ad_request carries it.
#ifndef AD_EXTENSIONS_RULES_RULE_H
#define AD_EXTENSIONS_RULES_RULE_H

#include "ad/catalogue/external.h"

enum { AD_RULE_PARTS = 3, AD_MAX_FACTORS = 4 };

// A parameter, or the result. A pointer may have an extent: it points to as many elements as `count` times
// the integer parameters that `factors` lists.
typedef struct {
  bool active, read_only;
  unsigned element; // in bytes, or 0 if there is no extent; active elements are floats or doubles
  uint32_t count;
  unsigned factors[AD_MAX_FACTORS], factor_count;
} ad_rule_parameter;

// Functions are given by their keys.
typedef struct ad_rule {
  ad_external_kind kind; // AD_RULED, AD_TRUSTED, AD_ALLOCATE or AD_RELEASE
  const char *function;
  const char *type;        // the function's as text, which a later module may contradict
  unsigned size_parameter; // an allocator's, counting from 0; a deallocator may take a size after the block
                           // The rest is for AD_RULED.
  ad_mode mode;
  unsigned width;
  const char *parts[AD_RULE_PARTS];    // by adjit_part: the whole, or the record and the replay
  const ad_rule_parameter *parameters; // the result comes last
  size_t parameter_count;              // with the result
  bool pure;                           // it touches no memory but its companions and within its extents
  bool registered;                     // it wraps functions that were written for Enzyme
  bool sole;                           // the function's own derivative serves neither direction
  bool native;                         // its parts take a context last,
  const char *context;                 // which is the address of this symbol, or null
} ad_rule;

bool ad_can_allocate(LLVMValueRef function, size_t size_parameter);
bool ad_can_deallocate(LLVMValueRef function);

// Linking renames private functions, so their key is a tag that stays with them. Any other's is its name.
void ad_set_key(LLVMValueRef function, const char *key);
const char *ad_key_of(LLVMValueRef function);
LLVMValueRef ad_find_keyed(LLVMModuleRef, const char *key); // null if absent, or if `key` is

// On the whole program: marks the code in which the rule's function may already have been inlined.
void ad_suspect_inlining(pool *, LLVMValueRef function, const ad_rule *);
// Whether a compiler may have replaced a call of that libm function in `body`. `differs` says that its rule
// is meant to give something other than the true derivative.
bool ad_may_have_rewritten(pool *, LLVMValueRef body, LLVMValueRef function, bool differs);

// If this is an intrinsic that front ends put in place of a libm function, that function's name and type.
const char *ad_libm_name(pool *, LLVMValueRef intrinsic, LLVMTypeRef *type);
// Whether the module has the rule's function, or such an intrinsic for it.
bool ad_reaches_rule(pool *, LLVMModuleRef, const ad_rule *);

// What one parameter of a rule's part is given.
typedef struct {
  enum { AD_ARGUMENT, AD_COMPANION, AD_COMPANION_VALUE, AD_RULE_TAPE, AD_RULE_CONTEXT } kind;
  unsigned of; // for the first three: the function's parameter, or their count for the result
} ad_rule_operand;
typedef VEC(ad_rule_operand) ad_rule_operands;

// The calling convention of an entry, which is a rule's too.
ad_rule_operands ad_rule_convention(pool *, const ad_rule *, LLVMValueRef function, adjit_part);
LLVMTypeRef ad_rule_type(pool *, LLVMValueRef function, adjit_part, ad_rule_operands);
// Finds the variant of the convention that has this type, if there is one.
bool ad_rule_fits(pool *, const ad_rule *, LLVMValueRef function, adjit_part, LLVMTypeRef,
                  ad_rule_operands *found);

#endif
