// The IR's verifier accepts a small right function, and names each way in which a pass may damage it.
#include "ad/ir/ir.h"
#include "tests/support/support.h"

// for (i = 0; i < n; i++) if (i != 0) x[i] = x[0];
typedef struct {
  ad_context *ad;
  ir_function *function;
  ir_inst *n, *x, *loop, *branch, *load, *store, *end;
} sample;

typedef void damage(const sample *);

static sample build_sample(ad_context *ad) {
  sample s = {.ad = ad, .function = POOL_NEW(ad->pool, ir_function)};
  *s.function = (ir_function){.origin = ad->source, .is_active = true};
  VEC_PUSH(ad->pool, ad->functions, s.function);
  s.n = ir_parameter(ad, s.function, ad->i64);
  s.x = ir_parameter(ad, s.function, ad->pointer);
  ir_at_end(ad, &s.function->body);
  s.loop = ir_loop(ad, s.n);
  s.branch = ir_if(ad, ir_is_set(ad, ir_index(s.loop)));
  s.load = ir_load(ad, ad->f64, s.x, (ir_space){0});
  s.store = ir_store(ad, ir_offset(ad, s.x, ir_index(s.loop), sizeof(double)), s.load, (ir_space){0});
  ir_after(ad, s.loop);
  s.end = ir_emit(ad, IR_RETURN, NULL, 0, NULL);
  ir_before(ad, s.end);
  return s;
}

static void dispose_context(void *llvm) { LLVMContextDispose(llvm); }

static void damage_and_verify(pool *p, void *context) {
  LLVMContextRef llvm = LLVMContextCreate();
  pool_defer(p, dispose_context, llvm);
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext("", llvm);
  LLVMAddFunction(module, "f", LLVMFunctionType(LLVMVoidTypeInContext(llvm), NULL, 0, false));
  const ad_request request = {.function = "f", .specs = &(ad_spec){.mode = AD_REVERSE, .width = 1}};
  ad_context ad = ad_new_context(p, module, &request);
  ad_start_ir(&ad);
  ad.stage = IR_LINEARISED;
  const sample s = build_sample(&ad);
  (*(damage **)context)(&s);
  ir_verify(&ad, "trial");
}

static adjit_status verify_after(damage *pass) { return pool_run(damage_and_verify, (void *)&pass); }

#define REJECTED(name, words)                                                                                \
  static void do_##name(const sample *);                                                                     \
  TEST(the_verifier_rejects_##name) { assert_fails(verify_after(do_##name), ADJIT_INTERNAL_ERROR, words); }  \
  static void do_##name(const sample *s)

static void add_tangent(const sample *s) { ir_t_or_zero(s->ad, NULL, s->ad->f64); }

TEST(the_verifier_accepts_a_right_function) { assert_ok(verify_after(add_tangent)); }

REJECTED(a_removed_operand, "has been removed. ADJIT_DUMP=trial shows it as %7") { ir_remove(s->load); }

REJECTED(an_operand_that_comes_later, "after the pass 'trial', a STORE in 'f'") {
  ir_remove(s->load);
  ir_after(s->ad, s->store);
  ir_insert(s->ad, s->load);
}

REJECTED(a_use_outside_the_region, "isn't visible") { ir_store(s->ad, s->x, s->load, (ir_space){0}); }

REJECTED(a_use_in_the_other_arm, "isn't visible") {
  ir_at_end(s->ad, s->branch->regions[1]);
  ir_store(s->ad, s->x, s->load, (ir_space){0});
}

REJECTED(a_loops_count_within_it, "isn't visible") {
  ir_before(s->ad, s->branch);
  ir_store(s->ad, s->x, s->loop, (ir_space){0});
}

REJECTED(a_missing_operand, "wrong number of operands") { s->store->count = 1; }

REJECTED(an_integer_as_an_address, "an operand is of the wrong kind") { s->load->operands[0] = s->n; }

REJECTED(types_that_differ, "disagree") { ir_set(s->ad, ir_variable(s->ad, s->ad->i32), s->n); }

REJECTED(a_primal_use_of_a_tangent, "only a linear operation may take a linear value") {
  ir_store(s->ad, s->x, ir_t_or_zero(s->ad, NULL, s->ad->f64), (ir_space){0});
}

REJECTED(a_tangent_left_in_a_primal, "outside the derivative's linear half") {
  add_tangent(s);
  s->ad->stage = IR_TRANSPOSED;
}

REJECTED(an_operation_of_a_later_stage, "doesn't belong in this stage") {
  IR_EMIT(s->ad, IR_NONZERO, s->ad->i1, ir_t_or_zero(s->ad, NULL, s->ad->f64));
}

REJECTED(a_loops_flag_on_a_branch, "region flags") { s->branch->region_flags |= IR_PARALLEL; }

REJECTED(a_loop_without_count_or_exit, "ends with its CONTINUE") { s->loop->count = 0; }

REJECTED(a_function_without_return, "ends with its RETURN") { ir_remove(s->end); }

static void add_replay_that_uses_the_primal(const sample *s) {
  ir_function *replay = s->function->replay = POOL_NEW(s->ad->pool, ir_function);
  *replay = (ir_function){.origin = s->ad->source, .is_active = true, .is_replay = true};
  s->function->body.counterpart = &replay->body;
  VEC_PUSH(s->ad->pool, s->ad->functions, replay);
  ir_at_end(s->ad, &replay->body);
  ir_load(s->ad, s->ad->f64, s->x, (ir_space){0});
  ir_emit(s->ad, IR_RETURN, NULL, 0, NULL);
  s->ad->stage = IR_TRANSPOSED;
}

TEST(a_replay_may_use_its_primals_values_until_the_tape_is_built) {
  assert_ok(verify_after(add_replay_that_uses_the_primal));
}

REJECTED(such_a_use_once_the_tape_is_built, "or the tape") {
  add_replay_that_uses_the_primal(s);
  s->ad->stage = IR_TAPED;
}
