// The IR that derivatives are made in: scalar SSA values in nested `if` and `loop` regions. A value is
// visible in its own region and those within it; anything else goes through a variable, so there are no phis.
//
// A linear value stands for one tangent or adjoint in each lane. Only linear operations consume one, and
// their other operands (partials, conditions, addresses) are ordinary values, shared by all lanes.
#ifndef AD_IR_IR_H
#define AD_IR_IR_H

#include "ad/ir/operations.h"
#include "ad/ir/request.h"
#include "base/llvm/values.h"
#include "base/pool.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>

typedef struct ad_context ad_context;
typedef struct ir_inst ir_inst;
typedef struct ir_function ir_function;

typedef struct ir_region {
  ir_inst *first, *last;
  ir_inst *owner;                // null for a function's body
  struct ir_region *counterpart; // links a primal region and its counterpart in the replay
  unsigned depth, loops;         // how many regions, and how many loops, enclose its contents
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

// What an OPAQUE is.
typedef enum {
  AD_UNCLASSIFIED,
  AD_CALLS_DEFINED,  // `callee`
  AD_CALLS_EXTERNAL, // `external`
  AD_CALLS_UNKNOWN,
  AD_CALLS_POINTER,
  AD_ATOMIC_UPDATE,
  AD_COMPUTES, // touches no memory
} ad_opaque_kind;

// What an IF is for.
typedef enum {
  IR_BRANCHES,
  IR_ONLY_SAVES_TIME, // its first side would change nothing if it ran when the condition is false
  IR_LANE_BY_LANE,    // in a SIMD loop, the lanes run it one after another; its condition is true
} ir_role;

// What becomes of a VARIABLE that a SIMD loop writes.
typedef enum {
  IR_PER_LANE, // each lane has one, which is dead after the loop
  IR_SUMMED,   // the first lane's starts with its value, the others' with zero, and it ends as their sum
  IR_IN_TURN,  // it stays one, and is used only lane by lane
  IR_DELAYED,  // a T_DELAY passes it from lane to lane; it starts as zero, and ends as the last lane's
} ir_sharing;

struct ir_inst {
  ir_op op;
  unsigned id; // its place in ir_notes
  unsigned flags, region_flags, count, alignment;
  unsigned position, end; // in program order, after ir_number; `end` covers the regions
  bool linear;
  LLVMFastMathFlags fast_math;
  LLVMTypeRef type; // null if there is no value
  ir_inst **operands;
  ir_region *parent, *regions[2];
  ir_inst *previous, *next;
  LLVMValueRef origin; // the input that this came from, if only for its source line
  union {              // see ad/ir/operations.h for which operation has which
    LLVMOpcode opcode;
    int predicate;
    int64_t scale;
    unsigned index;
    ad_opaque_kind kind;
    adjit_status status;
    ir_role role;
    ir_sharing sharing;
    unsigned lanes;
    bool is_uniform, may_overlap, open_when, refuses;
    uint64_t immediate; // any of those, to copy or compare
  };
  union {
    const struct ad_math *math;
    const struct ad_external *external;
    ir_function *callee;
    const char *text;
    const struct ad_fusion *fusion;
  };
  ir_space space;
};

typedef VEC(ir_inst *) ir_list;

// What a pass notes of each instruction; null until it is set. The table grows with the whole program, so a
// pass keeps one for all functions. A note on a few instructions goes in a `map`.
typedef struct {
  pool *pool;
  void **at;
  size_t capacity;
} ir_notes;
static inline void *ir_note(const ir_notes *notes, const ir_inst *inst) {
  return inst->id < notes->capacity ? notes->at[inst->id] : NULL;
}
void *ir_set_note(ir_notes *, const ir_inst *, void *note); // returns the note

struct ir_function {
  LLVMValueRef origin;
  ir_region body; // opens with the parameters, and ends with the one RETURN
  ir_list parameters;
  bool is_active; // in the derivative; other functions are called as they are
  ir_function *replay;
  bool is_replay;
  bool is_untaped; // a copy without linear operations, which has no replay
  LLVMValueRef lowered;
};

static inline bool ir_is_differentiated(const ir_function *f) {
  return f->is_active && !f->is_replay && !f->is_untaped;
}

typedef struct {
  ir_region *region;
  ir_inst *before; // null for the region's end
} ir_cursor;

typedef struct {
  LLVMValueRef where; // may be null
  const char *message;
} ad_refusal;

// One differentiation of one function.
struct ad_context {
  pool *pool;
  LLVMModuleRef module;
  LLVMContextRef llvm;
  LLVMTargetDataRef layout;
  LLVMBuilderRef builder;
  LLVMTypeRef i1, i8, i32, i64, f32, f64, pointer;
  const ad_request *request;
  const struct ad_extension *const *extensions; // ends with null: see ad/catalogue/extension.h
  const ad_spec *spec;
  unsigned level;       // how many differentiations came before this one
  bool has_later_order; // another comes after it
  bool reads_errno;
  bool mixes_precisions; // some struct of the input has `float`s among wider members
  unsigned chunk;        // the lanes that a loop over lanes takes at a time; 0 if there are no such loops
  LLVMValueRef source;   // the function as its caller knows it
  VEC(ir_function *) functions; // the root comes first
  VEC(ir_function *) checks;    // of the entry's arguments, for each order so far: see ad/checks/arguments.h
  map lifted, constants;
  map rules; // from a function to the ad_external that the user gave it
  VEC(ad_refusal) refusals;
  map refused, names; // the places that have a refusal; functions' names as the source has them
  unsigned next_id;
  ir_stage stage;
  // What passes leave to later ones.
  struct ad_memory *memory;
  ir_notes *slots, *companions, *lowered;
  struct ad_round_trips *round_trips;
  struct ad_teams *teams; // null if there is no team
  LLVMModuleRef *kernels; // a library's, which no pass is to see; null if there are none
  map private_blocks;     // the calls that allocate what nothing can reach once the entry has failed
  ir_cursor cursor;       // where instructions are emitted
  LLVMValueRef origin;    // and what they are attributed to
};

static inline bool ad_is_reverse(const ad_context *ad) { return ad_mode_is_reverse(ad->spec->mode); }
static inline bool ad_is_split(const ad_context *ad) { return ad_mode_is_split(ad->spec->mode); }
static inline bool ad_has_replay(const ad_context *ad) { return ad->spec->mode != AD_FORWARD; }
static inline bool ad_is_callback(const ad_context *ad) {
  return ad->request->is_callback && !ad->has_later_order;
}
static inline bool ad_is_for_gpu(const ad_context *ad) {
  return ad->request->map && ad->request->map->on_gpu;
}
static inline bool ad_may(const ad_context *ad, ad_optimisation what) {
  return !(ad->request->disabled & what);
}
static inline unsigned ad_shadow_count(const ad_context *ad) {
  return ad->request->marker ? ad->request->marker->shadows : 1;
}
static inline ir_function *ad_root(const ad_context *ad) { return ad->functions.at[0]; }

// Null for a value that the memory analysis didn't see.
static inline struct ad_slot *ad_known_slot(const ad_context *ad, const ir_inst *value) {
  return ir_note(ad->slots, value);
}
static inline void ad_set_slot(const ad_context *ad, const ir_inst *value, struct ad_slot *slot) {
  ir_set_note(ad->slots, value, slot);
}
ir_companions *ad_companions(const ad_context *, const ir_inst *value); // all null at first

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
// Everything in every function; the second leaves out what never leads to a return.
#define AD_WALK(inst, ad)                                                                                    \
  VEC_EACH (function_of_##inst, (ad)->functions)                                                             \
    IR_WALK (inst, &function_of_##inst->body)
#define AD_WALK_RETURNING(inst, ad)                                                                          \
  AD_WALK (inst, ad)                                                                                         \
    if (!(inst->flags & IR_NO_RETURN))

unsigned ir_traits(const ir_inst *);
static inline unsigned ir_effects(const ir_inst *inst) { return ir_operations[inst->op].effects; }
// How many of its first operands are addresses that a LOAD, STORE, COPY or FILL touches. 0 for any other.
unsigned ir_count_addresses(const ir_inst *);
static inline bool ir_writes_primal(const ir_inst *inst) {
  return !inst->linear && ir_effects(inst) & IR_WRITES;
}
// A load, a store or an addition of one tangent, in a shadow or a variable.
bool ir_accesses_tangent(const ir_inst *);
// A linear value that is computed from others, the first of which is its first operand.
static inline bool ir_combines_tangents(const ir_inst *inst) {
  return ir_operations[inst->op].traits == (IR_LINEAR | IR_PURE) && inst->count;
}
static inline bool ir_calls(const ir_inst *inst, ad_opaque_kind kind) {
  return inst->op == IR_OPAQUE && inst->kind == kind;
}
ir_inst *ir_base(ir_inst *address); // without its offsets
bool ir_encloses(const ir_region *outer, const ir_region *inner);
// `inst` itself or the `if` or loop around it, whichever is directly in `region`.
ir_inst *ir_ancestor_in(const ir_inst *inst, const ir_region *region);
ir_inst *ir_enclosing_loop(const ir_inst *); // the innermost, or null
bool ir_has_linear(const ir_inst *);         // it is linear, or something within it is
bool ir_can_move(const ir_inst *);           // it depends on nothing but its operands, and can't trap
void ir_replace_within(const ir_region *, const ir_inst *value, ir_inst *replacement);
void ir_number(ir_function *);
ad_context ad_new_context(pool *, LLVMModuleRef, const ad_request *); // null, to build LLVM's IR only
void ad_start_ir(ad_context *);                                       // forgets any that there is
void ir_print(const ad_context *);
size_t ir_number_in_dump(const ad_context *, const ir_function *, const ir_inst *);
// Fails with ADJIT_INTERNAL_ERROR, and blames the pass, if the IR breaks a rule of its stage.
void ir_verify(const ad_context *, const char *pass);

bool ir_is_float(LLVMTypeRef);
bool ir_is_integer(LLVMTypeRef);
bool ir_is_pointer(LLVMTypeRef);
int64_t ir_size(const ad_context *, LLVMTypeRef);
int64_t ir_store_size(const ad_context *, LLVMTypeRef); // without its padding
int64_t ir_bit_size(const ad_context *, LLVMTypeRef);
bool ir_is_number(const ir_inst *, int64_t *value); // an integer constant; `value` may be null
bool ir_is(const ir_inst *, int64_t value);         // that integer, or a null pointer for 0
bool ir_is_binary(const ir_inst *, LLVMOpcode);

void ir_before(ad_context *, ir_inst *);
void ir_after(ad_context *, ir_inst *);
void ir_after_results(ad_context *, ir_inst *);
void ir_at_start(ad_context *, ir_function *); // after the parameters, and with no origin
void ir_at_end(ad_context *, ir_region *);
void ir_insert(ad_context *, ir_inst *);
void ir_remove(ir_inst *);
void ir_add_operand(ad_context *, ir_inst *, ir_inst *operand);

ir_inst *ir_emit(ad_context *, ir_op, LLVMTypeRef, size_t count, ir_inst *const *operands);
#define IR_OPERANDS(...)                                                                                     \
  sizeof((ir_inst *[]){__VA_ARGS__}) / sizeof(ir_inst *), (ir_inst *[]) { __VA_ARGS__ }
#define IR_EMIT(ad, op, type, ...) ir_emit(ad, op, type, IR_OPERANDS(__VA_ARGS__))
ir_inst *ir_clone(ad_context *, const ir_inst *); // without its regions, and with operands of its own

// For arithmetic on floats, see ad_emit_math in ad/linearise/formula.h.
ir_inst *ir_constant(ad_context *, LLVMValueRef);
ir_inst *ir_address_of(ad_context *, ir_function *, bool of_replay); // a constant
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
ir_inst *ir_scratch(ad_context *, int64_t bytes,
                    unsigned alignment); // on the stack, and dead by its next use
ir_inst *ir_parameter(ad_context *, ir_function *, LLVMTypeRef);
ir_inst *ir_variable(ad_context *, LLVMTypeRef);
ir_inst *ir_get(ad_context *, ir_inst *variable);
void ir_set(ad_context *, ir_inst *variable, ir_inst *value);

// These leave the cursor in the new region; `ir_after` closes it. A null count makes a loop without one.
ir_inst *ir_if(ad_context *, ir_inst *condition);
ir_inst *ir_loop(ad_context *, ir_inst *count);
static inline ir_inst *ir_index(const ir_inst *loop) { return loop->regions[0]->first; }
// Makes the body see `first` added to its index.
void ir_shift_index(ad_context *, ir_inst *loop, ir_inst *first);

// In these a null tangent is zero, whether it is given or returned.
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
const char *ad_place_in_message(ad_context *, LLVMValueRef where); // as in " in 'g' at a.c:3", or ""
// The compilation will fail, but goes on to find its other refusals. A place keeps only its first.
void ad_note_refusal(ad_context *, LLVMValueRef where, const char *message);
#define AD_NOTE_REFUSAL(ad, where, ...) ad_note_refusal(ad, where, ad_message(ad, where, __VA_ARGS__))
// The same where the pass can't go on.
_Noreturn void ad_refuse(ad_context *, LLVMValueRef where, const char *message);
#define AD_REFUSE(ad, where, ...) ad_refuse(ad, where, ad_message(ad, where, __VA_ARGS__))
// Makes the entry fail if it gets here with `condition` true.
void ad_fail_if(ad_context *, ir_inst *condition, const char *message);
// The module's function of this name, declared if need be. A null result is `void`.
LLVMValueRef ad_declare(ad_context *, const char *name, LLVMTypeRef result, size_t count,
                        LLVMTypeRef *parameters);
LLVMValueRef ad_declare_variable(ad_context *,
                                 const char *name); // the same, for one that only has an address

#endif
