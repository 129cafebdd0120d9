// The IR that derivatives are made in: scalar SSA values in nested `if` and `loop` regions. A value is
// visible in its own region and those within it; anything else goes through a variable, so there are no phis.
//
// A linear value stands for one tangent or adjoint in each lane. Only linear operations consume one, and
// their other operands (partials, conditions, addresses) are ordinary values, shared by all lanes.
#ifndef AD_IR_H
#define AD_IR_H

#include "ad/ad.h"
#include "base/pool.h"
#include "base/values.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>

enum { IR_PURE = 1, IR_EFFECT = 2, IR_LINEAR = 4 };

// clang-format off
#define IR_OPERATIONS(X) \
  X(CONSTANT,   0)                     /* `origin`; belongs to no region */ \
  X(PARAMETER,  IR_EFFECT) \
  X(INDEX,      0)                     /* the iteration of the loop whose body it opens, from 0 */ \
  X(VARIABLE,   0)                     /* holds a `type`; a linear one is an address, and starts as zero */ \
  X(GET,        0)                     /* variable */ \
  X(SET,        0)                     /* variable, value */ \
  X(BINARY,     IR_PURE)               /* integers; `number` is the LLVMOpcode */ \
  X(CAST,       IR_PURE)               /* `number` is the LLVMOpcode */ \
  X(COMPARE,    IR_PURE)               /* `number` is LLVM's predicate */ \
  X(SELECT,     IR_PURE) \
  X(OFFSET,     IR_PURE)               /* pointer + index * `number` */ \
  X(MATH,       IR_PURE)               /* a row of ad/maths.c */ \
  X(LOAD,       0)                     /* address */ \
  X(STORE,      IR_EFFECT)             /* address, value */ \
  X(COPY,       IR_EFFECT)             /* to, from, bytes; `number` says that they may overlap */ \
  X(FILL,       IR_EFFECT)             /* to, byte, bytes */ \
  X(STACK,      0)                     /* bytes */ \
  X(ARENA,      0)                     /* bytes, which live as long as the tape */ \
  X(LASTS,      0)                     /* address: 1 if a replay finds its memory as the next OPAQUE leaves it */ \
  X(OPAQUE,     IR_EFFECT)             /* a copy of `origin`, on its operands' scalars */ \
  X(CALL,       IR_EFFECT)             /* of `callee` */ \
  X(RESULT,     IR_PURE)               /* scalar `number` of an OPAQUE or a CALL */ \
  X(RUNTIME,    IR_EFFECT)             /* a call of the C function `text` */ \
  X(IF,         0)                     /* condition */ \
  X(LOOP,       0)                     /* [count], never 0; its value is the number of iterations */ \
  X(CONTINUE,   0)                     /* condition; ends the body of a loop that has no count */ \
  X(RETURN,     IR_EFFECT) \
  X(FAIL,       IR_EFFECT)             /* ends the entry with the message `text`; unreachable without one */ \
  X(REJECT,     IR_EFFECT)             /* returns true from a check of arguments, with the message `text` if any */ \
  X(NONZERO,    0)                     /* whether a linear value is, in any lane; with `number`, a NaN */ \
  X(T_ZERO,     IR_LINEAR | IR_PURE) \
  X(T_ADD,      IR_LINEAR | IR_PURE) \
  X(T_SCALE,    IR_LINEAR | IR_PURE)   /* tangent, partial */ \
  X(T_GATE,     IR_LINEAR | IR_PURE)   /* tangent, condition: zero unless the condition is `number` */ \
  X(T_CONVERT,  IR_LINEAR | IR_PURE)   /* between floats, or between a float and its raw bits */ \
  X(T_FORBID,   IR_LINEAR)             /* tangent, condition: zero; fails if both are set, or is refused if `number` */ \
  X(T_LOAD,     IR_LINEAR)             /* address, live: memory is left alone unless `live` */ \
  X(T_STORE,    IR_LINEAR | IR_EFFECT) /* address, live, tangent */ \
  X(T_ADD_TO,   IR_LINEAR | IR_EFFECT) /* address, live, tangent */ \
  X(T_CLEAR,    IR_LINEAR | IR_EFFECT) /* address, live, bytes */ \
  X(T_CALL,     IR_LINEAR | IR_EFFECT) /* a rule's replay `text`, on values and linear variables */ \
  X(T_RESTORE,  IR_LINEAR | IR_EFFECT) /* address, value: the replay undoes a primal store here */
// clang-format on

#define X(name, traits) IR_##name,
typedef enum { IR_OPERATIONS(X) } ir_op;
#undef X

enum {
  // Of the input.
  IR_NO_SIGNED_WRAP = 1 << 0, // for an OFFSET: in bounds
  IR_NO_UNSIGNED_WRAP = 1 << 1,
  IR_EXACT =
      1 << 2,       // also: a disjoint `or`, a `zext` of no negative value, a linear operation not to regroup
  IR_KEEP = 1 << 3, // has an effect that its operation doesn't show: volatile, atomic, sets errno
  IR_DOOMED = 1 << 4,  // the function never returns from here, so no derivative passes through
  IR_CERTAIN = 1 << 5, // a value that isn't merely computed ahead of a select
  // Of the root's parameters.
  IR_REPLAY_HAS_ITS_OWN = 1 << 6, // the replay is given it again, perhaps changed
  IR_OUTPUT_UNWANTED = 1 << 7,    // the caller has no use for what is stored through it
  // Of what the linearisation adds.
  IR_GUARDED = 1 << 8,          // a T_SCALE whose partial may not be finite; with `number`, nor its tangent
  IR_BARE = 1 << 9,             // an OPAQUE call to which its origin's attributes don't apply
  IR_MAY_THROW = 1 << 10,       // a call of a rule's thunk
  IR_LEAVES_POINTERS = 1 << 11, // a RUNTIME call that names shadows to wipe before the replay
  IR_ONE_AT_A_TIME = 1 << 12,   // a STACK that is dead before it next runs
  IR_DONE = 1 << 13,            // a load that needs no companions
  // Of residuals.
  IR_UNCHANGED = 1 << 14,  // a load or a copy whose source nothing overwrites afterwards
  IR_RELOADABLE = 1 << 15, // a load that the replay may repeat
  IR_STORED = 1 << 16,     // it goes on the tape
  // Of loops.
  IR_ANY_ORDER = 1 << 17, // its iterations may be replayed in any order
  IR_CHECKPOINTED = 1 << 18,
  IR_REPLAYED = 1 << 19,     // it is part of a replay; so is an `if` that holds one among the primal's code
  IR_DESCENDING = 1 << 20,   // its index counts down
  IR_OVER_LANES = 1 << 21,   // each iteration is a chunk of lanes
  IR_PARALLEL = 1 << 22,     // its iterations touch no bytes in common, but to read them
  IR_LEAVE_SCALAR = 1 << 23, // it isn't worth vectorising or unrolling
  IR_DEFERRED = 1 << 24,     // an `if` that ends with a fused loop, and is run only by the replay
  // For a pass's own use; clear between passes.
  IR_MARK = 1 << 25,
};

typedef struct ad_context ad_context;
typedef struct ir_inst ir_inst;
typedef struct ir_function ir_function;

typedef struct ir_region {
  ir_inst *first, *last;
  ir_inst *owner;           // null for a function's body
  struct ir_region *mirror; // links a primal region and its counterpart in the replay
  unsigned depth, loops;    // how many regions, and how many loops, enclose its contents
} ir_region;

// The bytes that an access may touch. Accesses that differ in either pointer never overlap.
typedef struct {
  const void *owner; // null if unknown
  bool shadow;
} ir_space;

// What goes with a primal value through its derivative. A word that holds two floats has two tangents.
typedef struct {
  ir_inst *shadow, *live; // `shadow` is meaningful only if `live`
  ir_inst *tangents[2];
} ir_companions;

struct ir_inst {
  ir_op op;
  unsigned flags, count, alignment;
  unsigned position, end; // in program order, after ir_number; `end` covers the regions
  bool linear;
  LLVMFastMathFlags fast_math;
  LLVMTypeRef type; // null if there is no value
  ir_inst **operands;
  ir_region *parent, *regions[2];
  ir_inst *previous, *next;
  LLVMValueRef origin; // the input that this came from, if only for its source line
  int64_t number;
  union {
    const struct ad_math *math;
    const struct ad_outside *outside;
    ir_function *callee;
    const char *text;
    const struct ad_fusion *fusion;
  };
  ir_space space;
  struct ad_slot *slot; // what the memory analysis knows of the value
  ir_companions with;
  ir_inst *image, *home; // for a pass's own use: what the value became, and its variable
  LLVMValueRef lowered;
};

typedef VEC(ir_inst *) ir_list;

struct ir_function {
  LLVMValueRef origin;
  ir_region body; // opens with the parameters, and ends with the one RETURN
  ir_list parameters;
  bool involved; // in the derivative; other functions are called as they are
  ir_function *replay;
  bool is_replay;
  LLVMValueRef lowered;
};

typedef struct {
  ir_region *region;
  ir_inst *before; // null for the region's end
} ir_cursor;

// One differentiation of one function.
struct ad_context {
  pool *pool;
  LLVMModuleRef module;
  LLVMContextRef llvm;
  LLVMTargetDataRef layout;
  LLVMBuilderRef builder;
  LLVMTypeRef i1, i8, i32, i64, f32, f64, pointer;
  const ad_request *request;
  const ad_spec *spec;
  unsigned level; // how many differentiations came before this one
  bool nested;    // another comes after it
  bool reads_errno;
  bool mixes_precisions; // some struct of the input has `float`s among wider members
  unsigned chunk;        // the lanes that a loop over lanes takes at a time; 0 if there are no such loops
  LLVMValueRef source;   // the function as its caller knows it
  VEC(ir_function *) functions; // the root comes first
  VEC(ir_function *) checks;    // of the entry's arguments, for each order so far: see ad/arguments.h
  map lifted, constants;
  map rules; // from a function to the ad_outside that the user gave it
  struct ad_memory *memory;
  ir_cursor cursor;    // where instructions are emitted
  LLVMValueRef origin; // and what they are attributed to
};

static inline bool ad_is_reverse(const ad_context *ad) { return ad_mode_is_reverse(ad->spec->mode); }
static inline bool ad_is_split(const ad_context *ad) { return ad_mode_is_split(ad->spec->mode); }
static inline bool ad_has_replay(const ad_context *ad) { return ad->spec->mode != AD_FORWARD; }
static inline bool ad_is_callback(const ad_context *ad) { return ad->request->is_callback && !ad->nested; }
static inline bool ad_may(const ad_context *ad, ad_optimisation what) {
  return !(ad->request->disabled & what);
}
static inline unsigned ad_shadow_count(const ad_context *ad) {
  return ad->request->marker ? ad->request->marker->shadows : 1;
}
static inline ir_function *ad_root(const ad_context *ad) { return ad->functions.at[0]; }

// The loops tolerate the removal of `inst`, and skip what is inserted next to it.
#define IR_EACH(inst, region)                                                                                \
  for (ir_inst *inst = (region)->first, *inst##_next = NULL; inst && (inst##_next = inst->next, 1);          \
       inst = inst##_next)
#define IR_EACH_BACKWARDS(inst, region)                                                                      \
  for (ir_inst *inst = (region)->last, *inst##_next = NULL; inst && (inst##_next = inst->previous, 1);       \
       inst = inst##_next)
// Everything within a region, in program order. `inst` must stay where it is.
#define IR_WALK(inst, region) for (ir_inst *inst = (region)->first; inst; inst = ir_walk(inst, region))
ir_inst *ir_walk(const ir_inst *, const ir_region *within);

unsigned ir_traits(const ir_inst *);
const char *ir_name(ir_op);
bool ir_encloses(const ir_region *outer, const ir_region *inner);
// `inst` itself or the `if` or loop around it, whichever is directly in `region`.
ir_inst *ir_ancestor_in(ir_inst *inst, const ir_region *region);
ir_inst *ir_enclosing_loop(const ir_inst *); // the innermost, or null
bool ir_has_linear(const ir_inst *);         // it is linear, or something within it is
bool ir_can_move(const ir_inst *);           // it depends on nothing but its operands, and can't trap
void ir_replace_within(const ir_region *, const ir_inst *value, ir_inst *replacement);
void ir_number(ir_function *);
void ir_print(const ad_context *, const char *title);

bool ir_is_float(LLVMTypeRef);
bool ir_is_integer(LLVMTypeRef);
bool ir_is_pointer(LLVMTypeRef);
int64_t ir_size(const ad_context *, LLVMTypeRef);
bool ir_is_number(const ir_inst *, int64_t *value); // an integer constant; `value` may be null
bool ir_is(const ir_inst *, int64_t value);         // that integer, or a null pointer for 0
bool ir_is_binary(const ir_inst *, LLVMOpcode);

void ir_before(ad_context *, ir_inst *);
void ir_after(ad_context *, ir_inst *);
void ir_at_end(ad_context *, ir_region *);
void ir_insert(ad_context *, ir_inst *);
void ir_remove(ir_inst *);
void ir_add_operand(ad_context *, ir_inst *, ir_inst *operand);

ir_inst *ir_emit(ad_context *, ir_op, LLVMTypeRef, size_t count, ir_inst *const *operands);
#define IR_OPERANDS(...)                                                                                     \
  sizeof((ir_inst *[]){__VA_ARGS__}) / sizeof(ir_inst *), (ir_inst *[]) { __VA_ARGS__ }
#define IR_EMIT(ad, op, type, ...) ir_emit(ad, op, type, IR_OPERANDS(__VA_ARGS__))
ir_inst *ir_clone(ad_context *, const ir_inst *); // without its regions, and with operands of its own

ir_inst *ir_constant(ad_context *, LLVMValueRef);
ir_inst *ir_zero(ad_context *, LLVMTypeRef);
ir_inst *ir_integer(ad_context *, LLVMTypeRef, int64_t);
ir_inst *ir_i64(ad_context *, int64_t);
ir_inst *ir_bool(ad_context *, bool);
ir_inst *ir_binary(ad_context *, LLVMOpcode, ir_inst *, ir_inst *);
ir_inst *ir_binary_by(ad_context *, LLVMOpcode, ir_inst *, int64_t);
ir_inst *ir_not(ad_context *, ir_inst *);
ir_inst *ir_cast(ad_context *, LLVMOpcode, ir_inst *, LLVMTypeRef);
ir_inst *ir_resize(ad_context *, ir_inst *, LLVMTypeRef, bool is_signed); // between integers
ir_inst *ir_freeze(ad_context *,
                   ir_inst *); // for what may be poison, as when it is computed ahead of its branch
ir_inst *ir_bits(ad_context *, ir_inst *); // any scalar as an integer
ir_inst *ir_compare(ad_context *, int predicate, ir_inst *, ir_inst *);
ir_inst *ir_is_set(ad_context *, ir_inst *); // not zero or null
ir_inst *ir_select(ad_context *, ir_inst *condition, ir_inst *, ir_inst *);
ir_inst *ir_least(ad_context *, ir_inst *, ir_inst *); // of two unsigned integers
ir_inst *ir_offset(ad_context *, ir_inst *pointer, ir_inst *index, int64_t scale);
ir_inst *ir_offset_by(ad_context *, ir_inst *pointer, int64_t bytes);
ir_inst *ir_load(ad_context *, LLVMTypeRef, ir_inst *address, ir_space);
ir_inst *ir_store(ad_context *, ir_inst *address, ir_inst *value, ir_space);
ir_inst *ir_result(ad_context *, ir_inst *call, size_t index, LLVMTypeRef);
ir_inst *ir_runtime(ad_context *, const char *name, LLVMTypeRef, size_t count, ir_inst *const *operands);
ir_inst *ir_parameter(ad_context *, ir_function *, LLVMTypeRef);
ir_inst *ir_variable(ad_context *, LLVMTypeRef);
ir_inst *ir_get(ad_context *, ir_inst *variable);
void ir_set(ad_context *, ir_inst *variable, ir_inst *value);
// `value` as seen from the cursor, through a variable if its region has ended.
ir_inst *ir_reach(ad_context *, ir_inst *value);

// These leave the cursor in the new region; `ir_after` closes it. A null count makes a loop without one.
ir_inst *ir_if(ad_context *, ir_inst *condition);
ir_inst *ir_loop(ad_context *, ir_inst *count);
static inline ir_inst *ir_index(const ir_inst *loop) { return loop->regions[0]->first; }
// Makes the body see `first` added to its index.
void ir_shift_index(ad_context *, ir_inst *loop, ir_inst *first);

// In these a null tangent is zero.
ir_inst *ir_t_variable(ad_context *, LLVMTypeRef);
ir_inst *ir_t_or_zero(ad_context *, ir_inst *tangent, LLVMTypeRef);
ir_inst *ir_t_add(ad_context *, ir_inst *, ir_inst *);
ir_inst *ir_t_scale(ad_context *, ir_inst *tangent, ir_inst *partial, bool guarded);
ir_inst *ir_t_gate(ad_context *, ir_inst *tangent, ir_inst *condition, bool open_when);
ir_inst *ir_t_convert(ad_context *, ir_inst *tangent, LLVMTypeRef);
ir_inst *ir_t_get(ad_context *, ir_inst *variable);
ir_inst *ir_t_put(ad_context *, ir_op store_or_add_to, ir_inst *variable, ir_inst *tangent);

// A message about `where`, which may be null: it names the function, and the line if the IR has it.
const char *ad_message(ad_context *, LLVMValueRef where, const char *format, ...) PRINTF_LIKE(3, 4);
#define AD_REFUSE(ad, where, ...)                                                                            \
  pool_fail((ad)->pool, ADJIT_NOT_DIFFERENTIABLE, "%s", ad_message(ad, where, __VA_ARGS__))
// Makes the entry fail if it gets here with `condition` true.
void ad_fail_if(ad_context *, ir_inst *condition, const char *message);
unsigned ad_alignment_of(LLVMValueRef call, unsigned argument);
// The module's function of this name, declared if need be. A null result is `void`.
LLVMValueRef ad_declare(ad_context *, const char *name, LLVMTypeRef result, size_t count,
                        LLVMTypeRef *parameters);

#endif
