// Code for an Intel CPU that has AVX-512 and prefers vectors of 256 bits. It is only read, so any machine
// will do.
#include "tests/support/support.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

// adjit's objects are linked into this program, so these take the place of LLVM's.
char *LLVMGetHostCPUName(void) { return LLVMCreateMessage("icelake-server"); }
char *LLVMGetHostCPUFeatures(void) {
  return LLVMCreateMessage("+sse2,+avx,+avx2,+fma,+avx512f,+avx512vl,+avx512dq");
}

static const char *disassembled(const char *source, const char *flags, const char *spec) {
  void *bytes = NULL;
  size_t size = 0;
  assert_ok(
      adjit_export(program_with(source, flags), "f", spec, NULL, "df", ADJIT_FORMAT_OBJECT, &bytes, &size));
  const char *object = file_holding("df.o", bytes, size);
  adjit_free(bytes);
  const outcome done = run((const char *[]){ADJIT_LLVM_TOOLS "/llvm-objdump", "-dr", object, NULL}, "");
  assert_int_equal(done.status, 0);
  return done.output;
}

// The vector function ABI passes the argument and the result of a `_ZGVe` function in zmm0.
TEST(libmvecs_widest_functions_get_their_argument_in_one_register) {
  static const char source[] =
      "typedef double eight __attribute__((vector_size(64)));"
      "__attribute__((noinline)) void f(const eight *t, eight *w) { *w = __builtin_elementwise_exp(*t); }";
  const char *code = disassembled(source, "-O2 -ffast-math -Xclang -disable-llvm-passes", "Primal");
  assert_contains(code, "_ZGVeN8v_exp");
  assert_contains(code, "(%rdi), %zmm0");
}

TEST(so_do_those_that_a_loop_is_vectorised_with) {
  static const char source[] =
      "__attribute__((noinline)) void f(long n, const double *restrict t, double *restrict w) {\n"
      "#pragma clang loop vectorize_width(8)\n"
      "for (long i = 0; i < n; i++) w[i] = exp(t[i]); }";
  const char *code = disassembled(
      source, "-O2 -ffast-math -mprefer-vector-width=128 -Xclang -disable-llvm-passes", "Primal");
  assert_contains(code, "_ZGVeN8v_exp");
  assert_contains(code, "%zmm0");
}

// Without AVX, the external function returns its result in xmm0 and xmm1.
TEST(an_external_function_that_splits_its_vector_is_refused) {
  static const char source[] = "typedef double four __attribute__((vector_size(32))); four noise(void);"
                               "double f(double x) { return x * noise()[3]; }";
  assert_fails(try_compile(program_with(source, "-O2 -g -Wno-psabi"), "f", "Primal"), ADJIT_INVALID_IR,
               "'noise' in parts of 128 bits");
  assert_contains(disassembled(source, "-O2 -mavx", "Primal"), "noise");
}
