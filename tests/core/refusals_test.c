// What a refused compilation says: every cause, how each value became active, and names that a remedy
// accepts.
#include "base/error.h"
#include "tests/support/support.h"

static const char reverse[] = "Reverse, Active, Active";

static const char *refusal_of(adjit_program *program, const char *function, const char *spec) {
  assert_int_equal(try_compile(program, function, spec), ADJIT_NOT_DIFFERENTIABLE);
  return format("%s", adjit_last_error());
}

static const char *refusal_in_c(const char *source) {
  return refusal_of(program_with(source, "-O2 -gline-tables-only"), "f", reverse);
}

static void assert_in_order(const char *text, const char *const *parts, size_t count) {
  for (size_t i = 0; i < count; i++) {
    assert_contains(text, parts[i]);
    text = strstr(text, parts[i]) + strlen(parts[i]);
  }
}

TEST(refusals_of_different_passes_come_in_one_message) {
  const char *message = refusal_in_c("#include <setjmp.h>\n"
                                     "double drag(double); jmp_buf there;\n"
                                     "double f(double x) {\n"
                                     "  if (setjmp(there)) return 0;\n"
                                     "  double twisted = x;\n"
                                     "  __asm__(\"sqrtsd %0, %0\" : \"+x\"(twisted));\n"
                                     "  return drag(x) + twisted;\n"
                                     "}");
  assert_contains(message, "returns more than once");
  assert_contains(message, "passed to 'drag'");
  assert_contains(message, "inline assembly");
  assert_int_equal(occurrences(message, "cannot differentiate 'f'"), 3);
}

TEST(a_refusal_that_waits_behind_another_is_reported_too) {
  const char *message = refusal_in_c(
      SOURCE(double first(double); void second(double, double *); double third(double); double f(double x) {
        double out;
        second(first(x), &out);
        return third(out);
      }));
  static const char *const parts[] = {"passed to 'first', which", "passed to 'second', which",
                                      "returned by 'first'", "passed to 'third', which"};
  assert_in_order(message, parts, COUNT(parts));
}

TEST(a_refusal_tells_how_the_value_became_active) {
  const char *message = refusal_of(program_with("#line 1 \"model.c\"\n"
                                                "double drag(double); volatile double rate;\n"
                                                "__attribute__((noinline)) double pull(void) {\n"
                                                "  return drag(rate); }\n"
                                                "double f(const double *data, const double *x) {\n"
                                                "  double square = x[1] * x[1];\n"
                                                "  rate = square + data[0];\n"
                                                "  return pull(); }\n",
                                                "-O2 -gline-tables-only"),
                                   "f", "Reverse, Const, Duplicated, Active");
  static const char *const parts[] = {"model.c:3: an active value is passed to 'drag'",
                                      "\n  active from the memory behind parameter 2\n",
                                      "loaded from memory at model.c:5\n", "stored in 'rate' at model.c:6\n",
                                      "loaded from 'rate' at model.c:3"};
  assert_in_order(message, parts, COUNT(parts));
}

TEST(one_cause_in_many_places_is_one_refusal) {
  const char *source = "#line 1 \"model.c\"\ndouble drag(double); double f(double x) {\n";
  for (int i = 0; i < 20; i++) source = format("%sx += drag(x);\n", source);
  const char *message = refusal_in_c(format("%sreturn x; }", source));
  assert_int_equal(occurrences(message, "cannot differentiate"), 1);
  assert_contains(message, "model.c:3,");
  assert_contains(message, "and at 13 more places");
}

TEST(many_refusals_are_counted_where_they_no_longer_fit) {
  enum { CAUSES = 300 };
  const char *source = "double f(double x) {\n";
  for (int i = 0; i < CAUSES; i++) source = format("%sdouble g%d(double); x += g%d(x);\n", source, i, i);
  const char *message = refusal_in_c(format("%sreturn x; }", source));
  const size_t shown = occurrences(message, "cannot differentiate");
  assert_in_range(shown, 20, CAUSES - 1);
  assert_in_range(strlen(message), 1, ERROR_BYTES - 2);
  assert_string_equal(strrchr(message, '\n'), format("\nand %zu more refusals", CAUSES - shown));
}

static double seven(double x) { return 7 + (0 * x); }

TEST(a_refusal_names_functions_as_their_source_does_and_a_remedy_takes_that_name) {
  static const struct {
    const char *symbol, *name;
  } languages[] = {{"_ZN3air4dragEd", "air::drag(double)"},
                   {"_QMairPdrag", "air::drag"},
                   {"_ZN3air4drag17h0123456789abcdefE", "air::drag"},
                   {"_RNvC3air4drag", "air::drag"}};
  for (size_t i = 0; i < COUNT(languages); i++) {
    const char *symbol = languages[i].symbol;
    adjit_program *program = program_of_ir(
        format("declare double @%s(double) define double @f(double %%x) { %%d = call double @%s(double "
               "%%x) %%y = fmul double %%x, %%d ret double %%y }",
               symbol, symbol));
    assert_ok(adjit_program_add_symbol(program, symbol, (void *)seven));
    assert_contains(refusal_of(program, "f", reverse), format("passed to '%s',", languages[i].name));
    assert_ok(adjit_program_add_inactive(program, languages[i].name));
    assert_close(slope_at(compile(program, "f", reverse), 2), 7);
  }
}

TEST(a_name_that_several_functions_share_is_not_guessed) {
  adjit_program *program =
      program_of_ir("declare void @_ZN3AirC1Ed(ptr, double) declare void @_ZN3AirC2Ed(ptr, double)");
  assert_fails(adjit_program_add_inactive(program, "Air::Air(double)"), ADJIT_INVALID_ARGUMENT,
               "_ZN3AirC2Ed");
}

// Nor is anything refused for what only the analysis takes to be possible.

TEST(a_function_that_serves_only_a_failure_is_no_target_of_other_calls) {
  adjit_program *program = program_of(SOURCE(
      static void complain(double *v) { printf("%g", *v); } void (*volatile last)(double *),
      (*hook)(double *);
      double f(double x) {
        if (x < 0) last = complain, abort();
        if (hook) hook(&x);
        return x * x;
      }));
  assert_close(slope_at(compile(program, "f", reverse), 3), 6);
}

TEST(a_union_that_is_loaded_as_its_double_may_be_used_as_its_integer) {
  adjit_program *program = program_of_ir(
      "define double @f(double %x, i64 %i, i64 %j) { %cells = alloca [2 x i64] \n"
      "  %number = getelementptr i64, ptr %cells, i64 %i   store double %x, ptr %number \n"
      "  %count = getelementptr i64, ptr %cells, i64 %j   %five = mul i64 %j, 5   store i64 %five, ptr "
      "%count \n"
      "  %whole = load volatile double, ptr %count   %bits = bitcast double %whole to i64 \n"
      "  %product = mul i64 %bits, %bits   store volatile i64 %product, ptr %count \n"
      "  %n = load volatile i64, ptr %count   %factor = sitofp i64 %n to double \n"
      "  %y = load volatile double, ptr %number   %z = fmul double %y, %factor   ret double %z }");
  double slope = 0;
  WHOLE(compile(program, "f", "Reverse, Active, Const, Const, Active"), double, double, double *, long, long,
        double *)(2, &slope, 0, 1, &(double){1});
  assert_ok(adjit_take_status());
  assert_close(slope, 25);
}

// The container's slots are one cell to the analysis, so the stream and the path seem to lead to the number.
static const char container[] =
    SOURCE(void *volatile slots[3]; int stat(const char *, void *); void report(void); double f(double x) {
      long facts[32];
      double number[2] = {x, x};
      slots[rand() < 0] = number + (rand() < 0), slots[1] = stderr, slots[2] = "/";
      if (stat(slots[2], facts)) REPORT;
      return x * *(double *)slots[0];
    });

TEST(a_path_or_a_stream_beside_active_numbers_is_not_blamed) {
  assert_close(slope_at(compile(program_with(container, "-O2 -DREPORT=abort()"), "f", reverse), 3), 6);
  const char *message = refusal_of(program_with(container, "-O2 -DREPORT=report()"), "f", reverse);
  assert_contains(message, "'report' has no body");
  assert_null(strstr(message, "stderr"));
}

TEST(the_cxx_librarys_own_functions_call_nothing_back) {
  adjit_program *program = program_with(
      "#include <random>\n"
      "double rate; static double flow(double u) { return rate * u; } double (*law)(double) = flow;\n"
      "extern \"C\" double f(double x) { rate = x; std::random_device seeds; return seeds() > seeds.max() ? "
      "0 : law(x); }",
      "-xc++ -O2");
  assert_close(slope_at(compile(program, "f", reverse), 3), 6);
}
