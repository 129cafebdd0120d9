#include "ad/catalogue/external.h"

#include "ad/catalogue/catalogue.h"

#include <string.h>

// LLVM's intrinsics, our own runtime and the smaller libraries. In each table the first match counts.
static const ad_external table[] = {
    {"llvm.lifetime.* llvm.assume llvm.experimental.noalias.scope.decl llvm.dbg.* llvm.donothing "
     "llvm.sideeffect "
     "llvm.invariant.end.* llvm.var.annotation* llvm.fake.use",
     AD_HINT, .arguments = "-"},
    {"llvm.threadlocal.address.* llvm.expect.* llvm.launder.invariant.group.* llvm.strip.invariant.group.* "
     "llvm.ptr.annotation.* llvm.annotation.* llvm.ssa.copy.*",
     AD_IDENTITY, .arguments = "-"},
    {"llvm.smax.* llvm.smin.* llvm.umax.* llvm.umin.*", AD_EXTREMUM, .arguments = "-"},
    {"llvm.memcpy.p* llvm.memcpy.inline.*", AD_COPY, .arguments = "-"},
    {"llvm.memmove.p*", AD_MOVE, .arguments = "-"},
    {"llvm.memset.p* llvm.memset.inline.*", AD_FILL, .arguments = "-"},
    {"llvm.stacksave.* llvm.stackrestore.* llvm.prefetch.* llvm.trap llvm.debugtrap llvm.ubsantrap "
     "llvm.is.fpclass.* "
     "llvm.is.constant.* llvm.objectsize.* llvm.invariant.start.* llvm.lround.* llvm.llround.* llvm.lrint.* "
     "llvm.llrint.* llvm.fptosi.sat.* llvm.fptoui.sat.* llvm.x86.*.movmsk.* llvm.x86.*.vtest* "
     "llvm.x86.*.cvt*2si* "
     "llvm.x86.*.cvt*2dq* llvm.x86.*comi* llvm.x86.*.cmp.* llvm.eh.typeid.for*",
     .arguments = "-"},

    {"adjit_rt_allocate", AD_ARENA, .arguments = "s"},
    {"adjit_rt_free_later", AD_RELEASE_LATER, .arguments = "--oa"},
    {"adjit_rt_note_pointers", AD_NOTE_POINTERS, .arguments = "w-"},
    {"adjit_rt_wipe_pointers adjit_rt_fail adjit_rt_block_size adjit_rt_check_rule adjit_rt_escalate",
     .arguments = "-"},
    {"adjit_rt_taint_*", .arguments = "-"},
    {"adjit_rt_split_*", AD_REFUSED,
     .arguments = "a split marker can't be differentiated again; use __enzyme_autodiff or __enzyme_fwddiff"},
    {"adjit_rt_team_next", .arguments = "w-"},
    {"adjit_rt_team_*", .arguments = "-"},
    {"adjit_rt_*", AD_REFUSED,
     .arguments = "higher derivatives don't reach through pointers that variables held before the call; pass "
                  "the memory "
                  "as an argument"},
    {"llvm.eh.sjlj.setjmp", AD_REFUSED,
     .arguments = "it returns more than once; return a status instead of jumping"},

    // Rust's allocator, whose newer names are mangled.
    {"__rust_alloc __rust_alloc_zeroed _R*___rust_alloc _R*___rust_alloc_zeroed", AD_ALLOCATE, "sa-",
     .type = "p(ll)"},
    {"__rust_realloc _R*___rust_realloc", AD_REALLOCATE, "-oas", .type = "p(plll)",
     .from = SIZED(BLOCK, 1, 2), .to = SIZED(CHARACTERS, AD_RESULT, 4)},
    {"__rust_dealloc _R*___rust_dealloc", AD_RELEASE, "-oa", .type = "v(pll)"},
    {"*__rust_no_alloc_shim_is_unstable*", .type = "v()"},

    // OpenMP's runtime, but for what ad/models/openmp.c has.
    {"__kmpc_for_static_init_*", .arguments = "---w", .type = "v(pii~)"},
    {"__kmpc_global_thread_num __kmpc_push_* __kmpc_*serialized_parallel __kmpc_for_static_fini "
     "__kmpc_*master "
     "__kmpc_*masked __kmpc_*critical __kmpc_critical_with_hint __kmpc_flush",
     .type = "~(p~)"},
    {"omp_get_schedule omp_get_place_proc_ids omp_get_partition_place_nums omp_*_lock omp_*_lock_with_hint",
     .arguments = "w", .type = "~(~)", .no_numbers = true},
    {"omp_get_wtime omp_get_wtick omp_get_wtime_ omp_get_wtick_", .type = "f()"},
    {"omp_get_* omp_set_* omp_in_*", .type = "v(~) i(~) l(~) b(~) p(i) p()", .no_numbers = true},
    // MPI. ad/extensions/mpi/ adds the derivatives of what these move.
    {"MPI_Send MPI_Ssend MPI_Bsend MPI_Rsend MPI_Barrier MPI_Abort", .arguments = "-", .type = "i(~)"},
    {"MPI_Wtime MPI_Wtick", .type = "f()"},
    {"MPI_Isend MPI_Issend MPI_Ibsend MPI_Irsend", .arguments = "------w", .type = "i(~)"},
    {"MPI_Recv MPI_Irecv", .arguments = "w-----w", .type = "i(~)"},
    {"MPI_Sendrecv", .arguments = "-----w-----w", .type = "i(~)"},
    {"MPI_Sendrecv_replace MPI_Bcast", .arguments = "w-------w", .type = "i(~)"},
    {"MPI_Reduce MPI_Allreduce", .arguments = "-w-", .type = "i(~)"},
    {"MPI_Gather MPI_Scatter MPI_Allgather", .arguments = "---w-", .type = "i(~)"},
    {"MPI_Wait MPI_Waitall MPI_Initialized MPI_Comm_free", .arguments = "w", .type = "i(~)"},
    {"MPI_Comm_rank MPI_Comm_size MPI_Probe MPI_Iprobe MPI_Get_count MPI_Type_size MPI_Cart_shift "
     "MPI_Cart_coords "
     "MPI_Cart_rank MPI_Cart_create MPI_Comm_dup MPI_Comm_split",
     .arguments = "-w", .type = "i(~)"},
    {"MPI_Start MPI_Startall MPI_Mrecv* MPI_Imrecv* MPI_Isendrecv* MPI_*end_c MPI_*ecv_c "
     "MPI_Sendrecv_replace_c "
     "MPI_Get MPI_Get_c MPI_Put* MPI_*ccumulate* MPI_Rget* MPI_Rput* MPI_Fetch_and_op MPI_Unpack*",
     AD_REFUSED,
     .arguments =
         "it has no rule, and the other rank's values may be active; use a plain send and a receive"},

    // Numba's runtime, but for what ad/models/numba*.c have. Their blocks never reach the real destructor.
    {"NRT_MemInfo_call_dtor", .type = "v(p)"},
    {"numba_get_*_random_state numba_fatal_error", .type = "p() v()"},
    {"numba_rnd_shuffle numba_rnd_init numba_gil_ensure numba_gil_release", .arguments = "w-",
     .type = "v(p~)"},
    {"numba_attempt_nocopy_reshape", .arguments = "-----w-", .type = "i(~)"},
    {.names = NULL},
};

// The letters that a wildcard may run over, or null for any.
static const char *run_of(char wildcard) {
  return wildcard == '#' ? "0123456789" : wildcard == '~' ? "vpilb" : NULL;
}

static bool matches(const char *pattern, const char *text) {
  for (; *pattern && *pattern != ' '; pattern++, text++) {
    if (*pattern == '*' || *pattern == '#' || *pattern == '~') {
      const char *run = run_of(*pattern);
      for (bool enough = *pattern != '#'; !enough || !matches(pattern + 1, text); enough = true, text++)
        if (!*text || (run && !strchr(run, *text))) return false;
      return true;
    }
    if (*pattern == '?' ? !*text : *pattern != *text) return false;
  }
  return !*text;
}

static bool matches_any(const char *patterns, const char *text) {
  for (const char *pattern = patterns; pattern; pattern = strchr(pattern, ' '))
    if (matches(pattern += *pattern == ' ', text)) return true;
  return false;
}

static char letter_of(const ad_context *ad, LLVMTypeRef type) {
  if (type == ad->i32) return 'i';
  if (type == ad->i64) return 'l';
  if (ir_is_integer(type)) return 'b';
  if (ir_is_pointer(type)) return 'p';
  if (ir_is_float(type)) return 'f';
  if (LLVMGetTypeKind(type) == LLVMVoidTypeKind) return 'v';
  return 's';
}

static const char *spell_type(const ad_context *ad, LLVMValueRef function) {
  LLVMTypeRef type = LLVMGlobalGetValueType(function);
  const unsigned count = LLVMCountParams(function);
  char *letters = POOL_ARRAY(ad->pool, char, count + 1);
  for (unsigned i = 0; i < count; i++) letters[i] = letter_of(ad, LLVMTypeOf(LLVMGetParam(function, i)));
  return pool_format(ad->pool, "%c(%s%s)", letter_of(ad, LLVMGetReturnType(type)), letters,
                     LLVMIsFunctionVarArg(type) ? "." : "");
}

const ad_external *ad_external_of(const ad_context *ad, LLVMValueRef function) {
  static const ad_external *const tables[] = {table, ad_libc_rows, ad_cxx_rows, ad_fortran_rows};
  const ad_external *own = map_get(&ad->rules, function);
  if (own || !LLVMIsDeclaration(function)) return own;
  const char *name = value_name(function);
  for (size_t i = 0; i < COUNT_OF(tables); i++)
    for (const ad_external *row = tables[i]; row->names; row++)
      if (matches_any(row->names, name))
        return !row->type || matches_any(row->type, spell_type(ad, function)) ? row : NULL;
  return NULL;
}

char ad_role_of(const ad_external *row, unsigned argument) {
  if (!row->arguments) return '-';
  size_t last = strlen(row->arguments) - 1;
  return row->arguments[argument < last ? argument : last];
}

ir_inst *ad_argument_with(ad_context *ad, const ir_inst *call, char role) {
  ir_inst *product = NULL;
  for (unsigned i = 0; i + 1 < call->count; i++)
    if (ad_role_of(call->external, i) == role)
      product = product ? ir_binary(ad, LLVMMul, product, call->operands[i]) : call->operands[i];
  return product;
}
