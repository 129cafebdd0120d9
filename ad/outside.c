#include "ad/outside.h"

#include <string.h>

#define STRING "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"
#define CONST_STRING "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"

// The first match counts.
static const ad_outside table[] = {
    {"llvm.lifetime.* llvm.assume llvm.experimental.noalias.scope.decl llvm.dbg.* llvm.donothing "
     "llvm.sideeffect "
     "llvm.invariant.end.* llvm.var.annotation* llvm.fake.use",
     AD_HINT, "-"},
    {"llvm.threadlocal.address.* llvm.expect.* llvm.launder.invariant.group.* llvm.strip.invariant.group.* "
     "llvm.ptr.annotation.* llvm.annotation.* llvm.ssa.copy.*",
     AD_IDENTITY, "-"},
    {"llvm.smax.* llvm.smin.* llvm.umax.* llvm.umin.*", AD_EXTREMUM, "-"},
    {"llvm.memcpy.p* llvm.memcpy.inline.*", AD_COPY, "-"},
    {"llvm.memmove.p*", AD_MOVE, "-"},
    {"llvm.memset.p* llvm.memset.inline.*", AD_FILL, "-"},
    {"llvm.stacksave.* llvm.stackrestore.* llvm.prefetch.* llvm.trap llvm.debugtrap llvm.ubsantrap "
     "llvm.is.fpclass.* "
     "llvm.is.constant.* llvm.objectsize.* llvm.invariant.start.* llvm.lround.* llvm.llround.* llvm.lrint.* "
     "llvm.llrint.* llvm.fptosi.sat.* llvm.fptoui.sat.* llvm.x86.*.movmsk.* llvm.x86.*.vtest* "
     "llvm.x86.*.cvt*2si* "
     "llvm.x86.*.cvt*2dq* llvm.x86.*comi* llvm.x86.*.cmp.* llvm.eh.typeid.for*",
     AD_INACTIVE, "-"},

    {"adjit_rt_allocate", AD_ARENA, "s"},
    {"adjit_rt_free_later", AD_RELEASE_LATER, "--oa"},
    {"adjit_rt_note_pointers", AD_NOTE_POINTERS, "w-"},
    {"adjit_rt_wipe_pointers adjit_rt_fail adjit_rt_block_size adjit_rt_check_rule adjit_rt_escalate",
     AD_INACTIVE, "-"},
    {"adjit_rt_split_*", AD_REFUSED,
     "a split marker can't be differentiated again; use __enzyme_autodiff or __enzyme_fwddiff"},
    {"adjit_rt_team_next", AD_INACTIVE, "w-"},
    {"adjit_rt_team_*", AD_INACTIVE, "-"},
    {"adjit_rt_*", AD_REFUSED,
     "higher derivatives don't reach through pointers that variables held before the call; pass the memory "
     "as an argument"},
    {"setjmp _setjmp sigsetjmp __sigsetjmp llvm.eh.sjlj.setjmp getcontext swapcontext vfork", AD_REFUSED,
     "it returns more than once; return a status instead of jumping"},

    {"malloc _Znwm _Znam __cxa_allocate_exception", AD_ALLOCATE, "s"},
    {"calloc", AD_ALLOCATE, "ss"},
    {"aligned_alloc", AD_ALLOCATE, "as"},
    {"_Zn*mRKSt9nothrow_t", AD_ALLOCATE, "s-"},
    {"_ZnwmSt11align_val_t* _ZnamSt11align_val_t* *__rust_alloc *__rust_alloc_zeroed", AD_ALLOCATE, "sa-"},
    {"realloc", AD_REALLOCATE, "-s"},
    {"*__rust_realloc", AD_REALLOCATE, "-oas"},
    {"free _ZdlPv _ZdaPv _ZdlPvRKSt9nothrow_t _ZdaPvRKSt9nothrow_t __cxa_free_exception", AD_RELEASE, "-"},
    {"_ZdlPvSt11align_val_t _ZdaPvSt11align_val_t", AD_RELEASE, "-a"},
    {"_ZdlPvm* _ZdaPvm* *__rust_dealloc", AD_RELEASE, "-oa"},

    {"lround lroundf lroundl llround llroundf llroundl lrint lrintf lrintl llrint llrintf llrintl ilogb "
     "ilogbf ilogbl "
     "isnan isnanf isnanl isinf isinff isinfl finite finitef finitel __isnan* __isinf* __finite* "
     "__fpclassify* "
     "__signbit* __issignaling* nan nanf nanl fegetround fetestexcept feclearexcept feraiseexcept",
     AD_INACTIVE, "-"},
    {"printf fprintf dprintf vprintf vfprintf vdprintf __printf_chk __fprintf_chk __vprintf_chk "
     "__vfprintf_chk puts "
     "fputs putchar putc fputc fwrite *put*_unlocked fwrite_unlocked write fflush perror syslog warn warnx "
     "fopen "
     "fopen64 fdopen fclose feof ferror fileno fseek ftell rewind fgetc getc getchar ungetc open close "
     "remove",
     AD_INACTIVE, "-"},
    {"strlen strnlen strcmp strncmp strcasecmp strncasecmp strcoll strspn strcspn memcmp bcmp atoi atol "
     "atoll atof "
     "strdup strndup getenv strerror toupper tolower __ctype_*_loc __errno_location malloc_usable_size",
     AD_INACTIVE, "-"},
    {"isalpha isdigit isalnum isspace isupper islower ispunct isprint isxdigit setlocale sysconf getpagesize "
     "sched_yield pthread_self difftime div ldiv lldiv ffs ffsl fesetround isatty access",
     AD_INACTIVE, "-"},
    {"strchr strrchr strchrnul strstr strpbrk memchr memrchr rawmemchr memmem __dynamic_cast", AD_INACTIVE,
     "p-"},
    {"strcpy strncpy stpcpy stpncpy strcat strncat __str*_chk __stpcpy_chk strtok fgets", AD_INACTIVE, "b-"},
    {"sprintf snprintf vsprintf vsnprintf __*sprintf_chk __*snprintf_chk strftime", AD_INACTIVE, "w-"},
    {"strtod strtof strtold strtol strtoll strtoul strtoull __isoc23_strto*", AD_INACTIVE, "-e-"},
    {"scanf __isoc*_scanf", AD_INACTIVE, "-n"},
    {"sscanf fscanf __isoc*_sscanf __isoc*_fscanf", AD_INACTIVE, "--n"},
    {"fread", AD_INACTIVE, "f-"},
    {"read pread", AD_INACTIVE, "-f-"},
    {"rand srand random srandom drand48 lrand48 mrand48 srand48 clock getpid sleep usleep abs labs llabs "
     "__cxa_atexit __cxa_thread_atexit atexit *__rust_no_alloc_shim_is_unstable* _ZSt11_Hash_bytesPKvmm "
     "_ZNSt6chrono*3nowEv",
     AD_INACTIVE, "-"},
    {"rand_r erand48 nrand48 jrand48 time clock_gettime gettimeofday pthread_mutex_* pthread_rwlock_* "
     "__cxa_guard_* "
     "_ZNKSt8__detail20_Prime_rehash_policy*",
     AD_INACTIVE, "w"},
    // OpenMP's runtime, but for what ad/models/openmp.c has.
    {"__kmpc_for_static_init_*", AD_INACTIVE, "---w"},
    {"omp_get_schedule omp_get_*_ids omp_get_*_nums omp_*_lock omp_*_lock_with_hint", AD_INACTIVE, "w"},
    {"__kmpc_global_thread_num __kmpc_push_* __kmpc_*serialized_parallel __kmpc_for_static_fini "
     "__kmpc_*master "
     "__kmpc_*masked __kmpc_*critical __kmpc_critical_with_hint __kmpc_flush omp_get_* omp_set_* omp_in_*",
     AD_INACTIVE, "-"},
    // MPI. ad/mpi/ adds the derivatives of what these move.
    {"MPI_Send MPI_Ssend MPI_Bsend MPI_Rsend MPI_Barrier MPI_Wtime MPI_Wtick MPI_Abort", AD_INACTIVE, "-"},
    {"MPI_Isend MPI_Issend MPI_Ibsend MPI_Irsend", AD_INACTIVE, "------w"},
    {"MPI_Recv MPI_Irecv", AD_INACTIVE, "w-----w"},
    {"MPI_Sendrecv", AD_INACTIVE, "-----w-----w"},
    {"MPI_Sendrecv_replace MPI_Bcast", AD_INACTIVE, "w-------w"},
    {"MPI_Reduce MPI_Allreduce", AD_INACTIVE, "-w-"},
    {"MPI_Gather MPI_Scatter MPI_Allgather", AD_INACTIVE, "---w-"},
    {"MPI_Wait MPI_Waitall MPI_Initialized MPI_Comm_free", AD_INACTIVE, "w"},
    {"MPI_Comm_rank MPI_Comm_size MPI_Probe MPI_Iprobe MPI_Get_count MPI_Type_size MPI_Cart_shift "
     "MPI_Cart_coords "
     "MPI_Cart_rank MPI_Cart_create MPI_Comm_dup MPI_Comm_split",
     AD_INACTIVE, "-w"},
    {"MPI_Start MPI_Startall MPI_Mrecv* MPI_Imrecv* MPI_Isendrecv* MPI_*end_c MPI_*ecv_c "
     "MPI_Sendrecv_replace_c "
     "MPI_Get MPI_Get_c MPI_Put* MPI_*ccumulate* MPI_Rget* MPI_Rput* MPI_Fetch_and_op MPI_Unpack*",
     AD_REFUSED, "it has no rule, and the other rank's values may be active; use a plain send and a receive"},
    // What Rust's library asks of the system, for its locks, its hash keys, its thread-locals and its output.
    {"syscall", AD_INACTIVE, "-n"},
    {"getrandom pthread_key_create", AD_INACTIVE, "n-"},
    {"strerror_r __xpg_strerror_r", AD_INACTIVE, "-w-"},
    {"writev gettid pthread_key_delete __cxa_thread_atexit_impl", AD_INACTIVE, "-"},
    // Streams: std::ostream's members, its inserters and manipulators, and the facets that they consult.
    {"_ZNSolsE* _ZNSo* _ZSt16__ostream_insert* _ZStlsI*basic_ostream* _ZSt4endl* _ZSt5flush*", AD_INACTIVE,
     "b-"},
    // What ad/models/exceptions.c does with the exceptions of compiled code.
    {"adjit_exception_* __cxa_begin_catch __cxa_end_catch __cxa_get_globals _Unwind_Resume_or_Rethrow",
     AD_INACTIVE, "-"},
    // The standard exceptions, whose only state is their text.
    {"_ZNSt*_errorC* _ZNSt*_errorD* _ZNSt12out_of_range* _ZNSt16invalid_argument* _ZNSt9exceptionD* "
     "_ZNSt*bad_*D1Ev "
     "_ZNSt*bad_*D2Ev _ZNKSt*4whatEv",
     AD_INACTIVE, "b-"},
    {"_ZNKSt5ctypeIcE* _ZNSt9basic_iosIc* _ZNSt8ios_base* _ZNSt6locale*", AD_INACTIVE, "w-"},
    {"_ZNSaIcE*", AD_INACTIVE, "-"},
    // std::string, whose members are only declared before C++20.
    {STRING "C?EOS4_* " STRING "4swapE*", AD_INACTIVE, "rr-"},
    {STRING "aSEOS4_ " STRING "6assignEOS4_", AD_INACTIVE, "tr"},
    {STRING "aSE* " STRING "pLE* " STRING "6appendE* " STRING "6assignE* " STRING "6insertEm* " STRING
            "5eraseEmm " STRING "7replaceE* " STRING "9_M_appendE* " STRING "10_M_replaceE* " STRING
            "14_M_replace_auxE*",
     AD_INACTIVE, "t-"},
    {STRING "9_M_createE*", AD_INACTIVE, "-w-"},
    {STRING "13_S_copy_chars* " STRING "7_S_copyE* " STRING "7_S_moveE* " STRING "9_S_assignE*", AD_INACTIVE,
     "w-"},
    {CONST_STRING "4copyE*", AD_INACTIVE, "-w-"},
    {STRING "1?_S_* " STRING "ixEm " STRING "2atEm", AD_INACTIVE, "-"},
    {STRING "* " CONST_STRING "6substrE* _ZNKSt7__cxx111?basic_*string*3strEv", AD_INACTIVE, "r-"},
    {CONST_STRING "*", AD_INACTIVE, "-"},
    {"_ZNSt7__cxx111?basic_*stringstreamIc* _ZNSt7__cxx1115basic_stringbufIc* _ZNSt1?basic_*fstreamIc* "
     "_ZNSt13basic_filebufIc* _ZNSt15basic_streambufIc* _ZNSt12__basic_fileIc* _ZNSdD* _ZNSiD*",
     AD_INACTIVE, "w-"},
    {"_ZNKSt9basic_iosIc* _ZNKSt8ios_base* _ZNKSt1?basic_f*Ic* _ZNKSt15basic_streambufIc*", AD_INACTIVE, "-"},
    {"_ZNSirsER? _ZNSi10_M_extractI?E* _ZNSi3getERc _ZStrsIc*RS3_", AD_INACTIVE, "bn"},
    {"_ZSt7getlineIc* _ZStrsIc*basic_string*", AD_INACTIVE, "br-"},
    {"_ZNSi3getEv _ZNSi4peekEv _ZNSi6ignoreE* _ZNSi5ungetEv _ZNSi5seekgE* _ZSt2wsIc*", AD_INACTIVE, "b-"},
    {"_ZSt8to_charsPcS_*", AD_INACTIVE, "w-"},

    // Numba's runtime, but for what ad/models/numba*.c have. Their blocks never reach the real destructor.
    {"NRT_MemInfo_call_dtor numba_get_*_random_state numba_fatal_error", AD_INACTIVE, "-"},
    {"numba_rnd_* numba_gil_*", AD_INACTIVE, "w-"},
    {"numba_attempt_nocopy_reshape", AD_INACTIVE, "-----w-"},

    // flang's runtime, but for what ad/models/fortran*.c have. Some of these serve only those models.
    {"wmemcpy", AD_INACTIVE, "w-"},
    {"_FortranAioBeginInternalArray*Output", AD_INACTIVE, "r-"},
    {"_FortranAioBeginInternal*Output", AD_INACTIVE, "w-"},
    {"_FortranAioInputInteger _FortranAioInputLogical _FortranAioInputAscii _FortranAioInputCharacter "
     "_FortranAioGet*",
     AD_INACTIVE, "-w-"},
    {"_FortranAioInquire*", AD_INACTIVE, "--w"},
    {"_FortranAioInputReal* _FortranAioInputComplex*", AD_INACTIVE, "-f"},
    {"_FortranAioBegin* _FortranAioSet* _FortranAioOutput* _FortranAioEn* _FortranAioCheck* _FortranAFlush "
     "_FortranAPauseStatement* _FortranAProgramStart _FortranAProgramEndStatement",
     AD_INACTIVE, "-"},
    {"_FortranAM??loc* _FortranAFindloc* _FortranAAllDim _FortranAAnyDim _FortranACountDim "
     "_FortranAParityDim "
     "_FortranAMatmul*Logical*Logical* _FortranATrim _FortranAAdjust? _FortranARepeat _FortranAIndex "
     "_FortranAScan _FortranAVerify _FortranALenTrim _FortranACharacterM?? _FortranACharacterConcatenate* "
     "_FortranAM??valCharacter",
     AD_INACTIVE, "r-"},
    {"_FortranAShape _FortranALbound _FortranAUbound", AD_INACTIVE, "w-"},
    {"_FortranAAll _FortranAAny _FortranACount _FortranAParity _FortranASumInteger* _FortranAProductInteger* "
     "_FortranAM??valInteger* _FortranADotProductInteger* _FortranADotProductLogical _FortranAMod*Integer* "
     "_FortranASize* _FortranALboundDim _FortranAIsAssumedSize _FortranAPointerIsAssociatedWith "
     "_FortranAClassIs _FortranASameTypeAs _FortranAExtendsTypeOf _FortranACharacterCompareScalar* "
     "_FortranAIndex? _FortranAScan? _FortranAVerify? _FortranALenTrim? _FortranASelected*",
     AD_INACTIVE, "-"},
    {"_FortranAExponent* _FortranASpacing* _FortranACeiling* _FortranAFloor* _FortranANint* _FortranAIsNaN* "
     "_FortranAIsFinite* _FortranAMapException _FortranAfe*except _FortranASupportHalting _FortranACpuTime "
     "_FortranASystemClock* _FortranAArgumentCount _FortranARandomInit _FortranARandomSeedDefaultPut "
     "_FortranARandomSeedPut",
     AD_INACTIVE, "-"},
    {"_FortranARandomSeedSize _FortranARandomSeedGet", AD_INACTIVE, "r-"},
    {"fortran.length_parameters", AD_REFUSED,
     "a derived type has length parameters; give it allocatable components instead"},
    {"fortran.array_finaliser", AD_REFUSED, "a final procedure takes an array; make it elemental"},
    {"fortran.defined_assignment", AD_REFUSED,
     "a component of an assigned variable has a defined assignment; assign the components one by one"},
    {"fortran.stacked_components", AD_REFUSED,
     "FORALL or WHERE assigns arrays of a derived type; use a DO loop"},
    {"fortran.derived_input", AD_REFUSED, "READ fills a derived type; read its components"},
    {"fortran.number_kind", AD_REFUSED,
     "an array intrinsic takes reals whose kind isn't 4 or 8; write the loop"},
};

static bool matches(const char *pattern, const char *name) {
  for (; *pattern && *pattern != ' '; pattern++, name++) {
    if (*pattern == '*') {
      while (!matches(pattern + 1, name))
        if (!*name++) return false;
      return true;
    }
    if (*pattern == '?' ? !*name : *pattern != *name) return false;
  }
  return !*name;
}

const ad_outside *ad_outside_of(const ad_context *ad, LLVMValueRef function) {
  const ad_outside *own = map_get(&ad->rules, function);
  if (own || !LLVMIsDeclaration(function)) return own;
  const char *name = value_name(function);
  for (const ad_outside *row = table; row < table + COUNT_OF(table); row++)
    for (const char *pattern = row->names; pattern; pattern = strchr(pattern, ' '))
      if (matches(pattern += *pattern == ' ', name)) return row;
  return NULL;
}

char ad_role_of(const ad_outside *row, unsigned argument) {
  size_t last = strlen(row->arguments) - 1;
  return row->arguments[argument < last ? argument : last];
}

ir_inst *ad_argument_with(ad_context *ad, const ir_inst *call, char role) {
  ir_inst *product = NULL;
  for (unsigned i = 0; i + 1 < call->count; i++)
    if (ad_role_of(call->outside, i) == role)
      product = product ? ir_binary(ad, LLVMMul, product, call->operands[i]) : call->operands[i];
  return product;
}
