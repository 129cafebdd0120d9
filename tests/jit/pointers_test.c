// Functions that are added by their address.
#include "tests/support/hosts.h"

#include <elf.h>
#include <unistd.h>

#define SLOPE "Reverse, Active, Active"

static adjit_derivative *slope_of(void *function) {
  adjit_program *program = empty_program();
  return compile(program, add_pointer(program, function), SLOPE);
}

static const char counting[] = SOURCE(
    static double gain = 2; static int calls; int starts; static const double table[] = {1, 10, 100};
    __attribute__((constructor)) static void start(void) { starts++; }
    __attribute__((noinline)) static double helper(double x) {
      return gain * table[calls++ % 3] * x * x;
    } double f(double x) { return helper(x) + sin(x); } void set_gain(double value) {
      gain = value;
    } int count(void) { return calls; } double (*hidden)(double) = helper;);

TEST(a_derivative_uses_the_live_variables_however_the_bitcode_was_embedded) {
  const char *const ways[] = {EMBED,
                              "-O2 -fembed-bitcode",
                              "-O0 -g -fembed-bitcode",
                              EMBED " -g -fuse-ld=lld -ffunction-sections -Wl,--gc-sections",
                              EMBED " -Wl,-Bsymbolic,--build-id=none -fno-plt",
                              "-O2 -flto -fuse-ld=lld -Wl,-mllvm,-lto-embed-bitcode=optimized"};
  for (size_t i = 0; i < COUNT(ways); i++) {
    void *library = library_of(counting, ways[i]);
    adjit_derivative *d = slope_of(symbol(library, "f"));
    assert_close(slope_at(d, 3), (2 * 6) + cos(3));
    ((void (*)(double))symbol(library, "set_gain"))(5);
    assert_close(slope_at(d, 3), (5 * 10 * 6) + cos(3));
    assert_close(slope_at(slope_of(*(void **)symbol(library, "hidden")), 1), 5 * 100 * 2);
    assert_int_equal(((int (*)(void))symbol(library, "count"))(), 3);
    assert_int_equal(*(int *)symbol(library, "starts"), 1);
  }
}

TEST(names_are_the_sources_and_a_hosts_variable_can_be_active) {
  void *library = library_of(counting, EMBED);
  adjit_program *program = empty_program();
  const char *name = add_pointer(program, symbol(library, "f"));
  assert_string_equal(name, "f");
  assert_string_equal(add_pointer(program, *(void **)symbol(library, "hidden")), "helper");
  assert_ptr_equal(add_pointer(program, symbol(library, "f")), name);
  double dgain = 0;
  adjit_options *options = new_options();
  assert_ok(adjit_options_add_active_global(options, "gain", &dgain));
  slope_at(compile_with(program, "f", SLOPE, options), 3);
  assert_close(dgain, 9);
  ((void (*)(double))symbol(library, "set_gain"))(7);
  assert_close(*(double *)variable(program, "gain"), 7);
  assert_fails(try_pointer(program, symbol(library, "f")), ADJIT_FROZEN, "frozen");
}

TEST(two_libraries_keep_their_names_apart) {
  void *first = library_of(counting, EMBED), *second = library_of(counting, EMBED);
  ((void (*)(double))symbol(second, "set_gain"))(5);
  adjit_program *program = program_of("static double gain = 100; double f(double x) { return gain++ * x; }");
  const char *names[] = {add_pointer(program, symbol(first, "f")), add_pointer(program, symbol(second, "f"))};
  assert_close(slope_at(compile(program, names[0], SLOPE), 1), 4 + cos(1));
  assert_close(slope_at(compile(program, names[1], SLOPE), 1), 10 + cos(1));
  assert_close(slope_at(compile(program, "f", SLOPE), 1), 100);
}

TEST(callees_come_from_other_units_and_libraries_only_as_they_are_reached) {
  const char *far = library_file(
      EMBED,
      FILES(source_file("far.c", SOURCE(double scale = 3; double far(double x) { return scale * x * x; }))));
  const char *plain = build("plain.o", "-O2 -fPIC -c -fvisibility=hidden",
                            FILES(source_file("plain.c", "int seven(void) { return 7; }")));
  const char *near =
      source_file("near.c", SOURCE(
                                double far(double); int seven(void); void missing(void);
                                static _Thread_local int refused; const double weights[] = {0.5, 4};
                                __attribute__((visibility("hidden"))) double near(double x) {
                                  return far(x) * seven();
                                } double chosen(double x) { return 2 * x; } int unreached(void) {
                                  missing();
                                  return refused++;
                                }));
  const char *top =
      source_file("top.c", SOURCE(
                               double near(double); extern double scale; extern const double weights[];
                               __attribute__((weak)) double chosen(double x) { return 1000 * x; } double f(
                                   double x) { return near(x) * weights[x > 0] + scale * chosen(x); }));
  void *library = load(library_file(EMBED, FILES(top, near, plain, far)));
  adjit_derivative *d = slope_of(symbol(library, "f"));
  *(double *)symbol(library, "scale") = 5;
  assert_close(slope_at(d, 2), (5 * 4 * 7 * 4) + (5 * 2));
}

TEST(statics_of_one_name_in_files_of_one_name_are_told_apart_or_refused) {
  const char *const *files =
      FILES(source_file("u.c", SOURCE(static double k = 2;
                                      static double g(double x) { return k++ * x; } void *a = g;)),
            source_file("u.c", SOURCE(
                                   static double k = 3;
                                   static double g(double x) { return k++ * x * x; } void *b = g;
                                   double direct(double x) { return k * x; })));
  void *library = load(library_file(EMBED, files));
  assert_close(slope_at(slope_of(*(void **)symbol(library, "a")), 5), 2);
  assert_close(slope_at(slope_of(*(void **)symbol(library, "b")), 5), 30);
  library = load(library_file("-O2 -fembed-bitcode", files));
  assert_fails(try_pointer(empty_program(), symbol(library, "direct")), ADJIT_NOT_FOUND, "named u.c");
  assert_fails(try_pointer(empty_program(), *(void **)symbol(library, "b")), ADJIT_NOT_FOUND, "-funique");
}

TEST(a_variable_that_the_optimiser_reshaped_is_refused) {
  void *library =
      library_of(SOURCE(
                     static int mode = 3; static char small = 3; static double pair[2]; void set(double v) {
                       mode = 5;
                       small = 5;
                       pair[0] = v;
                       pair[1] = -v;
                     } double f(double x) { return mode * x; } double g(double x) {
                       return small * x;
                     } double h(double x) { return pair[0] * x + pair[1]; }),
                 "-O2 -Xclang -fembed-bitcode=all");
  adjit_program *program = empty_program();
  assert_fails(try_pointer(program, symbol(library, "f")), ADJIT_NOT_FOUND, "'mode'");
  assert_fails(try_pointer(program, symbol(library, "g")), ADJIT_NOT_FOUND, "'small'");
  assert_fails(try_pointer(program, symbol(library, "h")), ADJIT_NOT_FOUND, JIT_KEEP_VARIABLES_FLAG);
  assert_fails(try_compile(program, "f", SLOPE), ADJIT_NOT_FOUND, "empty");
}

TEST(a_variable_that_is_smaller_than_its_declaration_is_refused) {
  void *library = load(library_file(
      EMBED, FILES(source_file("a.c", "extern double v[4]; double f(double x) { return v[3] * x; }"),
                   source_file("b.c", "double v[2];"))));
  assert_fails(try_pointer(empty_program(), symbol(library, "f")), ADJIT_NOT_FOUND,
               "32 bytes in the IR, but 16");
}

TEST(a_stripped_library_serves_what_it_exports) {
  void *library =
      library_of(SOURCE(
                     double gain = 2; static double secret = 1; static const double table[] = {3, 4};
                     __attribute__((noinline)) static double helper(double x) {
                       return table[x > 0] * x * x;
                     } double f(double x) { return gain * helper(x); } double g(double x) {
                       return secret++ * x;
                     } void *hidden = helper;),
                 EMBED " -s");
  assert_close(slope_at(slope_of(symbol(library, "f")), 3), 48);
  assert_fails(try_pointer(empty_program(), symbol(library, "g")), ADJIT_NOT_FOUND, "stripped");
  assert_fails(try_pointer(empty_program(), *(void **)symbol(library, "hidden")), ADJIT_NOT_FOUND,
               "stripped");
}

TEST(a_file_that_changed_on_disk_is_refused) {
  const char *const ways[] = {EMBED " -Wl,--build-id", EMBED " -Wl,--build-id=none"};
  for (size_t i = 0; i < COUNT(ways); i++) {
    const char *loaded =
        library_file(ways[i], FILES(source_file("u.c", "double f(double x) { return 3 * x; }")));
    const char *rebuilt =
        library_file(ways[i], FILES(source_file("u.c", "double f(double x) { return 5 * x; }")));
    void *f = symbol(load(loaded), "f");
    assert_int_equal(rename(rebuilt, loaded), 0);
    assert_fails(try_pointer(empty_program(), f), ADJIT_NOT_FOUND, "changed on disk");
    assert_int_equal(unlink(loaded), 0);
    assert_fails(try_pointer(empty_program(), f), ADJIT_NOT_FOUND, "gone");
  }
}

TEST(a_library_stays_loaded_for_as_long_as_its_derivative) {
  const char *path = library_file(EMBED, FILES(source_file("u.c", counting)));
  void *library = load(path);
  adjit_program *program = empty_program();
  adjit_derivative *d = compile(program, add_pointer(program, symbol(library, "f")), SLOPE);
  destroy_now(program);
  dlclose(library);
  assert_close(slope_at(d, 1), 4 + cos(1));
  destroy_now(d);
  assert_null(dlopen(path, RTLD_LAZY | RTLD_NOLOAD));
}

TEST(a_functions_address_is_the_hosts_but_its_calls_are_not) {
  void *library =
      library_of(SOURCE(
                     typedef double fn(double);
                     static double twice(double x) { return 2 * x; } fn *chosen = twice, *kept;
                     static double second(double unused, double x) { return x * x; }
                     __attribute__((noinline)) static double apply(double (*g)(double, double), double x) {
                       return g(7, x);
                     } __attribute__((noinline)) static double stays(double unused, double x) {
                       return second(unused, x);
                     } double f(double x) {
                       kept = twice;
                       return chosen == twice ? chosen(apply(stays, x)) : 0;
                     }),
                 EMBED);
  adjit_program *program = empty_program();
  const char *name = add_pointer(program, symbol(library, "f"));
  assert_close(WHOLE(compile(program, name, "Primal"), double, double)(3), 18);
  assert_close(slope_at(compile(program, name, SLOPE), 3), 12);
  assert_ptr_equal(*(void **)symbol(library, "kept"), *(void **)symbol(library, "chosen"));
}

TEST(cxx_keeps_its_virtual_calls_and_its_objects) {
  const char *header =
      "#include <vector>\nstruct shape { virtual double at(double) const = 0; virtual ~shape() {} };"
      "struct square : shape { double k; square(double); double at(double) const override; };";
  char first[1024], second[1024];
  (void)snprintf(
      first, sizeof first, "%s%s", header,
      SOURCE(square::square(double k) : k(k) {} double square::at(double x) const { return k * x * x; }));
  (void)snprintf(second, sizeof second, "%s%s", header,
                 SOURCE(std::vector<double> weights{1, 2}; extern "C" double f(double x) {
                   static square lasting(weights[1]);
                   std::vector<shape *> shapes{new square(x), &lasting};
                   double sum = 0;
                   for (int i = 0; i < 2; i++) sum += weights[i] * shapes[i]->at(x);
                   delete shapes[0];
                   return sum;
                 }));
  void *library =
      load(library_file(EMBED " -lstdc++", FILES(source_file("a.cpp", first), source_file("b.cpp", second))));
  assert_close(slope_at(slope_of(symbol(library, "f")), 3), 27 + 24);
  assert_close(((double (*)(double))symbol(library, "f"))(3), 27 + 36);
}

static const char host[] = "#include <adjit.h>\n#include <stdio.h>\n" SOURCE(
    double far(double); extern double scale; static double own = 2;
    static double mine(double x) { return own * scale * far(x); } static void show(double (*f)(double)) {
      adjit_engine *engine;
      adjit_program *program;
      adjit_derivative *d;
      const char *name;
      double dx = 0, seed = 1;
      if (adjit_engine_create(0, &engine) || adjit_program_create(engine, &program) ||
          adjit_program_add_pointer(program, (adjit_fn)f, &name) ||
          adjit_compile(program, name, "Reverse, Active, Active", 0, &d)) {
        puts(adjit_last_error());
        return;
      }
      scale++, own++;
      ((double (*)(double, double *, double *))adjit_entry(d, ADJIT_WHOLE))(1, &dx, &seed);
      printf("%s %.3f;", name, dx);
      adjit_derivative_destroy(d);
      adjit_program_destroy(program);
      adjit_engine_destroy(engine);
    } int main(void) {
      show(far);
      show(mine);
      show(sin);
      show(far);
      return far(0) != 0;
    });

#ifdef ADJIT_SANITIZE
#define AS_BUILT " -fsanitize=address,undefined -fno-sanitize=function"
#else
#define AS_BUILT ""
#endif

TEST(an_executable_differentiates_its_own_functions_and_those_behind_its_plt) {
  const char *const ways[] = {EMBED AS_BUILT " -fPIE -pie", EMBED AS_BUILT " -fno-pic -no-pie",
                              EMBED AS_BUILT " -fno-pic -no-pie -fuse-ld=lld -Wl,-z,now",
                              EMBED AS_BUILT " -fno-pic -no-pie -fcf-protection -Wl,-z,ibtplt"};
  const char *far = library_file(
      EMBED,
      FILES(source_file("far.c", SOURCE(double scale = 3; double far(double x) { return scale * x * x; }))));
  for (size_t i = 0; i < COUNT(ways); i++) {
    const char *path = build("host", ways[i],
                             FILES(source_file("host.c", host), far, "-I" ADJIT_SOURCE_DIR "/api",
                                   ADJIT_BUILD_DIR "/libadjit.so", "-Wl,-rpath," ADJIT_BUILD_DIR));
    const outcome done = run(FILES(path), "");
    assert_string_equal(done.output, "far 8.000;mine 200.000;sin 0.540;far 14.000;");
    assert_int_equal(done.status, 0);
  }
}

TEST(libm_needs_no_bitcode) {
  void *libm = load("libm.so.6");
  assert_close(slope_at(slope_of(symbol(libm, "sin")), 2), cos(2));
  assert_close(slope_at(slope_of(symbol(libm, "erf")), 1), 2 / sqrt(M_PI) * exp(-1));
  adjit_program *program = empty_program();
  assert_string_equal(add_pointer(program, symbol(libm, "powf")), "powf");
  assert_string_equal(add_pointer(program, symbol(libm, "sincos")), "sincos");
  float dy = 0;
  WHOLE(compile(program, "powf", "Forward, Dual, Const, Dual"), float, float, float *, float,
        float *)(2, &(float){1}, 3, &dy);
  assert_within(dy, 12, 1e-6);
  double y[2], dx = 0;
  WHOLE(compile(program, "sincos", "Reverse, Active, Duplicated, Duplicated, None"), void, double, double *,
        double *, double *, double *, double *)(2, &dx, y, &(double){1}, y + 1, &(double){10});
  assert_close(dx, cos(2) - (10 * sin(2)));
}

TEST(a_pointer_to_libm_that_a_constructor_stored_has_every_order) {
  adjit_program *program = program_of(SOURCE(
      double (*volatile g)(double);
      __attribute__((constructor)) void start(void) { g = sin; } double f(double x) { return g(x); }));
  adjit_derivative *first = compile(program, "f", "Forward, Dual, DualOnly");
  double dy = 0, ddy = 0;
  WHOLE(differentiate(first, "Forward, Dual, Const, Dual, None"), void, double, double *, double *, double *,
        double *)(2, &(double){1}, &(double){1}, &dy, &ddy);
  assert_close(dy, cos(2));
  assert_close(ddy, -sin(2));
}

static double opaque(double x) { return x * x; }
static double opaque_rule(double x, const double *dx, double *dy, void *context) {
  *dy = *(const double *)context * *dx;
  return opaque(x);
}

TEST(a_function_with_a_rule_needs_no_bitcode) {
  static double claimed = 42;
  adjit_program *program = program_of_ir("declare double @g(double)");
  assert_ok(adjit_program_add_symbol(program, "g", (void *)opaque));
  assert_fails(try_pointer(program, (void *)opaque), ADJIT_NOT_FOUND, JIT_EMBED_FLAGS);
  assert_ok(adjit_program_add_native_rule(program, "g", "Forward, Dual, Dual, Pure", (adjit_fn)opaque_rule,
                                          NULL, &claimed, NULL));
  assert_string_equal(add_pointer(program, (void *)opaque), "g");
  assert_close(slope_at(compile(program, "g", SLOPE), 3), 42);
  assert_close(WHOLE(compile(program, "g", "Primal"), double, double)(3), 9);
}

TEST(a_rule_applies_to_a_function_that_came_by_pointer) {
  static double claimed = 42;
  adjit_program *program = empty_program();
  add_pointer(program, symbol(library_of(counting, EMBED), "f"));
  assert_ok(adjit_program_add_native_rule(program, "helper", "Forward, Dual, Dual", (adjit_fn)opaque_rule,
                                          NULL, &claimed, NULL));
  double dy = 0;
  WHOLE(compile(program, "f", "Forward, Dual, Dual"), double, double, double *, double *)(2, &(double){1},
                                                                                          &dy);
  assert_close(dy, 42 + cos(2));
}

TEST(an_entry_is_differentiated_again_with_its_own_programs_variables) {
  adjit_program *original = program_of("double k = 1; double f(double x) { return k * x * x * x; }");
  adjit_derivative *first = compile(original, "f", SLOPE);
  *(double *)variable(original, "k") = 2;
  adjit_program *program = empty_program();
  const char *name = add_pointer(program, (void *)adjit_entry(first, ADJIT_WHOLE));
  adjit_derivative *split = compile(original, "f", "ReverseSplit, Active, Active");
  assert_fails(try_pointer(program, (void *)adjit_entry(split, ADJIT_RECORD)), ADJIT_INVALID_ARGUMENT,
               "split");
  destroy_now(split);
  destroy_now(first);
  destroy_now(original);
  adjit_signature *signature = NULL;
  assert_ok(adjit_program_describe(program, name, &signature));
  assert_int_equal(adjit_signature_count(signature), 3);
  adjit_signature_destroy(signature);
  double dx = 0, curvature = 0;
  WHOLE(compile(program, name, "Forward, Dual, Dual, Const, Const"), double, double, double *, double *,
        double *, double *)(3, &(double){1}, &dx, &curvature, &(double){1});
  assert_close(dx, 54);
  assert_close(curvature, 36);
}

TEST(any_other_pointer_is_told_the_flags) {
  adjit_program *program = empty_program();
  assert_fails(try_pointer(program, symbol(library_of(counting, "-O2"), "f")), ADJIT_NOT_FOUND,
               "no IR for 'f'");
  assert_contains(adjit_last_error(), JIT_EMBED_FLAGS);
  assert_fails(try_pointer(program, zeros(1, 1)), ADJIT_NOT_FOUND, JIT_EMBED_FLAGS);
  assert_fails(try_pointer(program, (char *)symbol(library_of(counting, EMBED), "f") + 1), ADJIT_NOT_FOUND,
               "offset");
  assert_fails(try_pointer(program, NULL), ADJIT_INVALID_ARGUMENT, "NULL");
}

TEST(the_cmake_function_has_the_flags_that_messages_give) {
  assert_contains(run(FILES("cat", ADJIT_SOURCE_DIR "/cmake/AdjitEmbed.cmake"), "").output, JIT_EMBED_FLAGS);
}

// Returns how many modules it holds.
static size_t read_everything(byte_range bytes) {
  elf_file file;
  if (!elf_open(bytes, &file)) return 0;
  elf_section section;
  elf_symbol symbol;
  uint64_t address = 0;
  for (size_t i = 0, index = 0; elf_section_at(&file, i, &section); i++)
    for (size_t k = 0; elf_relocation_at(&section, k, &address, &index); k++)
      if (elf_symbol_at(elf_symbols_of(&file, SHT_DYNSYM), index, &symbol))
        assert_true(strlen(symbol.name) < bytes.size);
  size_t count = 0;
  byte_range rest = elf_section_named(&file, ".llvmbc");
  for (byte_range module; (module = bitcode_take_module(&rest)).at; count++)
    assert_true(module.at >= bytes.at && module.at + module.size <= bytes.at + bytes.size);
  return count;
}

TEST(the_readers_stay_within_a_damaged_file) {
  const outcome file = run(
      FILES("cat", library_file(EMBED, FILES(source_file("a.c", counting), source_file("b.c", "int b;")))),
      "");
  unsigned char *bytes = memcpy(zeros(file.output_size, 1), file.output, file.output_size);
  assert_int_equal(read_everything((byte_range){bytes, file.output_size}), 2);
  for (size_t i = 0; i < file.output_size; i++) {
    bytes[i] ^= 0xff;
    read_everything((byte_range){bytes, file.output_size});
    bytes[i] ^= 0xff;
    assert_int_equal(read_everything((byte_range){bytes, i}), 0);
  }
}
