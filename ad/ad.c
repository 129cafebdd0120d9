// The pipeline. A higher derivative is the same pipeline again, on what the last run left in the module.
#include "ad/ad.h"

#include "ad/arguments.h"
#include "ad/checkpoint.h"
#include "ad/describe.h"
#include "ad/explain.h"
#include "ad/fuse.h"
#include "ad/items.h"
#include "ad/lift.h"
#include "ad/linearise.h"
#include "ad/markers/markers.h"
#include "ad/maths.h"
#include "ad/mpi/mpi.h"
#include "ad/openmp.h"
#include "ad/passes.h"
#include "ad/prepare.h"
#include "ad/round_trips.h"
#include "ad/rules/rules.h"
#include "ad/specialise.h"
#include "base/dispose.h"

#include <llvm-c/Analysis.h>
#include <stdlib.h>
#include <string.h>

// ADJIT_DUMP=name,... prints the IR after the stages that it names.
static void show(const ad_context *ad, const char *stage) {
  const char *wanted = secure_getenv("ADJIT_DUMP");
  if (!wanted || !strstr(wanted, stage)) return;
  if (ad->functions.count)
    ir_print(ad, stage);
  else
    LLVMDumpModule(ad->module);
}

static void read_source(ad_context *ad) {
  ad->mixes_precisions = ad_mixes_precisions(ad);
  ad_apply_rules(ad);
  if (ad->request->order) ad_refuse_inlined_rules(ad);
  ad_raise_order(ad);
}

static void lift_root(ad_context *ad) {
  LLVMValueRef root = ad_prepare(ad->pool, ad->module, ad->source, ad->request->disabled);
  show(ad, "prepared");
  ad->source = root;
  ad_enter_rules(ad);
  ad->reads_errno =
      LLVMGetNamedFunction(ad->module, "__errno_location") || LLVMGetNamedGlobal(ad->module, "signgam");
  ad_lift(ad, root);
  LLVMSetLinkage(root, LLVMInternalLinkage);
}

// What would lose a later order's terms, or hide memory from its analysis, waits for the last.
static void make_replays(ad_context *ad) {
  const bool reverse = ad_is_reverse(ad), last = !ad->nested;
  if (reverse && ad_may(ad, AD_REORDER)) ad_order_loops(ad);
  if (reverse && last && !ad_is_split(ad) && ad_may(ad, AD_FUSE)) ad_fuse_sums(ad);
  if (last && ad->request->tape_limit) ad_plan_checkpoints(ad);
  if (reverse) ad_find_updates(ad);
  ad_separate(ad);
  if (reverse && last && ad_may(ad, AD_SKIP_ZEROS)) ad_skip_zeros(ad);
  VEC_EACH (function, ad->functions) {
    if (!function->involved || function->is_replay) continue;
    ad_plan_residuals(ad, function);
    ad_explain_replay(ad, function);
    ad_build_tape(ad, function);
  }
  ad_simplify(ad);
  if (reverse && ad_may(ad, AD_REORDER)) ad_gather_scatters(ad);
  if (reverse && last && ad->spec->width == 1 && ad_may(ad, AD_REORDER)) ad_find_stretches(ad);
  show(ad, "taped");
}

static void tune_for_host(ad_context *ad) {
  if (!ad_has_replay(ad) && ad_may(ad, AD_SPECULATE)) ad_speculate(ad);
  if (ad_may(ad, AD_REGROUP)) ad_shorten_recurrences(ad);
  if (!ad_has_replay(ad) && ad_may(ad, AD_BATCH)) ad_batch_calls(ad);
}

// Only the analysis can tell that the late models are needed, and it then starts again from the prepared
// root.
static ad_round_trips analyse(ad_context *ad) {
  read_source(ad);
  ad_context unlifted = *ad;
  lift_root(ad);
  ad_trace_memory(ad, AD_GUESSING);
  const ad_round_trips trips = ad_find_round_trips(ad);
  if (!trips.unmodelled) return trips;
  unlifted.source = ad->source;
  *ad = unlifted;
  ad_ask_for_late_models(ad->module);
  ad_apply_rules(ad);
  lift_root(ad);
  ad_trace_memory(ad, AD_GUESSING);
  return ad_find_round_trips(ad);
}

static void differentiate(ad_context *ad) {
  const ad_round_trips trips = analyse(ad);
  ad_plan_round_trips(ad, &trips);
  ad_check_constructs(ad);
  ad_conclude_memory(ad);
  ad_explain_activity(ad);
  ad_plan_messages(ad);
  const ad_teams *teams = ad_order_teams(ad);
  if (ad->request->items) ad_mark_contended(ad);
  const map private_blocks = ad_find_private_blocks(ad);
  ad_linearise(ad);
  ad_track_round_trips(ad, &trips);
  ad_prune(ad);
  ad_refuse_forbidden(ad);
  ad_check_arguments(ad);
  ad_check_aliases(ad);
  ad_keep_memory_for_gradients(ad);
  if (!ad->nested && ad_may(ad, AD_REGROUP)) ad_hoist_reciprocals(ad);
  if (ad_has_replay(ad)) ad_plan_reloads(ad);
  ad_simplify(ad);
  show(ad, "linearised");
  if (ad_has_replay(ad)) make_replays(ad);
  ad_place_tape(ad);
  if (teams && ad_has_replay(ad)) ad_fork_replays(ad);
  if (teams) ad_guard_additions(ad, teams);
  if (!ad->nested && !ad->request->items) tune_for_host(ad);
  ad_chunk_lanes(ad);
  ad_expand_definitions(ad);
  ad_include_checks(ad);
  ad_lower(ad);
  ad_free_on_failure(ad, &private_blocks);
  ad_spill_stack(ad);
  ad_mark_teams(ad);
}

static ad_context new_context(pool *p, LLVMModuleRef module, const ad_request *request) {
  LLVMContextRef llvm = LLVMGetModuleContext(module);
  ad_context ad = {.pool = p,
                   .module = module,
                   .llvm = llvm,
                   .layout = LLVMGetModuleDataLayout(module),
                   .builder = LLVMCreateBuilderInContext(llvm),
                   .request = request,
                   .spec = request->specs,
                   .i1 = LLVMInt1TypeInContext(llvm),
                   .i8 = LLVMInt8TypeInContext(llvm),
                   .i32 = LLVMInt32TypeInContext(llvm),
                   .i64 = LLVMInt64TypeInContext(llvm),
                   .f32 = LLVMFloatTypeInContext(llvm),
                   .f64 = LLVMDoubleTypeInContext(llvm),
                   .pointer = LLVMPointerTypeInContext(llvm, 0),
                   .source = LLVMGetNamedFunction(module, request->function)};
  pool_defer(p, dispose_builder, ad.builder);
  if (!ad.source) pool_fail(p, ADJIT_NOT_FOUND, "there is no function '%s'", request->function);
  return ad;
}

// A fault of ours must be an error, never a crash in LLVM.
static void verify(ad_context *ad) {
  char *message = NULL;
  const bool broken = LLVMVerifyModule(ad->module, LLVMReturnStatusAction, &message);
  pool_defer(ad->pool, dispose_message, message);
  if (broken)
    AD_REFUSE(ad, NULL, "adjit made invalid code, which is its own fault; please report this: %.300s",
              message);
}

typedef struct {
  LLVMModuleRef module;
  const ad_request *request;
  ad_pointee *pointees;
} job;

static void run_request(pool *p, void *context) {
  const job *j = context;
  ad_marker *marker = j->request->marker;
  const unsigned inner = ad_resolve_markers(p, j->module, j->request);
  if (marker) marker->levels = inner + 1;
  ad_context fresh = new_context(p, j->module, j->request);
  ad_start_explanation(p, j->request->explanation, fresh.source);
  LLVMValueRef function = ad_specialise(p, fresh.source, j->request);
  for (unsigned level = 0; level < j->request->order; level++) {
    ad_context ad = fresh;
    ad.source = function;
    ad.spec += level;
    ad.level = inner + level;
    ad.nested = level + 1 < j->request->order || (marker && marker->nested);
    if (ad.spec->mode != AD_PRIMAL) differentiate(&ad);
    fresh.checks = ad.checks;
    if (!ad.nested) ad_fork_teams(&ad);
    function = ad_add_entries(&ad);
    if (ad.nested)
      LLVMSetLinkage(function, LLVMInternalLinkage);
    else
      ad_define_helpers(&ad);
    verify(&ad);
  }
  ad_guard_entries(p, j->module, j->request);
  ad_finish_explanation(p, j->request->explanation);
}

adjit_status ad_differentiate(LLVMModuleRef module, const ad_request *request) {
  return pool_run(run_request, &(job){module, request, NULL});
}

static void run_description(pool *p, void *context) {
  const job *j = context;
  ad_context ad = new_context(p, j->module, j->request);
  const unsigned count = LLVMCountParams(ad.source);
  ad.spec = &(ad_spec){AD_FORWARD, 1, POOL_ARRAY(p, ad_activity, count), AD_CONST};
  read_source(&ad);
  lift_root(&ad);
  ad_trace_memory(&ad, AD_GUESSING);
  ad_describe_memory(&ad, j->pointees);
}

adjit_status ad_describe(LLVMModuleRef module, const char *function, ad_pointee *parameters) {
  return pool_run(run_description, &(job){module, &(ad_request){.function = function}, parameters});
}
