// To add a pass, give it a row here. Its name then serves ADJIT_DUMP, and its option adjit_options_disable.
#include "ad/pipeline.h"

#include "ad/ad.h"
#include "ad/checkpoints/checkpoints.h"
#include "ad/checks/arguments.h"
#include "ad/enzyme/markers.h"
#include "ad/explain/explain.h"
#include "ad/explain/refusals.h"
#include "ad/extensions/eigen/eigen.h"
#include "ad/extensions/io/round_trips.h"
#include "ad/extensions/maps/maps.h"
#include "ad/extensions/mpi/mpi.h"
#include "ad/extensions/openmp/openmp.h"
#include "ad/extensions/rules/rules.h"
#include "ad/lift/lift.h"
#include "ad/linearise/formula.h"
#include "ad/linearise/linearise.h"
#include "ad/lower/lower.h"
#include "ad/nests/nests.h"
#include "ad/optimise/optimise.h"
#include "ad/optimise/simplify.h"
#include "ad/points/points.h"
#include "ad/prepare/prepare.h"
#include "ad/reverse/fuse.h"
#include "ad/reverse/reverse.h"
#include "ad/solvers/solvers.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { // sets of modes
  FORWARD = 1 << AD_FORWARD,
  COMBINED_REVERSE = 1 << AD_REVERSE,
  REVERSE = COMBINED_REVERSE | 1 << AD_REVERSE_SPLIT,
  WITH_REPLAY = REVERSE | 1 << AD_FORWARD_SPLIT,
};

typedef struct {
  const char *name;
  void (*run)(ad_context *);
  const char *does;
  ir_stage starts;    // the stage that the IR is in from here on, if this is another
  unsigned modes;     // in which it runs; 0 for all
  bool last_order;    // it would lose a later order's terms, or hide memory from that order's analysis
  bool not_in_maps;   // it only serves the host's code generator
  const char *option; // that turns it off; passes may share one
  ad_option parts[3]; // those that turn off a part of it
} pass;

static void prepare(ad_context *ad) {
  ad->source = ad_prepare(ad->pool, ad->module, ad->source, ad->request->disabled);
}

static void forgo_callbacks(ad_context *);
static void solve_brackets(ad_context *ad) {
  if (ad_resolve_brackets(ad)) prepare(ad);
}

static void link_on_demand_models(ad_context *);

// clang-format off
static const pass passes[] = {

  {"note-precisions", .run = ad_note_precisions, .does = "sees whether any struct mixes floats with wider members"},
  {"rule-decompositions", .run = ad_rule_decompositions,
   .does = "gives Eigen's eigensolver and SVD the derivatives of their equations"},
  {"apply-rules", .run = ad_apply_rules, .does = "keeps the functions that have custom rules from being inlined"},
  {"check-rules", .run = ad_refuse_inlined_rules, .does = "refuses code into which a compiler may have inlined one"},
  {"raise-order", .run = ad_raise_order, .does = "makes __enzyme_iter count this order"},
  {"rule-kernels", .run = ad_set_kernels_aside, .option = "matrix-rules",
   .does = "gives Eigen's products, solves and factorisations rules, and sets their code aside"},
  {"check-factors", .run = ad_check_factors,
   .does = "makes the entry fail where Eigen's other factorisations have no derivative"},
  {"stop-controllers", .run = solver_stop_controllers,
   .does = "makes constants of the steps that SUNDIALS and GSL choose"},
  {"prepare", .run = prepare, .parts = {{"inline", AD_INLINE}, {"reroll", AD_REROLL}},
   .does = "inlines, simplifies, and takes loops back to their scalar form"},
  {"stop-odeint", .run = solver_stop_inlined_controllers, .does = "does the same for Boost's odeint"},
  {"solve-brackets", .run = solve_brackets,
   .does = "gives the result of a bisection, or the like, its implicit derivative"},
  {"enter-rules", .run = ad_enter_rules, .does = "makes the functions that have rules external ones"},

  {"lift", .run = ad_lift_root, .starts = IR_LIFTED, .parts = {{"peel", AD_PEEL}, {"widen", AD_WIDEN}},
   .does = "translates the root to our IR, and makes its indices affine"},
  {"analyse-memory", .run = ad_analyse_memory,
   .does = "finds what each pointer leads to and what is active, and lifts callees"},
  {"forgo-callbacks", .run = forgo_callbacks,
   .does = "starts again for only the program's own callbacks, if variables are active"},
  {"find-round-trips", .run = ad_find_round_trips,
   .does = "finds active numbers that may come back through files or text"},
  {"link-needed-models", .run = link_on_demand_models,
   .does = "starts again if such numbers need a library function's model"},
  {"plan-round-trips", .run = ad_plan_round_trips, .does = "refuses those trips, or has the run track them"},
  {"check-openmp", .run = ad_check_constructs, .does = "refuses the constructs of OpenMP that have no derivative"},
  {"plan-aliases", .run = ad_plan_aliases, .does = "finds the functions whose accesses check-aliases must see"},
  {"conclude-memory", .run = ad_conclude_memory,
   .does = "gives memory its shadows, and refuses what would lose a derivative"},
  {"explain-activity", .run = ad_explain_activity, .does = "remarks on what is active"},
  {"guard-brackets", .run = solver_guard_arrays, .does = "makes the entry fail where array code has closed a bracket"},
  {"follow-nearby", .run = ad_follow_nearby,
   .does = "at ties and shortcuts, gives the results the derivatives of the points nearby"},
  {"square-norms", .run = ad_square_norms, .does = "gives the square of a norm its higher derivatives at the origin"},
  {"plan-messages", .run = ad_plan_messages, .does = "gives a function that uses MPI a session"},
  {"order-teams", .run = ad_order_teams, .does = "has a replay keep the order in which OpenMP's threads met"},
  {"mark-contended", .run = ad_mark_contended, .does = "finds the shadows that a map's items share"},
  {"check-callback", .run = ad_check_callback, .does = "refuses a callback that shares active variables with its caller"},
  {"hoist-temporaries", .run = ad_hoist_temporaries, .option = "reuse",
   .does = "allocates once what each iteration of a loop allocates and frees"},
  {"find-private-heap", .run = ad_find_private_blocks,
   .does = "finds the blocks that nothing can reach after a failure"},

  {"linearise", .run = ad_linearise, .starts = IR_LINEARISED,
   .does = "puts a linear operation beside each active one"},
  {"track-round-trips", .run = ad_track_round_trips,
   .does = "makes the entry fail if an active number does come back"},
  {"delay-stores", .run = ad_delay_last_stores, .modes = COMBINED_REVERSE, .option = "fuse",
   .does = "makes the function's last stores wait until after its replay"},
  {"check-aliases", .run = ad_check_aliases,
   .does = "makes the entry fail for the overlaps that only the run shows"},
  {"drop-formulas", .run = ad_drop_formulas, .last_order = true,
   .does = "bypasses the formulas that were there only for their derivatives"},
  {"prune", .run = ad_prune, .does = "removes what has no effect"},
  {"refuse-forbidden", .run = ad_refuse_forbidden,
   .does = "refuses what has no derivative, if anything still depends on it"},
  {"report-refusals", .run = ad_report_refusals, .does = "fails with all that has been refused so far"},
  {"keep-for-gradients", .run = ad_keep_memory_for_gradients,
   .does = "keeps the memory that a gradient registered for Enzyme reads"},
  {"hoist-reciprocals", .run = ad_hoist_reciprocals, .last_order = true, .option = "regroup",
   .does = "multiplies by the reciprocal of a loop's fixed divisor"},
  {"plan-reloads", .run = ad_plan_reloads, .modes = WITH_REPLAY, .parts = {{"restore", AD_RESTORE}},
   .does = "marks the loads that a replay may repeat, and the stores that it undoes"},
  {"check-arguments", .run = ad_check_arguments, .does = "builds the entry's check of its arguments' addresses"},
  {"hoist-failures", .run = ad_hoist_failures, .last_order = true, .option = "failures",
   .does = "checks ahead of a loop what would make each of its iterations fail"},
  {"simplify", .run = ad_simplify, .does = "shares equal values, and lifts invariant ones out of loops"},
  {"copy-base-cases", .run = ad_copy_base_cases, .modes = WITH_REPLAY, .last_order = true, .not_in_maps = true,
   .option = "inline", .does = "spares a recursion the calls that would end at once"},
  {"order-loops", .run = ad_order_loops, .modes = REVERSE, .option = "reorder",
   .does = "marks the loops whose replay may run upwards"},
  {"fuse-sums", .run = ad_fuse_sums, .modes = COMBINED_REVERSE, .last_order = true, .option = "fuse",
   .does = "has each iteration of a sum replayed straight after its forward work"},
  {"copy-ranges", .run = ad_copy_ranges, .modes = WITH_REPLAY, .last_order = true, .not_in_maps = true,
   .option = "ranges", .does = "tapes one copy of an array that a nest reads again and again"},
  {"plan-pairs", .run = ad_plan_pairs, .modes = REVERSE, .last_order = true, .not_in_maps = true, .option = "pairs",
   .does = "sets apart the iterations that a loop and its later replay will both run as SIMD lanes"},
  {"plan-checkpoints", .run = ad_plan_checkpoints, .modes = WITH_REPLAY, .last_order = true,
   .does = "under a limit on the tape, has long loops replayed from snapshots"},
  {"reuse-shadows", .run = ad_reuse_shadows, .modes = REVERSE, .last_order = true, .not_in_maps = true,
   .option = "reuse", .does = "gives a block the shadow of the last one that had its address"},
  {"find-updates", .run = ad_find_updates, .modes = REVERSE,
   .does = "rewrites a load, a sum and a store of one tangent as an addition"},

  {"transpose", .run = ad_transpose, .modes = WITH_REPLAY, .starts = IR_TRANSPOSED,
   .does = "moves the linear operations into replays, backwards in reverse mode"},
  {"skip-zeros", .run = ad_skip_zeros, .modes = REVERSE, .last_order = true, .option = "skip-zeros",
   .does = "skips a loop whose incoming adjoints are zero"},
  {"plan-residuals", .run = ad_plan_residuals, .modes = WITH_REPLAY, .parts = {{"recompute", AD_RECOMPUTE}},
   .does = "chooses what to store and what to recompute, by a minimum cut"},
  {"explain-replays", .run = ad_explain_replays, .modes = WITH_REPLAY, .does = "remarks on loops and the tape"},

  {"build-tape", .run = ad_build_tape, .modes = WITH_REPLAY, .starts = IR_TAPED, .parts = {{"prefetch", AD_PREFETCH}},
   .does = "stores the residuals, and gives the replays values of their own"},
  {"simplify", .run = ad_simplify, .modes = WITH_REPLAY, .does = "as above"},
  {"gather", .run = ad_gather_scatters, .modes = REVERSE, .option = "reorder",
   .does = "turns the scatter that is a stencil's adjoint into a gather"},
  {"place-tape", .run = ad_place_tape, .does = "lays the tape out for a GPU"},
  {"fork-replays", .run = ad_fork_replays, .modes = WITH_REPLAY, .does = "gives each thread of a team its own frame"},
  {"guard-additions", .run = ad_guard_additions, .does = "keeps the threads' additions to shadows from racing"},
  {"preaccumulate", .run = ad_preaccumulate, .modes = REVERSE, .last_order = true, .not_in_maps = true,
   .option = "regroup", .does = "in a wide replay, multiplies chains of partials out in scalars"},
  {"optimise-nests", .run = ad_optimise_nests, .last_order = true, .not_in_maps = true,
   .parts = {{"vectorise", AD_VECTORISE}, {"jam", AD_JAM}, {"weigh-nests", AD_WEIGH_NESTS}},
   .does = "runs independent iterations side by side, as SIMD lanes or as tiles in registers"},
  {"speculate", .run = ad_speculate, .modes = FORWARD, .last_order = true, .not_in_maps = true, .option = "speculate",
   .does = "runs a loop without the guards against 0 x infinity, and again if need be"},
  {"shorten-sums", .run = ad_shorten_recurrences, .last_order = true, .not_in_maps = true, .option = "regroup",
   .does = "leaves a scalar sum one addition in each iteration"},
  {"split-calls", .run = ad_split_calls, .modes = FORWARD, .last_order = true, .not_in_maps = true, .option = "batch",
   .does = "makes a wide loop's calls of exp and the like ahead, in a loop that vectorises"},
  {"chunk-lanes", .run = ad_chunk_lanes,
   .does = "puts a wide derivative's linear operations in loops over its lanes"},
  {"expand-definitions", .run = ad_expand_definitions,
   .does = "writes out the partial derivatives that have branches"},
  {"include-checks", .run = ad_include_checks, .does = "adds each order's check of the arguments to the functions"},

  {"lower", .run = ad_lower, .starts = IR_LOWERED, .parts = {{"alias-facts", AD_ALIAS_FACTS}},
   .does = "translates to LLVM's IR, with facts about memory and loops"},
  {"free-on-failure", .run = ad_free_on_failure, .does = "tells the runtime of the blocks that a failure must free"},
  {"spill-stack", .run = ad_spill_stack, .does = "moves large blocks to the runtime's second stack"},
  {"mark-teams", .run = ad_mark_teams, .does = "marks the functions that a team of threads will run"},
  {"restore-kernels", .run = ad_restore_kernels, .does = "brings Eigen's code back"},
};
// clang-format on

static const char *const stages[] = {"prepared", "lifted", "linearised", "transposed", "taped", "lowered"};

// The parts have the lowest bits.
size_t ad_list_options(ad_option options[AD_MOST_OPTIONS]) {
  size_t count = 0;
  unsigned next = AD_FIRST_PASS_OPTION;
  for (const pass *p = passes; p < passes + COUNT_OF(passes); p++) {
    bool is_new = p->option != NULL;
    for (size_t i = 0; is_new && i < count; i++) is_new = strcmp(options[i].name, p->option) != 0;
    if (is_new) options[count++] = (ad_option){p->option, next}, next <<= 1;
    for (size_t i = 0; i < COUNT_OF(p->parts) && p->parts[i].name; i++) options[count++] = p->parts[i];
  }
  return count;
}

unsigned ad_options_named(const char *list) {
  ad_option options[AD_MOST_OPTIONS];
  unsigned bits = 0;
  for (size_t i = ad_list_options(options); i-- > 0;)
    if (text_list_has(list, ',', options[i].name)) bits |= options[i].bit;
  return bits;
}

static bool applies(const ad_context *ad, const pass *p) {
  return (!p->modes || p->modes & 1U << ad->spec->mode) && !(p->last_order && ad->has_later_order) &&
         !(p->not_in_maps && ad->request->map) &&
         !(p->option && ad->request->disabled && ad->request->disabled & ad_options_named(p->option));
}

static bool is_dumped(const char *name) {
  const char *wanted = secure_getenv("ADJIT_DUMP");
  return wanted && text_list_has(wanted, ',', name);
}

static void dump(const ad_context *ad, const char *title) {
  (void)fprintf(stderr, "; %s\n", title);
  if (ad->stage == IR_PREPARED || ad->stage == IR_LOWERED)
    LLVMDumpModule(ad->module);
  else
    ir_print(ad);
}

static void print_pass(const pass *p) {
  const char *const modes[] = {[FORWARD] = "Forward",
                               [COMBINED_REVERSE] = "Reverse",
                               [REVERSE] = "Reverse, ReverseSplit",
                               [WITH_REPLAY] = "all but Forward"};
  const char *const options[] = {p->option, p->parts[0].name, p->parts[1].name, p->parts[2].name};
  if (p->starts || p == passes) (void)fprintf(stderr, "%s:\n", stages[p->starts]);
  (void)fprintf(stderr, "  %-19s %s", p->name, p->does);
  if (p->modes) (void)fprintf(stderr, " (%s)", modes[p->modes]);
  for (size_t i = 0; i < COUNT_OF(options); i++)
    if (options[i]) (void)fprintf(stderr, " [%s]", options[i]);
  (void)fputc('\n', stderr);
}

static void run_pass(ad_context *ad, const pass *p) {
  if (p->starts && is_dumped(stages[ad->stage])) dump(ad, stages[ad->stage]);
  if (p->starts) ad->stage = p->starts;
  if (!applies(ad, p)) return;
  p->run(ad);
  if (is_dumped(p->name) || is_dumped("each")) dump(ad, pool_format(ad->pool, "after %s", p->name));
  if (secure_getenv("ADJIT_VERIFY") && ad->stage != IR_LOWERED) ir_verify(ad, p->name);
}

// From the pass that runs `first` to the one that runs `last`.
static void run_passes(ad_context *ad, void (*first)(ad_context *), void (*last)(ad_context *)) {
  const pass *p = passes;
  while (p->run != first) p++;
  do run_pass(ad, p);
  while (p++->run != last);
}

// The prepared module serves again, and with it the rules that were entered for it.
static void forgo_callbacks(ad_context *ad) {
  if (!ad_must_forgo_callbacks(ad)) return;
  ad_request *narrower = POOL_NEW(ad->pool, ad_request);
  *narrower = *ad->request;
  narrower->meets_callbacks = false;
  ad->request = narrower;
  const map rules = ad->rules;
  ad_start_ir(ad);
  ad->rules = rules;
  run_passes(ad, ad_lift_root, ad_analyse_memory);
}

// Only the analysis can tell that they are needed.
static void link_on_demand_models(ad_context *ad) {
  if (!ad->round_trips->unmodelled) return;
  ad_start_ir(ad);
  ad_ask_for_on_demand_models(ad->module);
  ad_apply_rules(ad);
  run_passes(ad, prepare, ad_find_round_trips);
}

typedef struct {
  ad_context *ad;
  void (*last)(ad_context *);
} course;

static void run_course(pool *p, void *context) {
  const course *c = context;
  (void)p;
  run_passes(c->ad, passes[0].run, c->last);
}

// A refusal that ends a pass is reported together with those that were only noted.
static void run_until(ad_context *ad, void (*last)(ad_context *)) {
  ad->extensions = ad_extensions;
  ad_start_ir(ad);
  const adjit_status status = pool_try(ad->pool, run_course, &(course){ad, last});
  if (status != ADJIT_OUT_OF_MEMORY) ad_report_refusals(ad);
  pool_check(ad->pool, status);
}

void ad_run_pipeline(ad_context *ad) {
  for (size_t i = 0; i < COUNT_OF(passes) && is_dumped("passes"); i++) print_pass(&passes[i]);
  run_until(ad, passes[COUNT_OF(passes) - 1].run);
  if (is_dumped(stages[ad->stage])) dump(ad, stages[ad->stage]);
}

void ad_run_analysis(ad_context *ad) { run_until(ad, ad_analyse_memory); }
