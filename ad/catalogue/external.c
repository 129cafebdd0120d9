#include "ad/catalogue/external.h"

#include "ad/catalogue/catalogue.h"
#include "base/text.h"

// LLVM's intrinsics, our own runtime and the smaller libraries. In each table the first match counts.
// clang-format off
static const ad_external table[] = {
  {"llvm.lifetime.* llvm.assume llvm.experimental.noalias.scope.decl llvm.dbg.* llvm.donothing llvm.sideeffect "
   "llvm.invariant.end.* llvm.var.annotation* llvm.fake.use", LIFTED(HINT)},
  {"llvm.threadlocal.address.* llvm.expect.* llvm.launder.invariant.group.* llvm.strip.invariant.group.* "
   "llvm.ptr.annotation.* llvm.annotation.* llvm.ssa.copy.*", LIFTED(IDENTITY)},
  {"llvm.smax.* llvm.smin.* llvm.umax.* llvm.umin.* llvm.usub.sat.*", LIFTED(EXTREMUM)},
  {"llvm.memcpy.p* llvm.memcpy.inline.*", LIFTED(COPY)},
  {"llvm.memmove.p*", LIFTED(MOVE)},
  {"llvm.memset.p* llvm.memset.inline.*", LIFTED(FILL)},
  {"llvm.stacksave.* llvm.stackrestore.* llvm.prefetch.* llvm.trap llvm.debugtrap llvm.ubsantrap llvm.is.fpclass.* "
   "llvm.is.constant.* llvm.objectsize.* llvm.invariant.start.* llvm.lround.* llvm.llround.* llvm.lrint.* "
   "llvm.llrint.* llvm.fptosi.sat.* llvm.fptoui.sat.* llvm.x86.*.movmsk.* llvm.x86.*.vtest* llvm.x86.*.cvt*2si* "
   "llvm.x86.*.cvt*2dq* llvm.x86.*comi* llvm.x86.*.cmp.* llvm.eh.typeid.for*", .kind = AD_INACTIVE},
  {"llvm.x86.avx512.*fpclass.* llvm.x86.avx512.*cvt*2si* llvm.x86.avx512.*cvt*2usi* llvm.x86.avx512.*cvt*2udq* "
   "llvm.x86.avx512.*cvt*2qq* llvm.x86.avx512.*cvt*2uqq*", .kind = AD_INACTIVE},
  // The processor's state, clocks and fences.
  {"llvm.x86.sse.stmxcsr", .writes = ARG(1), .to = FIXED(BYTES, 1, 4)},
  {"llvm.x86.sse.ldmxcsr llvm.?et.rounding llvm.?et.fpenv.* llvm.?et.fpmode.* llvm.reset.fp* llvm.read*counter "
   "llvm.x86.rd* llvm.x86.xgetbv llvm.x86.sse*.?fence llvm.x86.sse2.pause llvm.x86.sse2.clflush llvm.x86.avx.vzero*",
   .kind = AD_INACTIVE},

  {"adjit_rt_allocate", LIFTED(ARENA)},
  {"adjit_rt_free_later", AD_RELEASE_LATER, .old_size = ARG(3), .alignment = ARG(4)},
  {"adjit_rt_note_pointers", AD_NOTE_POINTERS, .writes = ARG(1)},
  {"adjit_rt_wipe_pointers adjit_rt_fail adjit_rt_block_size adjit_rt_check_rule adjit_rt_escalate",
   .kind = AD_INACTIVE},
  {"adjit_rt_taint_* adjit_rt_copy_* adjit_rt_is_lent", .kind = AD_INACTIVE},
  {"adjit_rt_split_*",
   REFUSED("a split marker can't be differentiated again; use __enzyme_autodiff or __enzyme_fwddiff")},
  {"adjit_rt_team_next", .writes = ARG(1)},
  {"adjit_rt_team_*", .kind = AD_INACTIVE},
  {"adjit_rt_*",
   REFUSED("higher derivatives don't reach through pointers that variables held before the call; pass "
           "the memory as an argument")},
  {"llvm.eh.sjlj.setjmp", REFUSED("it returns more than once; return a status instead of jumping")},

  // Rust's allocator, whose newer names are mangled.
  {"__rust_alloc __rust_alloc_zeroed _R*___rust_alloc _R*___rust_alloc_zeroed", AD_ALLOCATE, .type = "ptr(i64, i64)",
   .size = ARG(1), .alignment = ARG(2)},
  {"__rust_realloc _R*___rust_realloc", AD_REALLOCATE, .type = "ptr(ptr, i64, i64, i64)", .size = ARG(4),
   .old_size = ARG(2), .alignment = ARG(3), .from = SIZED(BLOCK, 1, 2), .to = SIZED(CHARACTERS, AD_RESULT, 4)},
  {"__rust_dealloc _R*___rust_dealloc", AD_RELEASE, .type = "void(ptr, i64, i64)", .old_size = ARG(2),
   .alignment = ARG(3)},
  {"*__rust_no_alloc_shim_is_unstable*", .type = "void()"},

  // OpenMP's runtime, but for what ad/models/openmp.c has.
  {"__kmpc_for_static_init_*", .type = "void(ptr, i32, i32, plain*)", .writes = FROM(4)},
  {"__kmpc_global_thread_num __kmpc_push_* __kmpc_*serialized_parallel __kmpc_for_static_fini __kmpc_*master "
   "__kmpc_*masked __kmpc_*critical __kmpc_critical_with_hint __kmpc_flush", .type = "plain(ptr, plain*)"},
  {"omp_get_schedule omp_get_place_proc_ids omp_get_partition_place_nums omp_*_lock omp_*_lock_with_hint",
   .type = "plain(plain*)", .writes = FROM(1), .no_numbers = true},
  {"omp_get_wtime omp_get_wtick omp_get_wtime_ omp_get_wtick_", .type = "real()"},
  {"omp_get_* omp_set_* omp_in_*", .type = "void(plain*) | i32(plain*) | i64(plain*) | iN(plain*) | ptr(i32) | ptr()",
   .no_numbers = true},

  // Numba's runtime, but for what ad/models/numba*.c have. Their blocks never reach the real destructor.
  {"NRT_MemInfo_call_dtor", .type = "void(ptr)"},
  {"numba_get_*_random_state numba_fatal_error", .type = "ptr() | void()"},
  {"numba_rnd_shuffle numba_rnd_init numba_gil_ensure numba_gil_release", .type = "void(ptr, plain*)",
   .writes = ARG(1)},
  {"numba_attempt_nocopy_reshape", .type = "i32(plain*)", .writes = ARG(6)},
  {.names = NULL},
};
// clang-format on

static bool matches(const char *pattern, const char *text) {
  for (; *pattern && *pattern != ' '; pattern++, text++) {
    if (*pattern == '*' || *pattern == '#') {
      for (bool enough = *pattern == '*'; !enough || !matches(pattern + 1, text); enough = true, text++)
        if (!*text || (*pattern == '#' && (*text < '0' || *text > '9'))) return false;
      return true;
    }
    if (*pattern == '?' ? !*text : *pattern != *text) return false;
  }
  return !*text;
}

bool ad_row_names(const ad_external *row, LLVMValueRef function) {
  const char *name = value_name(function);
  for (const char *pattern = row->names; pattern; pattern = strchr(pattern, ' '))
    if (matches(pattern += *pattern == ' ', name)) return true;
  return false;
}

// Where flang 22 returns `void`, flang 19 returns an empty struct.
static const char *word_for(const ad_context *ad, LLVMTypeRef type) {
  if (ir_is_integer(type)) return type == ad->i32 ? "i32" : type == ad->i64 ? "i64" : "iN";
  if (ir_is_pointer(type)) return "ptr";
  return ir_is_float(type) ? "real" : LLVMTypeIsSized(type) && ir_size(ad, type) ? "struct" : "void";
}

// Moves past the pattern's next word and its separator, if that stands for the type. `plain*` stays for more.
static bool take_type(const ad_context *ad, const char **pattern, LLVMTypeRef type) {
  const char *word = word_for(ad, type);
  const bool plain = !text_list_has("real struct", ' ', word);
  if (text_starts_with(*pattern, "plain*")) return plain;
  if (!text_skip(pattern, word) && !text_skip(pattern, "any") && !(plain && text_skip(pattern, "plain")))
    return false;
  *pattern += strspn(*pattern, "(, ");
  return true;
}

static bool has_type(const ad_context *ad, const char *pattern, LLVMValueRef function) {
  LLVMTypeRef type = LLVMGlobalGetValueType(function);
  if (!take_type(ad, &pattern, LLVMGetReturnType(type))) return false;
  for (LLVMValueRef p = LLVMGetFirstParam(function); p; p = LLVMGetNextParam(p))
    if (!take_type(ad, &pattern, LLVMTypeOf(p))) return false;
  text_skip(&pattern, "plain*");
  return text_starts_with(pattern, LLVMIsFunctionVarArg(type) ? "...)" : ")");
}

bool ad_row_fits(const ad_context *ad, const ad_external *row, LLVMValueRef function) {
  for (const char *pattern = row->type; pattern; pattern = strchr(pattern, '|'))
    if (has_type(ad, pattern += strspn(pattern, "| "), function)) return true;
  return !row->type;
}

const ad_external *ad_external_of(const ad_context *ad, LLVMValueRef function) {
  static const ad_external *const tables[] = {table, ad_libc_rows, ad_cxx_rows, ad_fortran_rows};
  const ad_external *own = map_get(&ad->rules, function);
  if (own || !LLVMIsDeclaration(function)) return own;
  for (size_t i = 0; i < COUNT_OF(tables); i++)
    for (const ad_external *row = tables[i]; row->names; row++)
      if (ad_row_names(row, function)) return ad_row_fits(ad, row, function) ? row : NULL;
  return NULL;
}

bool ad_may_write(const ad_external *row, unsigned operand) {
  if (row->writes_anywhere || (row->kind != AD_INACTIVE && row->kind != AD_RULED)) return true;
  return ad_has_operand(row->writes | row->writes_number | row->owns_text | row->end_pointer, operand);
}

ir_inst *ad_product_of(ad_context *ad, const ir_inst *call, ad_argument_set factors) {
  ir_inst *product = NULL;
  for (unsigned i = 0; i + 1 < call->count; i++)
    if (ad_has_operand(factors, i))
      product = product ? ir_binary(ad, LLVMMul, product, call->operands[i]) : call->operands[i];
  return product;
}
