// Runs a request. A higher derivative is the pipeline again, on what the last run left in the module.
#include "ad/ad.h"

#include "ad/explain/explain.h"
#include "ad/extensions/openmp/openmp.h"
#include "ad/lower/lower.h"
#include "ad/memory/memory.h"
#include "ad/pipeline.h"
#include "ad/specialise.h"
#include "base/llvm/dispose.h"

#include <llvm-c/Analysis.h>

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
  ad_request request = *j->request;
  const unsigned solvers = ad_resolve_solvers(p, j->module, &request);
  const unsigned inner = solvers + ad_resolve_markers(p, j->module, &request);
  if (marker) marker->levels = inner + 1;
  ad_context fresh = ad_new_context(p, j->module, &request);
  ad_start_explanation(p, j->request->explanation, fresh.source);
  LLVMValueRef function = ad_specialise(p, fresh.source, j->request);
  for (unsigned level = 0; level < j->request->order; level++) {
    ad_context ad = fresh;
    ad.source = function;
    ad.spec += level;
    ad.level = inner + level;
    ad.has_later_order = level + 1 < j->request->order || (marker && marker->has_later_order);
    if (ad.spec->mode != AD_PRIMAL) ad_run_pipeline(&ad);
    fresh.checks = ad.checks;
    fresh.next_id = ad.next_id;
    if (!ad.has_later_order) ad_fork_teams(&ad);
    function = ad_add_entries(&ad);
    if (ad.has_later_order)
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
  ad_context ad = ad_new_context(p, j->module, j->request);
  const unsigned count = LLVMCountParams(ad.source);
  ad.spec = &(ad_spec){AD_FORWARD, 1, POOL_ARRAY(p, ad_activity, count), AD_CONST};
  ad_run_analysis(&ad);
  ad_describe_memory(&ad, j->pointees);
}

ad_pointer *ad_describe_layouts(pool *p, LLVMModuleRef module, const ad_request *given) {
  ad_request request = *given;
  const unsigned solvers = ad_resolve_solvers(p, module, &request);
  const unsigned level = solvers + ad_resolve_markers(p, module, &request);
  ad_context ad = ad_new_context(p, module, &request);
  ad.level = level;
  ad_run_analysis(&ad);
  return ad_find_layouts(&ad);
}

adjit_status ad_describe(LLVMModuleRef module, const char *function, ad_pointee *parameters) {
  return pool_run(run_description, &(job){module, &(ad_request){.function = function}, parameters});
}
