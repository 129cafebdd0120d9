// Gives the results of a bracket their implicit derivatives, or guards them. Only the run can tell a solver
// from a search that stops early, so the loop notes its progress, and its exits ask whether it has found a
// solution.
#include "ad/explain/explain.h"
#include "ad/extensions/rules/rules.h"
#include "ad/solvers/bracket.h"

#include <math.h>

enum { PROGRESS_WORDS = 6 }; // see ad/models/brackets.c

typedef struct {
  bracket *b;
  preparer *p;
  LLVMTypeRef real, bit;
  bracket_equation equation;
  LLVMValueRef progress, last_probe, evidence; // variables
  LLVMValueRef memory;                         // that the loop's calls are given, or a null pointer
  LLVMValueRef solve, data;                    // null without an equation
  LLVMValueRef guard;                          // null if the results may go without a derivative
} corrector;

static LLVMValueRef widened(const corrector *c, LLVMValueRef value) {
  return LLVMBuildFPCast(c->p->builder, value, c->real, "");
}

static LLVMValueRef size_of(const corrector *c, LLVMValueRef value) {
  return prep_call_intrinsic(c->p, "llvm.fabs", &value, 1);
}

static LLVMValueRef new_variable(const corrector *c, LLVMValueRef initial) {
  prep_before(c->p, bracket_start(c->b));
  LLVMValueRef variable = prep_slot(c->p->builder, LLVMTypeOf(initial), sizeof(double));
  LLVMBuildStore(c->p->builder, initial, variable);
  return variable;
}

static LLVMValueRef get(const corrector *c, LLVMValueRef variable) {
  return LLVMBuildLoad2(c->p->builder, c->real, variable, "");
}

static LLVMValueRef place_after(LLVMValueRef instruction) {
  do instruction = LLVMGetNextInstruction(instruction);
  while (LLVMIsAPHINode(instruction));
  return instruction;
}

static void note_iteration(const corrector *c) {
  LLVMBuilderRef builder = c->p->builder;
  const bracket *b = c->b;
  prep_before(c->p, LLVMGetBasicBlockTerminator(b->header->latch->llvm));
  LLVMValueRef move = LLVMConstNull(c->real), drift = move;
  for (size_t i = 0; i < b->positions.count + b->widths.count; i++) {
    LLVMValueRef phi = i < b->positions.count ? b->positions.at[i] : b->widths.at[i - b->positions.count];
    LLVMValueRef change = widened(c, LLVMBuildFSub(builder, bracket_next(b, phi), phi, ""));
    move = LLVMBuildFAdd(builder, move, size_of(c, change), "");
    if (i < b->positions.count) drift = LLVMBuildFAdd(builder, drift, change, "");
  }
  VEC_EACH (stride, b->strides)
    if (bracket_always_runs(b, stride))
      move = LLVMBuildFAdd(builder, move, size_of(c, widened(c, stride)), "");
  prep_call_named(c->p, "adjit_bracket_note", LLVMVoidTypeInContext(c->p->context),
                  (LLVMValueRef[]){c->progress, move, drift, widened(c, b->positions.at[0])}, 4);
}

// Without a solution there is no argument that the function is known to take, unless it only does arithmetic.
static bool takes_anything(const bracket *b, const bracket_slice *s) {
  VEC_EACH (member, b->body)
    if (map_get(&s->members, member) && !*bracket_math(member) &&
        (LLVMIsALoadInst(member) || LLVMIsACallInst(member) || !ir_is_float(LLVMTypeOf(member))))
      return false;
  return true;
}

// A search may hit its root with one of the first steps, which are constants.
static void note_early_exit(const corrector *c) {
  prep_before(c->p, place_after(c->b->exit));
  LLVMValueRef last = get(c, c->last_probe),
               is_unset = LLVMBuildFCmp(c->p->builder, LLVMRealUNO, last, last, "");
  LLVMBuildStore(c->p->builder, LLVMBuildSelect(c->p->builder, is_unset, widened(c, c->b->exit), last, ""),
                 c->last_probe);
}

static void note_progress(corrector *c) {
  const bracket *b = c->b;
  c->progress = new_variable(c, LLVMConstNull(LLVMArrayType2(c->p->i64, PROGRESS_WORDS)));
  c->last_probe = new_variable(c, LLVMConstReal(c->real, NAN));
  VEC_EACH (probe, b->body) {
    if (!map_get(&b->probes, probe) || LLVMIsAPHINode(probe) || LLVMIsASelectInst(probe)) continue;
    prep_before(c->p, place_after(probe));
    if (b->start || b->inner)
      prep_call_named(c->p, "adjit_bracket_try", LLVMVoidTypeInContext(c->p->context),
                      (LLVMValueRef[]){c->progress, widened(c, probe), get(c, c->last_probe)}, 3);
    LLVMBuildStore(c->p->builder, widened(c, probe), c->last_probe);
  }
  if (!b->start && !b->inner) note_iteration(c);
  if (b->exit && takes_anything(b, &c->equation.function)) note_early_exit(c);
}

// The sum of all that the loop compares is active if any of it is. Nothing needs its value.
static void gather_evidence(corrector *c) {
  c->evidence = new_variable(c, LLVMConstNull(c->real));
  c->memory = LLVMConstNull(c->p->pointer);
  VEC_EACH (user, c->b->body) {
    const bool decides = ir_is_integer(LLVMTypeOf(user)) || bracket_jumps(user);
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(user); i++) {
      LLVMValueRef operand = LLVMGetOperand(user, i);
      if (decides && LLVMIsACallInst(user) && i < LLVMGetNumArgOperands(user) && !LLVMIsAFunction(operand) &&
          ir_is_pointer(LLVMTypeOf(operand)) && !bracket_holds(c->b, operand))
        c->memory = operand;
      if (!ir_is_float(LLVMTypeOf(operand)) || LLVMIsAConstant(operand) || LLVMIsAPHINode(user) ||
          !(decides || map_get(&c->equation.compared, operand)))
        continue;
      prep_before(c->p, user);
      LLVMBuildStore(c->p->builder,
                     LLVMBuildFAdd(c->p->builder, get(c, c->evidence), widened(c, operand), ""), c->evidence);
    }
  }
}

// One function holds the marker for all of the loop's exits.
static void outline_equation(corrector *c) {
  LLVMValueRef function = bracket_outline(c->b, &c->equation.function, &c->data);
  LLVMTypeRef types[] = {c->real, c->p->pointer, c->real, c->p->pointer};
  c->solve =
      prep_start_function(c->p, "adjit.solution", LLVMFunctionType(c->real, types, COUNT_OF(types), false));
  LLVMValueRef *given = value_parameters(c->p->pool, c->solve);
  const char *marker = c->equation.is_extremum ? "adjit_bracketed_extremum" : "adjit_bracketed_root";
  LLVMBuildRet(c->p->builder,
               prep_call_named(c->p, marker, c->real,
                               (LLVMValueRef[]){given[0], function, given[1], given[2], given[3]}, 5));
}

// What an exit knows.
typedef struct {
  LLVMValueRef closed, found; // conditions
  LLVMValueRef solution;      // with its derivatives, if it was found
} outcome;

static outcome find_outcome(const corrector *c) {
  LLVMBuilderRef builder = c->p->builder;
  LLVMValueRef x = get(c, c->last_probe);
  outcome o = {prep_call_named(c->p, "adjit_bracket_is_closed", c->bit, (LLVMValueRef[]){c->progress, x}, 2),
               LLVMConstNull(c->bit), x};
  if (!c->solve) return o;
  LLVMValueRef asked[] = {c->progress, x, LLVMConstInt(c->bit, c->equation.is_extremum, false),
                          LLVMConstInt(c->bit, c->b->interpolates, false),
                          LLVMConstInt(c->bit, c->equation.is_sole, false)};
  LLVMValueRef reach = prep_call_named(c->p, "adjit_bracket_reach", c->real, asked, COUNT_OF(asked));
  LLVMValueRef found = prep_slot(c->p->builder, c->p->i32, sizeof(int32_t));
  LLVMBuildStore(builder, LLVMConstNull(c->p->i32), found);
  o.solution = prep_call(c->p, c->solve, (LLVMValueRef[]){x, c->data, reach, found}, 4);
  o.found = LLVMBuildIsNotNull(builder, LLVMBuildLoad2(builder, c->p->i32, found, ""), "");
  return o;
}

typedef enum { UNRELATED, POSITION, WIDTH, COMPARED, BY_PRODUCT } role;

static role role_of(const corrector *c, LLVMValueRef value) {
  if (!bracket_holds(c->b, value) || !ir_is_float(LLVMTypeOf(value))) return UNRELATED;
  if (bracket_is_position(c->b, value)) return POSITION;
  if (bracket_is_width(c->b, value)) return WIDTH;
  role found = UNRELATED;
  PREP_EACH (original, bracket_originals(c->b, value)) {
    if (map_get(&c->equation.compared, original)) return COMPARED;
    if (bracket_depends_on(c->b, original, &c->b->probes)) found = BY_PRODUCT;
  }
  return found;
}

// A number that outlives the loop.
typedef struct {
  LLVMValueRef inner,
      holder;        // the loop's value; and an exit's phi for it, a store at a fixed address, or itself
  LLVMValueRef exit; // the first instruction there; null for a store, which all exits follow
  value_list users;  // of the holder, after the loop
  role role;
  LLVMValueRef function, data; // which compute a by-product again, if any do
} result;
typedef VEC(result) results;

// A number with the derivatives that the result has at the solution, or null.
static LLVMValueRef formula_of(const corrector *c, const outcome *o, const result *r) {
  if (!c->solve) return NULL;
  if (r->role == POSITION) return o->solution;
  if (r->role == WIDTH) return LLVMConstNull(c->real);
  if (!r->function) return NULL;
  return prep_call(c->p, r->function, (LLVMValueRef[]){o->solution, r->data, o->found}, 3);
}

static LLVMValueRef with_derivatives(const corrector *c, LLVMValueRef value, LLVMValueRef formula) {
  formula = LLVMBuildFPCast(c->p->builder, formula, LLVMTypeOf(value), "");
  return ad_call_pure(&c->b->m->ad, "adjit_value_of", LLVMTypeOf(value), AD_VALUES(value, formula));
}

// Interpolating may leave one end far behind.
static LLVMValueRef is_near(const corrector *c, LLVMValueRef value, LLVMValueRef solution) {
  LLVMBuilderRef builder = c->p->builder;
  LLVMValueRef distance = size_of(c, LLVMBuildFSub(builder, widened(c, value), solution, ""));
  return LLVMBuildFCmp(builder, LLVMRealOLE, distance,
                       LLVMBuildFMul(builder, size_of(c, solution), LLVMConstReal(c->real, 1e-5), ""), "");
}

// What was compared keeps its derivative where no equation holds: at an extremum, that is right as it is.
static LLVMValueRef corrected(const corrector *c, const outcome *o, const result *r, LLVMValueRef value) {
  LLVMBuilderRef builder = c->p->builder;
  LLVMValueRef formula = formula_of(c, o, r), found = formula ? o->found : LLVMConstNull(c->bit),
               kept = value;
  if (c->b->interpolates && r->role == POSITION)
    found = LLVMBuildAnd(builder, found, is_near(c, value, o->solution), "");
  if (c->guard && (r->role == POSITION || r->role == BY_PRODUCT)) {
    LLVMValueRef lost = LLVMBuildAnd(builder, o->closed, LLVMBuildNot(builder, found, ""), "");
    LLVMValueRef operands[] = {widened(c, value), lost, get(c, c->evidence), c->memory};
    kept = with_derivatives(c, value, prep_call(c->p, c->guard, operands, COUNT_OF(operands)));
  }
  return formula ? LLVMBuildSelect(builder, found, with_derivatives(c, value, formula), kept, "") : kept;
}

static void correct_exit(const corrector *c, LLVMValueRef exit, results all) {
  prep_before(c->p, exit);
  const outcome o = find_outcome(c);
  VEC_EACH (r, all) {
    if (!r.exit) {
      LLVMValueRef address = LLVMGetOperand(r.holder, 1);
      value_build_store(c->p->builder,
                        corrected(c, &o, &r, value_build_load(c->p->builder, LLVMTypeOf(r.inner), address)),
                        address);
    } else if (r.exit == exit) {
      LLVMValueRef value = corrected(c, &o, &r, r.holder);
      VEC_EACH (user, r.users) bracket_replace_operand(user, r.holder, value);
    }
  }
}

// The first instruction of each, after its phis.
static value_list exits_of(const bracket *b) {
  value_list exits = {0};
  map seen = {0};
  VEC_EACH (block, b->cfg->blocks)
    for (unsigned i = 0; cfg_in_loop(block, b->header) && i < block->successor_count; i++) {
      cfg_block *to = block->successors[i];
      if (cfg_in_loop(to, b->header) || !to->returns || !prep_is_new(&b->m->p, &seen, to)) continue;
      LLVMValueRef first = LLVMGetFirstInstruction(to->llvm);
      while (LLVMIsAPHINode(first)) first = LLVMGetNextInstruction(first);
      VEC_PUSH(b->m->p.pool, exits, first);
    }
  return exits;
}

static bool always_stores(const bracket *b, LLVMValueRef store) {
  return bracket_always_runs(b, store) && !bracket_holds(b, LLVMGetOperand(store, 1));
}

static result result_in(const corrector *c, LLVMValueRef holder, LLVMValueRef exit) {
  result r = {holder, holder, exit, .role = UNRELATED};
  PREP_EACH (user, value_users(c->p->pool, holder))
    if (!bracket_holds(c->b, user)) VEC_PUSH(c->p->pool, r.users, user);
  if (r.users.count && c->b->start) r.role = role_of(c, holder);
  for (unsigned i = 0; !c->b->start && r.role != POSITION && i < LLVMCountIncoming(holder); i++)
    if (role_of(c, LLVMGetIncomingValue(holder, i)) != UNRELATED)
      r.role = role_of(c, r.inner = LLVMGetIncomingValue(holder, i));
  return r;
}

static results results_of(const corrector *c, value_list exits) {
  results all = {0};
  VEC_EACH (exit, exits)
    PREP_EACH (holder, prep_phis(c->p, LLVMGetInstructionParent(exit))) {
      const result r = result_in(c, holder, exit);
      if (r.role != UNRELATED) VEC_PUSH(c->p->pool, all, r);
    }
  VEC_EACH (store, c->b->body) {
    LLVMValueRef stored =
        LLVMIsAStoreInst(store) && always_stores(c->b, store) ? LLVMGetOperand(store, 0) : NULL;
    if (stored && role_of(c, stored) != UNRELATED)
      VEC_PUSH(c->p->pool, all, ((result){stored, store, .role = role_of(c, stored)}));
  }
  return all;
}

// Each has an exit of its own, unless it is one of a block's phis.
static results results_of_unrolled(const corrector *c, value_list *exits) {
  results all = {0};
  VEC_EACH (holder, c->b->body) {
    const result r = result_in(c, holder, NULL);
    if (r.role == UNRELATED) continue;
    VEC_PUSH(c->p->pool, all, r);
    LLVMValueRef exit = all.at[all.count - 1].exit = place_after(holder);
    if (!exits->count || exits->at[exits->count - 1] != exit) VEC_PUSH(c->p->pool, *exits, exit);
  }
  return all;
}

static LLVMValueRef only_if_found(const corrector *c, LLVMValueRef function) {
  LLVMTypeRef types[] = {c->real, c->p->pointer, c->bit};
  LLVMValueRef wrapper =
      prep_start_function(c->p, "adjit.by_product", LLVMFunctionType(c->real, types, COUNT_OF(types), false));
  LLVMBasicBlockRef otherwise = ad_begin_if(&c->b->m->ad, LLVMGetLastParam(wrapper));
  LLVMBuildRet(c->p->builder, prep_call(c->p, function, value_parameters(c->p->pool, wrapper), 2));
  ad_end_if(&c->b->m->ad, otherwise);
  LLVMBuildRet(c->p->builder, LLVMConstNull(c->real));
  return wrapper;
}

static void outline_by_products(const corrector *c, results all) {
  for (result *r = all.at; r < all.at + all.count; r++) {
    if (r->role != COMPARED && r->role != BY_PRODUCT) continue;
    const bracket_slice s = bracket_slice_of_original(c->b, r->inner, NULL);
    if (s.probe) r->function = only_if_found(c, bracket_outline(c->b, &s, &r->data));
  }
}

static void explain(const corrector *c, LLVMValueRef where) {
  const char *reason =
      !c->solve ? "if active values steer it and it closes, the entry fails, as its equation isn't known"
      : c->equation.is_extremum
          ? "where it finds an extremum of what it compares, that gets its implicit derivative"
          : "where it finds a root of what it compares, that gets its implicit derivative";
  if (c->b->m->ad.request->explanation)
    ad_remark(&c->b->m->ad, where, ADJIT_TOPIC_ACTIVE, "a loop that narrows a bracket", reason, 0);
}

// All that reads the loop comes before any change to it.
bool bracket_correct(bracket *b) {
  corrector c = {b, &b->m->p, b->m->ad.f64, b->m->ad.i1, .equation = bracket_guess_equation(b)};
  value_list exits = b->start ? (value_list){0} : exits_of(b);
  const results all = b->start ? results_of_unrolled(&c, &exits) : results_of(&c, exits);
  value_list holders = {0};
  VEC_EACH (r, all)
    if (r.role == POSITION) VEC_PUSH(c.p->pool, holders, r.holder);
  const bool guards =
      !b->interpolates && !bracket_is_refined(c.p, b->body, holders, c.equation.function.probe);
  if (!all.count || (!guards && !c.equation.function.probe) || !b->conditions.count ||
      !bracket_tries_its_probes(b))
    return false;
  if (c.equation.function.probe) {
    outline_by_products(&c, all);
    outline_equation(&c);
  }
  if (guards) {
    c.guard = bracket_add_guard(b->m, bracket_refusal(b->m, b->conditions.at[0]));
    gather_evidence(&c);
  }
  explain(&c, b->conditions.at[0]);
  note_progress(&c);
  VEC_EACH (exit, exits) correct_exit(&c, exit, all);
  return true;
}
