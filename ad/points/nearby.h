// What the files of this folder share. See points.h for the words.
#ifndef AD_POINTS_NEARBY_H
#define AD_POINTS_NEARBY_H

#include "ad/linearise/formula.h"
#include "ad/memory/memory.h"

// What a value would be just beside the point, if that may differ from what it is.
typedef struct {
  ir_inst *value;
  const ir_inst *test; // the comparison that makes it differ; null if there are several
  bool rises, falls;   // for a condition: it may be false here and true nearby, or the reverse
  bool is_tie;         // it comes from an inequality
  unsigned products;   // for a float: how many multiplications it has been through
} ad_nearby;

typedef struct {
  ad_context *ad;
  VEC(ir_function *) functions; // those that are differentiated, callees first
  bool all_vary;                // a later order may make any number active
  ir_notes nearby;              // of ad_nearby
  ir_notes uses;                // an ir_list for each comparison of floats
  map writes;                   // from a variable or a cell to the ir_list of its SETs or STOREs
  map reads;                    // from a variable to the ir_list of its GETs
  map decisions;                // from a variable that holds no number to the last IF that it decides
  ir_notes steered;
  bool has_steering;
  map settled;   // from a variable to the outcome that it has nearby, on every path
  map guards;    // from a choice that may have been left alone to the ad_guard that says so
  map trials;    // the IFs that this pass has added
  map followed;  // from an IF that has a trial to its nearby condition
  size_t budget; // how many more instructions trials may take
} ad_points;

// The condition that a choice has taken its nearby derivative.
typedef struct {
  const ir_inst *test;
  ir_inst *holds;
} ad_guard;

// values.c: questions about values, and small things to build.

bool pt_is_math(const ir_inst *, const char *names); // separated by spaces
bool pt_is_real(const ir_inst *, double value);      // that constant
bool pt_is_float_test(const ir_inst *);
bool pt_is_inequality(const ir_inst *); // of floats
bool pt_is_conjunction(const ir_inst *);
bool pt_is_disjunction(const ir_inst *);
bool pt_all_vary(const ad_context *);
bool pt_varies(const ad_points *, const ir_inst *);     // a float that depends on an active input
bool pt_carries(const ad_points *, const ad_slot *);    // and that an active output depends on
bool pt_is_same(const ir_inst *, const ir_inst *);      // as an expression
bool pt_depends_on(const ir_inst *, const ir_inst *on); // or on another load from the same address
bool pt_is_update(const ir_inst *); // a store of a number that is computed from the one that was there
// The MATH or SELECT that gives the larger or the smaller of two numbers, which are put in `pair`.
bool pt_is_extremum(const ir_inst *, ir_inst *pair[2]);
ir_inst *pt_real(ad_context *, LLVMTypeRef, double);
ir_inst *pt_and(ad_context *, ir_inst *, ir_inst *);
ir_inst *pt_like(ad_context *, ir_inst *value, const ir_inst *model); // gives it the model's slot
ir_inst *pt_copy(ad_context *, const ir_inst *); // with its slot, and none of its promises about its operands
ir_inst *pt_get(ad_context *, ir_inst *variable); // with its slot
ir_inst *pt_with_slope_of(ad_context *, ir_inst *value, ir_inst *formula);
// Moves an operation into a new instruction ahead of it, and leaves the cursor between the two. `pt_rejoin`
// then makes the old one, which its users still see, that value with the formula's derivatives.
ir_inst *pt_split(ad_context *, ir_inst *);
void pt_rejoin(ad_context *, ir_inst *, ir_inst *value, ir_inst *formula);
ad_nearby *pt_set_nearby(ad_points *, const ir_inst *, ad_nearby);
void pt_remark(const ad_points *, const ir_inst *where, bool is_tie, const char *what, const char *why);

// survey.c: where values come from.

void pt_survey(ad_points *);
void pt_file_under(pool *, map *lists, const void *key, ir_inst *); // adds to the key's ir_list
// A test for equality that fails at all the points around one where it holds.
bool pt_is_shortcut(const ad_points *, const ir_inst *test);
bool pt_is_in_special_arm(const ad_points *, const ir_inst *); // of an IF on such tests
// A variable that the lifter made of control flow, and not one of the program's.
bool pt_is_flag(const ad_points *, const ir_inst *variable);
bool pt_is_stored_root(const ad_points *, const ir_inst *read); // all that is kept there is from `sqrt`
// Whether an integer or an address depends on active numbers, so that it may be out of range at a shortcut.
bool pt_is_steered(ad_points *, const ir_inst *);

// equalities.c: other tests that are shortcuts.

bool pt_compares_bits(const ad_points *, const ir_inst *test);   // of active floats, for equality
bool pt_tests_magnitude(const ad_points *, const ir_inst *test); // as `x * x + y * y > 0` does
// In `x > 0 ? a : x < 0 ? b : c` the second test picks out one point. If it also decides other things, and so
// must keep its side, this use gets a test for equality of its own.
void pt_separate_equalities(ad_points *, ir_function *);

// agreement.c: whether the nearby way may be followed. These emit conditions.

ir_inst *pt_agree(ad_context *, ir_inst *actual, ir_inst *nearby);
// A skipped term of a sum is compared with zero, and not the sum with the sum. That leaves a loop's sum a
// plain one, to fuse and to vectorise. The first gives the term that `sum` adds to `base`, or null.
ir_inst *pt_term_of(ad_context *, ir_inst *sum, const ir_inst *base);
ir_inst *pt_add_term_if(ad_context *, ir_inst *base, ir_inst *term, ir_inst *condition);
// The operations that led to the value are finite, as are their slopes. `test` may be null.
ir_inst *pt_is_regular(ad_points *, ir_inst *value, const ir_inst *test);
// An operation that is sure not to be, wherever the test's operands are equal.
bool pt_is_singular_at(const ir_inst *, const ir_inst *test);

// limits.c: what a choice keeps from a division by zero.

void pt_take_limits(ad_points *, ir_function *);
// As `s > 0 ? sqrt(s) : 0` is, or a norm that is scaled against overflow. The square is emitted before
// `user`.
bool pt_is_guarded_norm(ad_context *, ir_inst *user, const ir_inst *);
ir_inst *pt_square_of_guarded(ad_context *, ir_inst *user, const ir_inst *);

// ties.c, choices.c and branches.c

void pt_resolve_ties(ad_points *);
void pt_follow_choices(ad_points *, ir_function *);
void pt_follow_branches(ad_points *, ir_function *);

#endif
