// Objects that adjit writes, under GNU's linker and LLVM's. clang's own object of the same source is the
// reference.
#include "tests/support/support.h"

#define COMMAND(...) succeeding(run((const char *[]){__VA_ARGS__, NULL}, ""))

static const char adjit[] = ADJIT_BUILD_DIR "/adjit";
static const char *const linkers[] = {"-fuse-ld=bfd", "-fuse-ld=lld"};

static const char *succeeding(outcome done) {
  if (done.status) fail_msg("status %d: %s", done.status, done.errors);
  return done.output;
}

static const char *output_of(const char *linker, const char *first, const char *second) {
  const char *program = source_file("linked", "");
  COMMAND(ADJIT_CLANG, linker, "-Wl,--gc-sections", first, second, "-lm", "-o", program);
  return COMMAND(program);
}

static const char *lowered(const char *name, const char *text) {
  const char *object = source_file("lowered.o", "");
  COMMAND(adjit, "lower", source_file(name, text), "-o", object);
  return object;
}

#define STRUCTORS                                                                                            \
  "int puts(const char *);\n"                                                                                \
  "#define SAY(when, name) __attribute__((when)) static void name(void) { puts(#name); }\n"

TEST(a_lowered_objects_constructors_and_destructors_run_in_order_of_priority) {
  static const char source[] =
      STRUCTORS "SAY(constructor, third) SAY(constructor, fourth) SAY(constructor(101), first)"
                "SAY(destructor(101), last) SAY(destructor, early) SAY(destructor, earliest)";
  const char *other =
      source_file("main.c", STRUCTORS "SAY(constructor(1000), second) SAY(destructor(1000), late)"
                                      "int main(void) { puts(\"main\"); }");
  const char *object = lowered("structors.c", source);
  for (size_t i = 0; i < COUNT(linkers); i++)
    assert_string_equal(output_of(linkers[i], object, other),
                        "first\nsecond\nthird\nfourth\nmain\nearliest\nearly\nlate\nlast\n");
}

TEST(an_inline_variable_that_two_objects_define_is_constructed_once) {
#define INLINE_VARIABLE "extern \"C\" int puts(const char *); template <int> int said = puts(\"once\");"
  const char *object = lowered("one.cpp", INLINE_VARIABLE "int one() { return said<0>; }");
  const char *other =
      source_file("main.cpp", INLINE_VARIABLE "int one(); int main() { return one() - said<0>; }");
  for (size_t i = 0; i < COUNT(linkers); i++) {
    assert_string_equal(output_of(linkers[i], object, other), "once\n");
    assert_string_equal(output_of(linkers[i], other, object), "once\n");
  }
}

TEST(an_exports_constructors_and_destructors_run) {
  adjit_program *program =
      program_of(STRUCTORS "SAY(constructor, start) SAY(destructor, end) void f(void) { puts(\"f\"); }");
  void *bytes = NULL;
  size_t size = 0;
  assert_ok(adjit_export(program, "f", "Primal", NULL, "exported", ADJIT_FORMAT_OBJECT, &bytes, &size));
  const char *object = file_holding("exported.o", bytes, size);
  adjit_free(bytes);
  const char *host = source_file("main.c", "void exported(void); int main(void) { exported(); }");
  for (size_t i = 0; i < COUNT(linkers); i++)
    assert_string_equal(output_of(linkers[i], object, host), "start\nf\nend\n");
}

// The least demanding function is `main`, but the derivative must pass its vector in one register.
TEST(a_lowered_derivative_passes_wide_vectors_as_the_function_that_it_calls) {
#define WEIGH "typedef double four __attribute__((vector_size(32))); double weigh(four w)"
  const outcome wide =
      bitcode_of(WEIGH "; double f(double x, const four *w) { return x * weigh(*w); }", "-O2 -mavx");
  const char *object = source_file("lowered.o", ""), *library = source_file("weigh.o", "");
  const char *main = source_file(
      "main.c",
      "double __enzyme_autodiff(void *, ...), f(double, void *); int enzyme_const, printf(const char *, ...);"
      "int main(int n, char **words) { _Alignas(32) double w[] = {n, 2, 3, 4 * n};"
      "printf(\"%g\", __enzyme_autodiff(f, 3.0, enzyme_const, w)); }");
  COMMAND(adjit, "lower", main, file_holding("f.bc", wide.output, wide.output_size), "-o", object);
  COMMAND(ADJIT_CLANG, "-c", "-mavx", source_file("weigh.c", WEIGH "{ return w[0] + w[3]; }"), "-o", library);
  assert_string_equal(output_of(linkers[0], object, library), "5");
}
