// Each test prepares `double f(double x, long n)`, reads the result's text, and runs it.
#include "ad/ad.h"
#include "ad/prepare/prepare.h"
#include "tests/support/support.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <stdio.h>

#define F "define double @f(double %x, i64 %n) "

typedef struct {
  LLVMContextRef context;
  LLVMModuleRef module;
  LLVMExecutionEngineRef engine; // owns the module, once there is one
  LLVMValueRef root;
  unsigned disabled;
  char *text;
} fixture;

static fixture it;

static void clear(void) {
  if (it.engine)
    LLVMDisposeExecutionEngine(it.engine);
  else if (it.module)
    LLVMDisposeModule(it.module);
  if (it.context) LLVMContextDispose(it.context);
  LLVMDisposeMessage(it.text);
}

static void job(pool *p, void *unused) {
  (void)unused;
  it.root = ad_prepare(p, it.module, it.root, it.disabled);
}

static adjit_status prepare_again(void) {
  TRY(pool_run(job, NULL));
  assert_false(LLVMVerifyModule(it.module, LLVMPrintMessageAction, NULL));
  LLVMDisposeMessage(it.text);
  it.text = LLVMPrintModuleToString(it.module);
  return ADJIT_OK;
}

static adjit_status try_prepare(const char *ir, unsigned disabled) {
  clear();
  it = (fixture){.context = LLVMContextCreate(), .disabled = disabled};
  LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(ir, strlen(ir), "test");
  char *message = NULL;
  if (LLVMParseIRInContext2(it.context, buffer, &it.module, &message)) fail_msg("%s", message);
  LLVMDisposeMemoryBuffer(buffer);
  LLVMSetTarget(it.module, "x86_64-pc-linux-gnu");
  LLVMSetDataLayout(it.module,
                    "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128");
  it.root = LLVMGetNamedFunction(it.module, "f");
  return prepare_again();
}

static void prepare(const char *ir) {
  if (try_prepare(ir, 0) != ADJIT_OK) fail_msg("%s", error_message());
}

#define assert_count(part, expected) assert_int_equal(occurrences(it.text, part), expected)

static double step(double s, double x, double term) { return s * x + term; }
static double first(double value) { return value; }

__attribute__((constructor)) static void start_llvm(void) {
  LLVMLinkInMCJIT();
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  LLVMAddSymbol("step", (void *)step);
  LLVMAddSymbol("adjit_stop_gradient", (void *)first);
  LLVMAddSymbol("adjit_value_of", (void *)first);
}

static double evaluate(double x, long n) {
  char *message = NULL;
  if (!it.engine && LLVMCreateMCJITCompilerForModule(&it.engine, it.module, NULL, 0, &message))
    fail_msg("%s", message);
  size_t length = 0;
  uint64_t address = LLVMGetFunctionAddress(it.engine, LLVMGetValueName2(it.root, &length));
  double (*function)(double, long) = NULL;
  memcpy((void *)&function, &address, sizeof function);
  return function(x, n);
}

#define assert_gives(x, n, expected) assert_true(evaluate(x, n) == (expected))

TEST(inlines_through_pointers_and_past_hints) {
  const char *ir =
      "define double @square(double %x) noinline optnone { %y = fmul double %x, %x "
      "ret double %y }"
      "define double @apply(ptr %g, double %x) { %y = call double %g(double %x) "
      "ret double %y }" F "{ %y = call double @apply(ptr @square, double %x) noinline  ret double %y }";
  prepare(ir);
  assert_count("define", 1);
  assert_gives(3, 0, 9);
  assert_int_equal(try_prepare(ir, AD_INLINE), ADJIT_OK);
  assert_count("define", 4);
}

TEST(keeps_opaque_calls_and_shared_definitions) {
  prepare("@unused = available_externally global double 1.0  @hook = external global ptr "
          "define available_externally double @shared() { ret double 2.0 }"
          "define double @clip(double %x) \"adjit-opaque\" { ret double %x }" F
          "{ %g = load ptr, ptr @hook  %v = call double %g() "
          "%y = call double @clip(double %v)  ret double %y }");
  assert_int_equal(prepare_again(), ADJIT_OK);
  assert_count("@unused = available_externally", 1);
  assert_count("define available_externally", 1);
  assert_count("call double @clip", 1);
  assert_count("weak", 0);
}

TEST(shared_functions_that_only_failures_use_are_just_declared) {
  prepare("declare void @fail(ptr)  define available_externally void @describe() { ret void }" F
          "{ %ok = icmp eq i64 %n, 0  br i1 %ok, label %fine, label %bad "
          "fine: ret double %x "
          "bad: call void @fail(ptr @describe)  unreachable }");
  assert_count("declare void @describe", 1);
}

TEST(inlining_stops_at_its_budget) {
  enum { LEVELS = 30 };
  char ir[8192] = "declare double @g0(double)";
  for (int i = 1; i <= LEVELS; i++)
    (void)snprintf(ir + strlen(ir), sizeof ir - strlen(ir),
                   "define double @g%d(double %%x) { %%y = call double @g%d(double %%x) %%z = call double "
                   "@g%d(double %%y) ret double %%z }",
                   i, i - 1, i - 1);
  (void)snprintf(ir + strlen(ir), sizeof ir - strlen(ir), "%s",
                 F "{ %y = call double @g30(double %x) ret double %y }");
  prepare(ir);
  assert_in_range(occurrences(it.text, " call "), LEVELS, 30000);
}

TEST(small_arrays_become_registers) {
  prepare(F "{ "
            "start: %a = alloca [3 x double]  br label %fill "
            "fill: %i = phi i64 [0, %start], [%j, %fill] "
            "%v = phi double [%x, %start], [%w, %fill] "
            "%at = getelementptr double, ptr %a, i64 %i  store double %v, ptr %at "
            "%w = fmul double %v, %x  %j = add i64 %i, 1  %more = icmp slt i64 %j, 3 "
            "br i1 %more, label %fill, label %end, !llvm.loop !0 "
            "end: %last = getelementptr double, ptr %a, i64 2  %y = load double, ptr %last "
            "ret double %y }!0 = distinct !{!0, !1}  !1 = !{!\"llvm.loop.unroll.disable\"}");
  assert_count("alloca", 0);
  assert_gives(2, 0, 8);
}

TEST(a_test_for_equality_does_not_make_its_operand_constant) {
  prepare("declare double @g(double)" F "{ %one = fcmp oeq double %x, 1.0  br i1 %one, label %yes, label %no "
          "yes: %y = call double @g(double %x)  ret double %y "
          "no: ret double 0.0 }");
  assert_count("@g(double %", 1);
  assert_count("concealed", 0);
}

TEST(computed_gotos_become_a_loop_with_one_header) {
  prepare(
      "@labels = available_externally global [2 x ptr] [ptr blockaddress(@f, %a), ptr blockaddress(@f, %b)]" F
      "{ "
      "start: %at = getelementptr ptr, ptr @labels, i64 %n  %to = load ptr, ptr %at "
      "indirectbr ptr %to, [label %a, label %b] "
      "a: %u = phi double [%x, %start], [%z, %b]  %v = fmul double %u, 2.0  br label %b "
      "b: %w = phi double [%x, %start], [%v, %a]  %z = fadd double %w, 1.0 "
      "%more = fcmp olt double %z, 10.0  br i1 %more, label %a, label %end "
      "end: ret double %z }");
  assert_count("indirectbr", 0);
  assert_count("switch", 0);
  assert_count("define", 1);
  assert_true(occurrences(it.text, "irr.guard") > 0);
  assert_gives(1, 0, 15);
  assert_gives(1, 1, 11);
}

TEST(byval_arguments_are_copied) {
  const char *ir =
      "define void @spoil(ptr byval(double) %p) { store volatile double 0.0, ptr %p  ret void }" F
      "{ %a = alloca double  store double %x, ptr %a "
      "tail call void @spoil(ptr byval(double) %a)  %y = load double, ptr %a "
      "ret double %y }";
  assert_int_equal(try_prepare(ir, AD_INLINE), ADJIT_OK);
  assert_count("byval", 0);
  assert_gives(5, 0, 5);
}

TEST(variadic_arguments_become_memory_that_libc_can_read) {
  prepare("@format = constant [4 x i8] c\"%Lg\\00\" declare i32 @vsnprintf(ptr, i64, ptr, ptr) "
          "declare double @atof(ptr)"
          "define double @g(i32 %unused, ...) { %list = alloca [3 x i64] "
          "%text = alloca [32 x i8]   call void @llvm.va_start(ptr %list) "
          "%a = va_arg ptr %list, double "
          "call i32 @vsnprintf(ptr %text, i64 32, ptr @format, ptr %list) "
          "call void @llvm.va_end(ptr %list)  %b = call double @atof(ptr %text) "
          "%y = fsub double %a, %b  ret double %y }" F "{ %long = sitofp i64 %n to x86_fp80 "
          "%y = call double (i32, ...) @g(i32 0, double %x, x86_fp80 %long)  ret double %y }");
  assert_count("va_", 0);
  assert_gives(10, 3, 7);
}

TEST(reductions_keep_their_order) {
  prepare(F
          "{ %v = insertelement <3 x double> <double 1.0e20, double -1.0e20, double 0.0>, double %x, i64 %n "
          "%y = call double @llvm.vector.reduce.fadd(double 1.0, <3 x double> %v) "
          "ret double %y }");
  assert_count("vector.reduce", 0);
  assert_count("fadd double", 3);
  assert_gives(3, 2, 3);
  assert_gives(3, 1, 1e20);
}

TEST(masked_lanes_touch_no_memory) {
  prepare(
      F "{ %a = alloca double  store double %x, ptr %a "
        "%mask = insertelement <2 x i64> zeroinitializer, i64 %n, i64 0 "
        "%signs = bitcast <2 x i64> %mask to <2 x double> "
        "%v = call <2 x double> @llvm.x86.avx2.gather.q.pd(<2 x double> <double 10.0, double 20.0>, ptr %a, "
        "<2 x i64> <i64 0, i64 1000000000000>, <2 x double> %signs, i8 8) "
        "%y = call double @llvm.vector.reduce.fadd(double 0.0, <2 x double> %v) "
        "ret double %y }");
  assert_count("gather", 0);
  assert_gives(1, -1, 21);
  assert_gives(1, 1, 30);
}

TEST(a_vector_index_counts_down_though_clang_says_that_it_cannot_wrap) {
  prepare(
      F
      "{ entry: br label %loop "
      "loop: %i = phi i64 [0, %entry], [%j, %loop] "
      "%down = phi <2 x i64> [<i64 -1, i64 -4>, %entry], [%next, %loop] "
      "%next = add nuw nsw <2 x i64> %down, <i64 -6, i64 -6> "
      "%j = add i64 %i, 1  %done = icmp eq i64 %j, %n  br i1 %done, label %end, label %loop "
      "end: %last = extractelement <2 x i64> %down, i64 1  %y = sitofp i64 %last to double  ret double %y }");
  assert_count("add nuw nsw <", 0);
  assert_gives(0, 3, -16);
}

TEST(x86_maximum_takes_its_second_operand_for_nan) {
  prepare(
      F
      "{ %v = insertelement <2 x double> <double 0.0, double 1.0>, double %x, i64 0 "
      "%m = call <2 x double> @llvm.x86.sse2.max.pd(<2 x double> %v, <2 x double> <double 2.0, double 5.0>) "
      "%d = call <2 x double> @llvm.x86.sse3.hsub.pd(<2 x double> %v, <2 x double> %m) "
      "%y = extractelement <2 x double> %d, i64 1  ret double %y }");
  assert_count("llvm.x86", 0);
  assert_gives(NAN, 0, -3);
  assert_gives(9, 0, 4);
}

TEST(vector_maths_calls_become_scalar) {
  prepare("declare <2 x double> @_ZGVbN2v_cbrt(<2 x double>)" F
          "{ %v = insertelement <2 x double> zeroinitializer, double %x, i64 1 "
          "%r = call <2 x double> @_ZGVbN2v_cbrt(<2 x double> %v) "
          "%y = extractelement <2 x double> %r, i64 1  ret double %y }");
  assert_count("_ZGV", 0);
  assert_gives(8, 0, 2);
}

TEST(relative_tables_hold_pointers_again) {
  prepare("@a = internal global double 4.0 "
          "@table = internal constant [1 x i32] [i32 trunc (i64 sub (i64 ptrtoint (ptr @a to i64), i64 "
          "ptrtoint (ptr @table to i64)) to i32)]" F
          "{ %at = call ptr @llvm.load.relative.i64(ptr @table, i64 %n) "
          "%y = load double, ptr %at  ret double %y }");
  assert_count("ptrtoint", 0);
  assert_gives(0, 0, 4);
}

TEST(a_model_keeps_the_real_value_and_is_applied_once) {
  prepare("declare {double, double} @csqrt(double, double)" F
          "{ %z = call {double, double} @csqrt(double %x, double -0.0) "
          "%y = extractvalue {double, double} %z, 1  ret double %y }");
  const size_t stops = occurrences(it.text, "call double @adjit_stop_gradient");
  assert_true(stops > 0);
  assert_int_equal(prepare_again(), ADJIT_OK);
  assert_count("call double @adjit_stop_gradient", stops);
  assert_gives(-4, 0, -2);
}

TEST(a_function_of_another_type_gets_no_model) {
  prepare("declare double @modf(double)" F "{ %y = call double @modf(double %x)  ret double %y }");
  assert_count("call double @modf(", 1);
}

TEST(intrinsics_with_two_results_become_plain_calls) {
  prepare(F "{ %pair = call {double, i32} @llvm.frexp.f64.i32(double %x) "
            "%m = extractvalue {double, i32} %pair, 0 "
            "%e = extractvalue {double, i32} %pair, 1  %w = sitofp i32 %e to double "
            "%y = fadd double %m, %w  ret double %y }");
  assert_count("@llvm.frexp", 0);
  assert_gives(12, 0, 4.75);
  assert_gives(0, 0, 0);
}

TEST(qsort_is_stable) {
  prepare("@v = internal global [5 x double] [double 2.5, double 1.75, double 2.25, double 0.5, double "
          "1.5]declare void @qsort(ptr, i64, i64, ptr)"
          "define internal i32 @by_whole_part(ptr %p, ptr %q) { %a = load double, ptr %p "
          "%b = load double, ptr %q  %i = fptosi double %a to i32 "
          "%j = fptosi double %b to i32  %d = sub i32 %i, %j  ret i32 %d }" F
          "{ call void @qsort(ptr @v, i64 5, i64 8, ptr @by_whole_part) "
          "%at = getelementptr double, ptr @v, i64 %n  %y = load double, ptr %at "
          "ret double %y }");
  assert_count("@qsort", 0);
  const double sorted[] = {0.5, 1.75, 1.5, 2.5, 2.25};
  for (long i = 0; i < 5; i++) assert_gives(0, i, sorted[i]);
}

// The sum of x * i for i below n, as the vectoriser leaves it. `mark` is the scalar loop's metadata.
#define VECTORISED(mark)                                                                                     \
  F "{ "                                                                                                     \
    "guard: %few = icmp ult i64 %n, 2  %even = and i64 %n, -2 "                                              \
    "br i1 %few, label %join, label %wide "                                                                  \
    "wide: %k = phi i64 [0, %guard], [%k2, %wide] "                                                          \
    "%is = phi <2 x i64> [<i64 0, i64 1>, %guard], [%js, %wide] "                                            \
    "%ss = phi <2 x double> [zeroinitializer, %guard], [%ts, %wide] "                                        \
    "%fs = sitofp <2 x i64> %is to <2 x double>  %ts = fadd fast <2 x double> %ss, %fs "                     \
    "%js = add <2 x i64> %is, splat (i64 2)  %k2 = add nuw i64 %k, 2 "                                       \
    "%stop = icmp eq i64 %k2, %even "                                                                        \
    "br i1 %stop, label %middle, label %wide, !llvm.loop !0 "                                                \
    "middle: %r = call fast double @llvm.vector.reduce.fadd(double 0.0, <2 x double> %ts) "                  \
    "%all = icmp eq i64 %n, %even  br i1 %all, label %end, label %join "                                     \
    "join: %i0 = phi i64 [0, %guard], [%even, %middle] "                                                     \
    "%s0 = phi double [0.0, %guard], [%r, %middle]  br label %one "                                          \
    "one: %i = phi i64 [%i0, %join], [%j, %one] "                                                            \
    "%s = phi double [%s0, %join], [%t, %one]  %v = sitofp i64 %i to double "                                \
    "%t = fadd fast double %s, %v  %j = add i64 %i, 1  %done = icmp eq i64 %j, %n "                          \
    "br i1 %done, label %end, label %one" mark                                                               \
    " end: %sum = phi double [%r, %middle], [%t, %one]  %y = fmul double %sum, %x "                          \
    "ret double %y }!0 = distinct !{!0, !2, !3}  !1 = distinct !{!1, !2} "                                   \
    "!2 = !{!\"llvm.loop.isvectorized\", i32 1} "                                                            \
    "!3 = !{!\"llvm.loop.unroll.runtime.disable\"}"

TEST(the_scalar_loop_takes_over_from_the_vector_loop) {
  prepare(VECTORISED(", !llvm.loop !1"));
  assert_count("<2 x", 0);
  assert_count("llvm.loop", 0);
  assert_gives(2, 7, 42);
}

TEST(a_loop_that_the_vectoriser_did_not_make_is_no_substitute) {
  prepare(VECTORISED(""));
  assert_count("fadd fast <2 x double>", 1);
}

// s = s * x + i for i below n, unrolled twice. The last two terms are the second copy's and the remainder's.
#define UNROLLED(second, remainder)                                                                          \
  F "{ "                                                                                                     \
    "guard: %odd = and i64 %n, 1  %few = icmp eq i64 %n, 1  %even = and i64 %n, -2 "                         \
    "br i1 %few, label %rest, label %loop "                                                                  \
    "loop: %i = phi i64 [0, %guard], [%k, %loop] "                                                           \
    "%s = phi double [0.0, %guard], [%u, %loop]  %a = sitofp i64 %i to double "                              \
    "%t = call double @step(double %s, double %x, double %a) "                                               \
    "%j = or disjoint i64 %i, 1  %b = sitofp i64 %j to double "                                              \
    "%u = call double @step(double %t, double %x, double " second                                            \
    ")  %k = add i64 %i, 2  %stop = icmp eq i64 %k, %even "                                                  \
    "br i1 %stop, label %join, label %loop "                                                                 \
    "join: %all = icmp eq i64 %odd, 0  br i1 %all, label %end, label %rest "                                 \
    "rest: %i0 = phi i64 [0, %guard], [%k, %join] "                                                          \
    "%s0 = phi double [0.0, %guard], [%u, %join]  %c = sitofp i64 %i0 to double "                            \
    "%v = call double @step(double %s0, double %x, double " remainder ") br label %end "                     \
    "end: %y = phi double [%u, %join], [%v, %rest]  ret double %y }"                                         \
    "declare double @step(double, double, double)"

TEST(an_unrolled_loop_is_rolled_up_with_its_remainder) {
  prepare(UNROLLED("%b", "%c"));
  assert_count("call double @step", 1);
  assert_gives(10, 1, 0);
  assert_gives(10, 4, 123);
  assert_gives(10, 5, 1234);
  assert_int_equal(try_prepare(UNROLLED("%b", "%c"), AD_REROLL), ADJIT_OK);
  assert_count("call double @step", 3);
}

// The same as LLVM 19 unrolls it: the guard goes to the join.
#define JOINED(few, remainder)                                                                               \
  F "{ "                                                                                                     \
    "guard: %odd = and i64 %n, 1  %few = " few "  %even = and i64 %n, -2 "                                   \
    "br i1 %few, label %join, label %loop "                                                                  \
    "loop: %i = phi i64 [0, %guard], [%k, %loop] "                                                           \
    "%s = phi double [0.0, %guard], [%u, %loop]  %a = sitofp i64 %i to double "                              \
    "%t = call double @step(double %s, double %x, double %a) "                                               \
    "%j = or disjoint i64 %i, 1  %b = sitofp i64 %j to double "                                              \
    "%u = call double @step(double %t, double %x, double %b) "                                               \
    "%k = add i64 %i, 2  %stop = icmp eq i64 %k, %even  br i1 %stop, label %join, label %loop "              \
    "join: %i0 = phi i64 [0, %guard], [%k, %loop]  %s0 = phi double [0.0, %guard], [%u, %loop] "             \
    "%all = icmp eq i64 %odd, 0  br i1 %all, label %end, label %rest "                                       \
    "rest: %c = sitofp i64 %i0 to double "                                                                   \
    "%v = call double @step(double %s0, double %x, double " remainder ") br label %end "                     \
    "end: %y = phi double [%s0, %join], [%v, %rest]  ret double %y }"                                        \
    "declare double @step(double, double, double)"

TEST(a_remainder_behind_the_join_is_absorbed_too) {
  prepare(JOINED("icmp eq i64 %n, 1", "%c"));
  assert_count("call double @step", 1);
  assert_gives(10, 5, 1234);
  prepare(JOINED("icmp ult i64 %n, 2", "%c"));
  assert_count("call double @step", 1);
  assert_gives(10, 0, 0);
  assert_gives(10, 1, 0);
  assert_gives(10, 4, 123);
  assert_gives(10, 5, 1234);
  prepare(JOINED("icmp ult i64 %n, 2", "9.0"));
  assert_gives(10, 1, 9);
  assert_gives(10, 5, 1239);
}

TEST(copies_that_differ_stay) {
  prepare(UNROLLED("%a", "%c"));
  assert_gives(10, 5, 224);
  prepare(UNROLLED("%b", "9.0"));
  assert_count("call double @step", 2);
  assert_gives(10, 5, 1239);
}

// Unless i is `skipped`, s = s * x + j for each j below `end`. Labels and values end in `copy`.
#define STEPS(copy, from, i, s, skipped, end)                                                                \
  "%skip" copy " = icmp eq i64 " i ", " skipped "  br i1 %skip" copy ", label %after" copy                   \
  ", label %inner" copy " inner" copy ": %j" copy " = phi i64 [1, %" from "], [%next" copy ", %inner" copy   \
  "] "                                                                                                       \
  "%r" copy " = phi double [" s ", %" from "], [%q" copy ", %inner" copy "] "                                \
  "%term" copy " = sitofp i64 %j" copy " to double "                                                         \
  "%q" copy " = call double @step(double %r" copy ", double %x, double %term" copy ") "                      \
  "%next" copy " = add i64 %j" copy ", 1  %done" copy " = icmp eq i64 %next" copy ", " end                   \
  " br i1 %done" copy ", label %after" copy ", label %inner" copy " after" copy ": "
#define MERGED(copy, from, s) "%s" copy " = phi double [" s ", %" from "], [%q" copy ", %inner" copy "] "
// Those steps for i below n, unrolled twice. The arguments are the second copy's, and the remainder's.
// clang-format off
#define NEST(skipped, end, last_end)                                                                         \
  F "{ guard: %ten = fptosi double %x to i64  %one = sub i64 %ten, 9  %three = sub i64 %ten, 7 "            \
    "%odd = and i64 %n, 1  %few = icmp eq i64 %n, 1  %even = and i64 %n, -2 "                       \
    "br i1 %few, label %rest, label %loop "                                                                  \
    "loop: %i = phi i64 [0, %guard], [%k, %after2]  %s = phi double [0.0, %guard], [%s2, %after2] "          \
    STEPS("1", "loop", "%i", "%s", "%one", "%three") MERGED("1", "loop", "%s") "%i2 = or disjoint i64 %i, 1 "        \
    STEPS("2", "after1", "%i2", "%s1", skipped, end) MERGED("2", "after1", "%s1")                            \
    "%k = add i64 %i, 2  %stop = icmp eq i64 %k, %even  br i1 %stop, label %join, label %loop "              \
    "join: %all = icmp eq i64 %odd, 0  br i1 %all, label %after3, label %rest "                              \
    "rest: %i0 = phi i64 [0, %guard], [%k, %join]  %s0 = phi double [0.0, %guard], [%s2, %join] "            \
    STEPS("3", "rest", "%i0", "%s0", "%one", last_end)                                                          \
    "%y = phi double [%s2, %join], [%s0, %rest], [%q3, %inner3]  ret double %y }"                            \
    "declare double @step(double, double, double)"
// clang-format on

TEST(copies_with_branches_and_loops_are_rolled_up_if_they_are_the_same) {
  prepare(NEST("%one", "%three", "%three"));
  assert_count("call double @step", 1);
  assert_gives(10, 1, 12);
  assert_gives(10, 4, 121212);
  assert_gives(10, 5, 12121212);
  prepare(NEST("3", "%three", "%three"));
  assert_gives(10, 3, 121212);
  prepare(NEST("%one", "4", "%three"));
  assert_gives(10, 4, 1212123);
  prepare(NEST("%one", "%three", "4"));
  assert_gives(10, 3, 12123);
}

// The first copy loads the next element early, which only the second's own iteration makes safe.
TEST(a_load_that_one_copy_makes_ahead_of_its_branch_keeps_the_copies_apart) {
  prepare("@a = global [8 x double] zeroinitializer  declare void @use(double)" F "{ "
          "start: br label %loop "
          "loop: %i = phi i64 [0, %start], [%k, %end]  %j = or disjoint i64 %i, 1  %k = add nuw i64 %i, 2 "
          "%p = getelementptr double, ptr @a, i64 %j  %u = load double, ptr %p "
          "%c = icmp ult i64 %i, 7  br i1 %c, label %first, label %middle "
          "first: call void @use(double %u)  br label %middle "
          "middle: %d = icmp ult i64 %j, 7  br i1 %d, label %second, label %end "
          "second: %q = getelementptr double, ptr @a, i64 %k  %v = load double, ptr %q "
          "call void @use(double %v)  br label %end "
          "end: %stop = icmp eq i64 %k, %n  br i1 %stop, label %exit, label %loop "
          "exit: ret double %x }");
  assert_count("call void @use", 2);
}

// b[i + 1] = a[i] * a[i + 1], with a[i] carried from the iteration before. `b` is "%a" or "%other".
#define CARRYING(b)                                                                                          \
  "declare noalias ptr @calloc(i64, i64)  declare void @use(ptr, ptr)" F "{ "                                \
  "start: %a = call noalias ptr @calloc(i64 %n, i64 16) "                                                    \
  "%other = call noalias ptr @calloc(i64 %n, i64 16) "                                                       \
  "call void @use(ptr %a, ptr %other)  %first = load double, ptr %a  br label %loop "                        \
  "loop: %i = phi i64 [0, %start], [%j, %loop] "                                                             \
  "%u = phi double [%first, %start], [%v, %loop]  %j = add i64 %i, 1 "                                       \
  "%from = getelementptr double, ptr %a, i64 %j  %v = load double, ptr %from "                               \
  "%w = fmul double %u, %v  %to = getelementptr double, ptr " b                                              \
  ", i64 %j  store double %w, ptr %to  %done = icmp eq i64 %j, %n "                                          \
  "br i1 %done, label %end, label %loop "                                                                    \
  "end: ret double %x }"

TEST(a_carried_load_is_loaded_again_unless_it_is_overwritten) {
  prepare(CARRYING("%other"));
  assert_count("phi double", 0);
  prepare(CARRYING("%a"));
  assert_count("phi double", 1);
}

// Throws x as a Derived, whose Base holds it at offset 8, unless n is 0. The handler doubles it.
#define CATCHING(clause)                                                                                     \
  "@_ZTI4Base = constant {ptr, ptr} {ptr null, ptr @_ZTI7Derived} "                                          \
  "@_ZTI5Other = constant {ptr, ptr} {ptr null, ptr @_ZTI7Derived} "                                         \
  "@_ZTI7Derived = constant {ptr, ptr, i32, i32, ptr, i64} {ptr null, ptr null, i32 0, i32 1, ptr "          \
  "@_ZTI4Base, i64 2050}"                                                                                    \
  "declare ptr @__cxa_allocate_exception(i64) "                                                              \
  "declare void @__cxa_throw(ptr, ptr, ptr) noreturn "                                                       \
  "declare ptr @__cxa_begin_catch(ptr)  declare void @__cxa_end_catch() "                                    \
  "declare i32 @__gxx_personality_v0(...) "                                                                  \
  "define void @check(double %x, i64 %n) { %ok = icmp eq i64 %n, 0 "                                         \
  "br i1 %ok, label %fine, label %bad "                                                                      \
  "fine: ret void "                                                                                          \
  "bad: %e = call ptr @__cxa_allocate_exception(i64 16) "                                                    \
  "%at = getelementptr i8, ptr %e, i64 8   store double %x, ptr %at "                                        \
  "call void @__cxa_throw(ptr %e, ptr @_ZTI7Derived, ptr null)  unreachable }" F                             \
  "personality ptr @__gxx_personality_v0 { invoke void @check"                                               \
  "(double %x, i64 %n) to label %fine unwind label %pad "                                                    \
  "fine: ret double %x "                                                                                     \
  "pad: %p = landingpad {ptr, i32} catch ptr " clause                                                        \
  "  %e = extractvalue {ptr, i32} %p, 0  %base = call ptr @__cxa_begin_catch(ptr %e) "                       \
  "%v = load double, ptr %base  call void @__cxa_end_catch() "                                               \
  "%y = fmul double %v, 2.0  ret double %y }"

TEST(a_caught_exception_becomes_a_branch) {
  prepare(CATCHING("@_ZTI4Base"));
  assert_count("invoke", 0);
  assert_count("call void @__cxa_throw", 0);
  assert_count("thread_local", 0);
  assert_gives(3, 0, 3);
  assert_gives(3, 1, 6);
}

TEST(an_exception_that_no_clause_matches_is_thrown_for_real) {
  prepare(CATCHING("@_ZTI5Other"));
  assert_count("call void @__cxa_throw", 1);
  assert_count("fmul", 0);
  assert_null(LLVMGetEnumAttributeAtIndex(it.root, LLVMAttributeFunctionIndex,
                                          LLVMGetEnumAttributeKindForName("nounwind", strlen("nounwind"))));
}

TEST(a_refusal_names_the_line) {
  const char *ir =
      F "!dbg !3 { callbr void asm \"\", \"!i\"() to label %a [label %a], !dbg !4 "
        "a: ret double %x }!llvm.module.flags = !{!0}  !llvm.dbg.cu = !{!1} "
        "!0 = !{i32 2, !\"Debug Info Version\", i32 3} "
        "!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: LineTablesOnly) "
        "!2 = !DIFile(filename: \"f.c\", directory: \"\") "
        "!4 = !DILocation(line: 7, scope: !3) "
        "!3 = distinct !DISubprogram(name: \"f\", file: !2, unit: !1, spFlags: DISPFlagDefinition)";
  assert_int_equal(try_prepare(ir, 0), ADJIT_NOT_DIFFERENTIABLE);
  assert_non_null(strstr(error_message(), "'f' at f.c:7"));
}
