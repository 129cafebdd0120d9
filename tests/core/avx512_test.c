// AVX-512's intrinsics become generic IR when a function is prepared, so these tests need no processor that
// has them. Each is compared with plain C for one lane, as Intel's manual defines the instruction.
#include "ad/prepare/prepare.h"
#include "jit/llvm/llvm.h"
#include "tests/support/support.h"

#include <llvm-c/BitReader.h>

enum { LANES = 8, INPUTS = 2 * LANES };

// `a` and `b` are the halves of `x`. `k` is the mask 0xb6 and `n` has the indices, which the compiler can't
// know. In `lane`, `A` and `B` are lane `i` of the first two, and ON says whether the mask has it.
static const struct {
  const char *vector, *lane;
} operations[] = {
    {"_mm512_max_pd(a, b) - 2 * _mm512_min_pd(a, b)", "fmax(A, B) - 2 * fmin(A, B)"},
    {"_mm512_mask_div_round_pd(b, k, a, b, 8) + _mm512_fmadd_round_pd(a, b, a, 8)",
     "(ON ? A / B : B) + A * B + A"},
    {"_mm512_fmaddsub_pd(a, b, a) + _mm512_sqrt_round_pd(a * a + 1, 8)",
     "A * B + (i % 2 ? A : -A) + sqrt(A * A + 1)"},
    {"_mm512_mask_mov_pd(a, _mm512_mask_cmp_pd_mask(k, a, b, _CMP_GT_OQ), a * b)", "ON && A > B ? A * B : A"},
    {"_mm512_mask_cvtps_pd(a, k, _mm512_cvtpd_ps(b))", "ON ? (float)B : A"},
    {"a * _mm512_mask_roundscale_pd(b, k, a, 0x21)", "A * (ON ? floor(4 * A) / 4 : B)"},
    {"_mm512_mask_scalef_pd(b, k, a, b)", "ON ? A * exp2(floor(B)) : B"},
    {"b * _mm512_getexp_pd(a) + _mm512_getmant_pd(a, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_src)",
     "B * (E - 1) + 2 * M"},
    {"_mm512_getmant_pd(a, _MM_MANT_NORM_p5_2, _MM_MANT_SIGN_zero)", "fabs(E % 2 ? 2 * M : M)"},
    {"_mm512_getmant_pd(a, _MM_MANT_NORM_p5_1, _MM_MANT_SIGN_src)", "M"},
    {"_mm512_getmant_pd(a, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_src)", "fabs(M) < 0.75 ? 2 * M : M"},
    {"_mm512_permutexvar_pd(n, a) * _mm512_permutex2var_pd(a, n, b)", "x[indices[i] % 8] * x[indices[i]]"},
    {"_mm512_permutevar_pd(a, n)", "x[i - i % 2 + indices[i] / 2 % 2]"},
    {"(__m512d)_mm512_ternarylogic_epi64((__m512i)_mm512_set1_pd(-0.0), (__m512i)b, (__m512i)a, 0xca)",
     "copysign(A, B)"},
    {"_mm512_mask_compress_pd(b, k, a)", "i < 5 ? x[(int[]){1, 2, 4, 5, 7}[i]] : B"},
    {"_mm512_mask_expand_pd(b, k, a)", "ON ? x[__builtin_popcount(k % (1 << i))] : B"},
    {"_mm512_mask_i64gather_pd(b, k, n, x, 8)", "ON ? x[indices[i]] : B"},
    {"({ double t[8]; _mm512_storeu_pd(t, b); _mm512_mask_i64scatter_pd(t, k, _mm512_set_epi64(0, 1, 2, 3, "
     "4, 5, 6, 7), "
     "a, 8); _mm512_loadu_pd(t); })",
     "k >> (7 - i) & 1 ? x[7 - i] : B"},
    {"_mm512_zextpd128_pd512(_mm_mask_sqrt_sd(LOW(a), k >> 1, LOW(b), LOW(a * a)) + _mm_mask_mul_sd(LOW(b), "
     "k, LOW(a), LOW(a)))",
     "i == 0 ? fabs(A) + B : i == 1 ? B + A : 0"},
};

static const char parameters[] = "const double *x, double *y, int k, const long *indices";

// Replaces the text of a function's body with its IR, once prepared. Its name is `vectors`.
static void prepare(pool *p, void *body) {
  const char **text = (const char **)body;
  const outcome bitcode =
      bitcode_of(format("#include <immintrin.h>\n#define LOW _mm512_castpd512_pd128\n"
                        "void f(%s) { __m512d a = _mm512_loadu_pd(x), b = _mm512_loadu_pd(x + 8);\n"
                        "__m512i n = _mm512_loadu_si512(indices); %s }",
                        parameters, *text),
                 "-O2 -march=skylake-avx512");
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRange(bitcode.output, bitcode.output_size, "", false);
  LLVMModuleRef module = NULL;
  assert_false(LLVMParseBitcodeInContext2(jit_context(p), jit_own_buffer(p, buffer), &module));
  LLVMValueRef root = ad_prepare(p, module, LLVMGetNamedFunction(module, "f"), 0);
  jit_rename(root, "vectors");
  LLVMSetLinkage(root, LLVMExternalLinkage);
  assert_null(jit_verify(p, module));
  *text = format("%s", jit_own_message(p, LLVMPrintModuleToString(module)));
}

static const char *prepared(const char *body) {
  assert_ok(pool_run(prepare, (void *)&body));
  return body;
}

static adjit_program *both_ways(void) {
  const char *vectors = "", *lanes = "";
  for (size_t i = 0; i < COUNT(operations); i++) {
    vectors = format("%s_mm512_storeu_pd(y + %zu, %s);\n", vectors, i * LANES, operations[i].vector);
    lanes = format("%sy[%zu + i] = %s;\n", lanes, i * LANES, operations[i].lane);
  }
  adjit_program *program =
      program_of(format("void lanes(%s) { for (int i = 0; i < 8; i++) { int ON = k >> i & 1, E;\n"
                        "double A = x[i], B = x[8 + i], M = frexp(A, &E); %s } }",
                        parameters, lanes));
  vectors = prepared(vectors);
  assert_int_equal(occurrences(vectors, "@llvm.x86."), 0);
  assert_ok(add_text(program, vectors));
  return program;
}

TEST(avx512_intrinsics_have_the_values_and_the_derivatives_of_their_definitions) {
  static const long indices[LANES] = {3, 14, 7, 8, 0, 13, 2, 10};
  static const double x[INPUTS] = {0.3, -1.2, 5.7, 2.1, -0.9, 1.6,  0.07, -13.4,
                                   1.1, -2.6, 0.4, 3.3, -0.2, -1.7, 2.9,  0.8};
  double direction[INPUTS], y[2][COUNT(operations) * LANES], dy[2][COUNT(operations) * LANES];
  for (int i = 0; i < INPUTS; i++) direction[i] = sin(i + 1);
  adjit_program *program = both_ways();
  for (int way = 0; way < 2; way++) {
    adjit_derivative *d =
        compile(program, way ? "lanes" : "vectors", "Forward, Dual, Dual, Const, Const, None");
    WHOLE(d, void, const double *, double *, double *, double *, int, const long *)(x, direction, y[way],
                                                                                    dy[way], 0xb6, indices);
  }
  for (size_t i = 0; i < COUNT(y[0]); i++)
    if (!(fabs(y[0][i] - y[1][i]) < 1e-12 && fabs(dy[0][i] - dy[1][i]) < 1e-12))
      fail_msg("lane %zu of %s is %g with the tangent %g, not %g with %g", i % LANES,
               operations[i / LANES].vector, y[0][i], dy[0][i], y[1][i], dy[1][i]);
}

TEST(an_estimate_is_still_the_processors_and_has_the_derivative_of_the_exact_function) {
  const char *ir = prepared("_mm512_storeu_pd(y, _mm512_rsqrt14_pd(a));");
  assert_int_equal(occurrences(ir, "call <2 x double> @llvm.x86.avx512.rsqrt14.sd("), LANES);
  assert_int_equal(occurrences(ir, "call double @adjit_value_of("), LANES);
  assert_contains(ir, "@llvm.sqrt.f64(");
}

TEST(an_intrinsic_that_rounds_its_own_way_is_left_alone) {
  assert_contains(
      prepared("_mm512_storeu_pd(y, _mm512_add_round_pd(a, b, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC));"),
      "@llvm.x86.avx512.add.pd.512(");
}
