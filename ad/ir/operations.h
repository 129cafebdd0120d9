// The operations of the IR: what each takes and gives, what it does to memory, and when it may appear.
#ifndef AD_IR_OPERATIONS_H
#define AD_IR_OPERATIONS_H

// What the passes so far have made of a function. docs/internals/ir.md has an example of each.
typedef enum {
  IR_PREPARED,   // LLVM's IR, in plain scalar loops; ours doesn't exist yet
  IR_LIFTED,     // the primal alone
  IR_LINEARISED, // with a linear operation beside each active one, which is forward mode
  IR_TRANSPOSED, // the linear operations are in replays, which still use the primal's values as they like
  IR_TAPED,      // a replay has values of its own; forward mode, which has no replay, comes straight here
  IR_LOWERED,    // LLVM's IR again
} ir_stage;

typedef enum {
  IR_NOTHING,
  IR_VALUE,     // any that isn't linear
  IR_INTEGER,   // of any width
  IR_SIZE,      // of 64 bits
  IR_CONDITION, // of one bit
  IR_OPENING,   // a condition, or a constant vector that has one for each lane
  IR_POINTER,
  IR_ADDRESS,  // a pointer to the memory that the operation touches
  IR_LOCAL,    // a VARIABLE that isn't linear
  IR_SHADOW,   // where tangents are kept: an address, or a linear VARIABLE
  IR_TANGENT,  // a linear value
  IR_CALLED,   // an OPAQUE or a CALL
  IR_ANYTHING, // as a result, perhaps nothing
} ir_kind;

// Traits.
enum {
  IR_PURE = 1 << 0,   // it depends on its operands alone
  IR_EFFECT = 1 << 1, // it must stay even if nothing uses it
  IR_LINEAR = 1 << 2,
};

// Effects on memory.
enum {
  IR_READS = 1 << 0,
  IR_WRITES = 1 << 1,
  IR_READS_SHADOW = 1 << 2,
  IR_WRITES_SHADOW = 1 << 3,
  IR_ADDS_TO_SHADOW = 1 << 4,
  IR_BULK = 1 << 5,  // of as many bytes as its third operand says, rather than of one scalar
  IR_CALLS = 1 << 6, // whatever the callee does
};

typedef struct {
  const char *name;
  ir_kind result, operands[3], more; // `more` is for any number of further operands
  unsigned traits, effects;
  ir_stage from, until; // the first and the last stage in which it appears; 0 for no bound
} ir_operation;

// A word in backquotes is the member of ir_inst that completes the operation.
// clang-format off
#define IR_OPERATIONS(X) \
  /* `origin`, or the address of `callee` or, if `index` is 1, of its replay. It belongs to no region. */ \
  X(CONSTANT,  IR_VALUE) \
  X(PARAMETER, IR_ANYTHING, .traits = IR_EFFECT) \
  /* The iteration, from 0, of the loop whose body it opens. */ \
  X(INDEX,     IR_SIZE) \
  /* Holds a `type`, has a `sharing`, and belongs to no region. A linear one starts as zero. */ \
  X(VARIABLE,  IR_ANYTHING) \
  X(GET,       IR_VALUE,     {IR_LOCAL}) \
  X(SET,       IR_NOTHING,   {IR_LOCAL, IR_VALUE}) \
  /* These two have an `opcode`, and the next a `predicate`. */ \
  X(BINARY,    IR_INTEGER,   {IR_INTEGER, IR_INTEGER}, .traits = IR_PURE) \
  X(CAST,      IR_VALUE,     {IR_VALUE}, .traits = IR_PURE) \
  X(COMPARE,   IR_CONDITION, {IR_VALUE, IR_VALUE}, .traits = IR_PURE) \
  X(SELECT,    IR_VALUE,     {IR_CONDITION, IR_VALUE, IR_VALUE}, .traits = IR_PURE) \
  /* pointer + index * `scale` */ \
  X(OFFSET,    IR_POINTER,   {IR_POINTER, IR_SIZE}, .traits = IR_PURE) \
  /* `math` is a row of the table of functions. */ \
  X(MATH,      IR_VALUE,     .more = IR_VALUE, .traits = IR_PURE) \
  /* If it `is_uniform`, all the lanes of a SIMD loop find the same value, wherever they look. */ \
  X(LOAD,      IR_VALUE,     {IR_ADDRESS}, .effects = IR_READS) \
  X(STORE,     IR_NOTHING,   {IR_ADDRESS, IR_VALUE}, .traits = IR_EFFECT, .effects = IR_WRITES) \
  /* To the first address from the second, which `may_overlap` it. */ \
  X(COPY,      IR_NOTHING,   {IR_ADDRESS, IR_ADDRESS, IR_SIZE}, .traits = IR_EFFECT, \
                             .effects = IR_READS | IR_WRITES | IR_BULK) \
  X(FILL,      IR_NOTHING,   {IR_ADDRESS, IR_INTEGER, IR_SIZE}, .traits = IR_EFFECT, .effects = IR_WRITES | IR_BULK) \
  /* That many new bytes, which last as long as the call, or as the tape. */ \
  X(STACK,     IR_POINTER,   {IR_SIZE}) \
  X(ARENA,     IR_POINTER,   {IR_SIZE}) \
  /* 1 if a replay will find the memory there as the next OPAQUE leaves it. */ \
  X(SURVIVES,  IR_INTEGER,   {IR_POINTER}, .from = IR_LINEARISED, .until = IR_LINEARISED) \
  /* A copy of `origin`, on its operands' scalars. The memory analysis gives it a `kind`. */ \
  X(OPAQUE,    IR_NOTHING,   .more = IR_VALUE, .traits = IR_EFFECT, .effects = IR_CALLS) \
  /* Of `callee`, which is part of the derivative. */ \
  X(CALL,      IR_NOTHING,   .more = IR_ANYTHING, .traits = IR_EFFECT, .effects = IR_CALLS, .from = IR_LINEARISED) \
  /* The call's scalar number `index`. */ \
  X(RESULT,    IR_ANYTHING,  {IR_CALLED}, .traits = IR_PURE) \
  /* A call of the C function `text`. */ \
  X(RUNTIME,   IR_ANYTHING,  .more = IR_ANYTHING, .traits = IR_EFFECT, .effects = IR_CALLS) \
  /* It has a `role`. */ \
  X(IF,        IR_NOTHING,   {IR_CONDITION}) \
  /* It may have a count, which is never 0. Its value is the number of iterations that it made. */ \
  /* With `lanes` it is a SIMD loop: that many iterations run in step, and its count is a multiple. */ \
  X(LOOP,      IR_SIZE,      .more = IR_SIZE) \
  /* Ends the body of a loop that has no count. */ \
  X(CONTINUE,  IR_NOTHING,   {IR_CONDITION}) \
  /* Ends a SIMD loop at once. Its value is then the number of iterations before the group at hand. */ \
  X(LEAVE,     IR_NOTHING,   .traits = IR_EFFECT, .from = IR_TAPED) \
  X(RETURN,    IR_NOTHING,   .more = IR_ANYTHING, .traits = IR_EFFECT) \
  /* Ends the entry with `status` and the message `text`. Without a message it is never reached. */ \
  X(FAIL,      IR_NOTHING,   .traits = IR_EFFECT) \
  /* Returns true from a check of arguments, with the message `text` if it has one. */ \
  X(REJECT,    IR_NOTHING,   .traits = IR_EFFECT, .from = IR_TAPED) \
  /* These two ask of any lane. */ \
  X(NONZERO,   IR_CONDITION, {IR_TANGENT}, .from = IR_TRANSPOSED) \
  X(IS_NAN,    IR_CONDITION, {IR_TANGENT}, .from = IR_TAPED) \
  X(T_ZERO,    IR_TANGENT,   .traits = IR_LINEAR | IR_PURE) \
  X(T_ADD,     IR_TANGENT,   {IR_TANGENT, IR_TANGENT}, .traits = IR_LINEAR | IR_PURE) \
  /* By a partial derivative. */ \
  X(T_SCALE,   IR_TANGENT,   {IR_TANGENT, IR_VALUE}, .traits = IR_LINEAR | IR_PURE) \
  /* Zero, unless the condition is `open_when`. */ \
  X(T_GATE,    IR_TANGENT,   {IR_TANGENT, IR_OPENING}, .traits = IR_LINEAR | IR_PURE) \
  /* Between floats, or between a float and its raw bits. */ \
  X(T_CONVERT, IR_TANGENT,   {IR_TANGENT}, .traits = IR_LINEAR | IR_PURE) \
  /* Zero. The entry fails with `text` if both operands are set; with `refuses`, the compilation does. */ \
  X(T_FORBID,  IR_TANGENT,   {IR_TANGENT, IR_CONDITION}, .traits = IR_LINEAR) \
  /* These four leave the shadow alone unless the condition holds. */ \
  X(T_LOAD,    IR_TANGENT,   {IR_SHADOW, IR_CONDITION}, .traits = IR_LINEAR, .effects = IR_READS_SHADOW) \
  X(T_STORE,   IR_NOTHING,   {IR_SHADOW, IR_CONDITION, IR_TANGENT}, .traits = IR_LINEAR | IR_EFFECT, \
                             .effects = IR_WRITES_SHADOW) \
  X(T_ADD_TO,  IR_NOTHING,   {IR_SHADOW, IR_CONDITION, IR_TANGENT}, .traits = IR_LINEAR | IR_EFFECT, \
                             .effects = IR_ADDS_TO_SHADOW) \
  X(T_CLEAR,   IR_NOTHING,   {IR_SHADOW, IR_CONDITION, IR_SIZE}, .traits = IR_LINEAR | IR_EFFECT, \
                             .effects = IR_WRITES_SHADOW | IR_BULK) \
  /* In a SIMD loop: stores the tangent in the variable, and gives what the iteration before stored. */ \
  X(T_DELAY,   IR_TANGENT,   {IR_SHADOW, IR_TANGENT}, .traits = IR_LINEAR | IR_EFFECT, .from = IR_TAPED) \
  /* A rule's replay `text`, on values and linear variables. */ \
  X(T_CALL,    IR_NOTHING,   .more = IR_ANYTHING, .traits = IR_LINEAR | IR_EFFECT, .effects = IR_CALLS) \
  /* The replay undoes a primal store, by storing the old value. */ \
  X(T_RESTORE, IR_NOTHING,   {IR_ADDRESS, IR_VALUE}, .traits = IR_LINEAR | IR_EFFECT, .effects = IR_WRITES)

// The flags of values and effects, as X(NAME, bit).
#define IR_FLAGS(X) \
  /* LLVM's own. */ \
  X(NO_SIGNED_WRAP, 0) X(NO_UNSIGNED_WRAP, 1) X(EXACT, 2) X(DISJOINT, 3) X(NON_NEGATIVE, 4) X(IN_BOUNDS, 5) \
  X(SIDE_EFFECT, 6)         /* it has an effect that its operation doesn't show: volatile, atomic, sets errno */ \
  X(NO_RETURN, 7)           /* the function never returns from here, so no derivative passes through */ \
  X(NOT_SPECULATED, 8)      /* a value that isn't merely computed ahead of a select */ \
  X(REPLAY_HAS_ITS_OWN, 9)  /* a parameter of the root that the replay is given again, perhaps changed */ \
  X(OUTPUT_UNWANTED, 10)    /* one through which the function stores what the caller has no use for */ \
  X(GUARDED, 11)            /* a T_SCALE whose partial may not be finite */ \
  X(GUARDED_TANGENT, 12)    /* and whose tangent may not be, either */ \
  X(NO_REGROUPING, 13)      /* a linear sum or product that LLVM mustn't reassociate */ \
  X(DROP_ATTRIBUTES, 14)    /* an OPAQUE call to which its origin's attributes don't apply */ \
  X(MAY_THROW, 15)          /* a call of a rule's thunk */ \
  X(LEAVES_POINTERS, 16)    /* a RUNTIME call that names shadows to wipe before the replay */ \
  X(REUSABLE_SLOT, 17)      /* a STACK that is dead before it next runs */ \
  X(NO_COMPANIONS, 18)      /* a load that needs no companions */ \
  X(UNCHANGED, 19)          /* a load or a copy whose source nothing overwrites afterwards */ \
  X(RELOADABLE, 20)         /* a load that the replay may repeat */ \
  X(STORED, 21)             /* a value that goes on the tape */ \
  X(TO_TAPE, 22)            /* the STORE of such a value, or of the link between two records */

// The flags of a LOOP or an IF. Their bits come after the others, so the verifier sees one in the wrong place.
#define IR_REGION_FLAGS(X) \
  X(ANY_ORDER, 23)    /* its iterations may be replayed in any order */ \
  X(CHECKPOINTED, 24) /* it is replayed from snapshots */ \
  X(DESCENDING, 25)   /* its index counts down */ \
  X(OVER_LANES, 26)   /* each iteration is a chunk of lanes */ \
  X(PARALLEL, 27)     /* its iterations touch no bytes in common, but to read them */ \
  X(LEAVE_SCALAR, 28) /* it isn't worth vectorising or unrolling */ \
  X(REPLAYED, 29)     /* it is part of a replay; an IF holds one among the primal's code */ \
  X(DEFERRED, 30)     /* an IF that waits for the replay, with a fused loop or the root's last stores */
// clang-format on

#define X(name, ...) IR_##name,
typedef enum { IR_OPERATIONS(X) } ir_op;
#undef X

#define X(name, bit) IR_##name = 1 << (bit),
enum { IR_FLAGS(X) };
enum { IR_REGION_FLAGS(X) };
#undef X

extern const ir_operation ir_operations[];

#endif
