// External functions: what they copy keeps its derivative, what they overwrite loses it, and an active number
// that comes back from text or a file is refused. Each function here is `double name(double x)`.
#include "tests/support/support.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static const char reverse[] = "Reverse, Active, Active", forward[] = "Forward, Dual, Dual";
static const char posix[] =
    "-O2 -w -D_GNU_SOURCE -include unistd.h -include wchar.h -include sys/uio.h -include sys/mman.h";
static const char reads_back[] = "reads back an active number";
static const double point = 0.3;

static adjit_status status_of(adjit_program *program, const char *function, const char *spec) {
  WHOLE(compile(program, function, spec), double, double, double *, double *)(point, &(double){1},
                                                                              &(double){1});
  return adjit_take_status();
}

static double slope_of(adjit_program *program, const char *function) {
  return slope_at(compile(program, function, reverse), point);
}

static const char round_trips[] = SOURCE(
    double binary(double x) {
      double square = x * x, back = 0;
      FILE *file = tmpfile();
      fwrite(&square, sizeof square, 1, file);
      fflush(file);
      pread(fileno(file), &back, sizeof back, 0);
      fclose(file);
      return back;
    } double piped(double x) {
      int ends[2];
      double back = 0;
      pipe(ends);
      writev(ends[1], &(struct iovec){&x, sizeof x}, 1);
      read(ends[0], &back, sizeof back);
      close(ends[0]), close(ends[1]);
      return back;
    } double as_line(double x) {
      char line[64];
      FILE *file = tmpfile();
      fprintf(file, "%a\n", x);
      rewind(file);
      fgets(line, sizeof line, file);
      fclose(file);
      return atof(line);
    } double copied_text(double x) {
      char text[64], copy[64] = "";
      double back = 0;
      snprintf(text, sizeof text, "%.17g", x);
      sscanf(strcat(copy, text), "%lf", &back);
      return back;
    } double in_memory(double x) {
      char text[64];
      FILE *file = fmemopen(text, sizeof text, "w");
      fprintf(file, "%g", x);
      fclose(file);
      return strtod(text, NULL);
    } double by_command(double x) {
      char command[64];
      double back = 0;
      snprintf(command, sizeof command, "echo %.17g", x);
      FILE *output = popen(command, "r");
      fscanf(output, "%lf", &back);
      pclose(output);
      return back;
    } double copied_file(double x) {
      double back = 0;
      FILE *from = tmpfile(), *to = tmpfile();
      pwrite(fileno(from), &x, sizeof x, 0);
      copy_file_range(fileno(from), NULL, fileno(to), NULL, sizeof x, 0);
      pread(fileno(to), &back, sizeof back, 0);
      fclose(from), fclose(to);
      return back;
    } double own_parser(double x) {
      char text[64];
      double back = 0, place = 1;
      snprintf(text, sizeof text, "%.15f", x);
      for (const char *digit = text + 2; *digit; digit++) back += (*digit - '0') * (place /= 10);
      return back;
    });

TEST(a_number_that_is_read_back_from_a_file_or_text_fails_the_entry) {
  static const char *const functions[] = {"binary",    "piped",      "as_line",    "copied_text",
                                          "in_memory", "own_parser", "by_command", "copied_file"};
  adjit_program *program = program_with(round_trips, posix);
  for (size_t i = 0; i < COUNT(functions); i++)
    assert_fails(status_of(program, functions[i], i % 2 ? forward : reverse), ADJIT_NOT_DIFFERENTIABLE,
                 reads_back);
}

static const char bit_trips[] = SOURCE(
    typedef union {
      double number;
      unsigned long bits;
    } word;
    double swapped(const double *x) {
      unsigned long out = __builtin_bswap64((word){*x * *x}.bits), in = 0;
      FILE *file = tmpfile();
      fwrite(&out, sizeof out, 1, file);
      rewind(file);
      fread(&in, sizeof in, 1, file);
      fclose(file);
      return (word){.bits = __builtin_bswap64(in)}.number;
    } double by_characters(const double *x) {
      double back = 0;
      FILE *file = tmpfile();
      for (int i = 0; i < 8; i++) fputc(((const char *)x)[i], file);
      rewind(file);
      fread(&back, sizeof back, 1, file);
      fclose(file);
      return back;
    } double scanned(const double *x) {
      char text[32];
      word back = {0};
      sprintf(text, "%lx", (word){*x * *x}.bits);
      sscanf(text, "%lx", &back.bits);
      return back.number;
    } double converted(const double *x) {
      char text[32];
      sprintf(text, "%lu", *(const unsigned long *)x);
      return (word){.bits = strtoul(text, NULL, 10)}.number;
    });

TEST(so_does_a_number_that_travels_as_an_integer_or_as_single_bytes) {
  static const char *const functions[] = {"swapped", "by_characters", "scanned", "converted"};
  adjit_program *program = program_with(bit_trips, posix);
  for (size_t i = 0; i < COUNT(functions); i++) {
    WHOLE(compile(program, functions[i], "Reverse, Duplicated, Active"), double, const double *, double *,
          double *)(&point, &(double){0}, &(double){1});
    assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, reads_back);
  }
}

static const char hidden_trips[] = SOURCE(
    double read_number(const char *); const char *path, *other;
    static void print(const char *name, double x) {
      FILE *file = fopen(name, "w");
      fprintf(file, "%.9f", x);
      fclose(file);
    } static double scan(FILE *file) {
      double back = 0;
      fscanf(file, "%lf", &back);
      return back;
    } static double output_of(const char *name) {
      char command[4096];
      snprintf(command, sizeof command, "cat %s", name);
      FILE *output = popen(command, "r");
      const double back = scan(output);
      pclose(output);
      return back;
    } double scanned_in_parts(double x) {
      char text[64];
      long whole = 0, part = 0;
      snprintf(text, sizeof text, "%.9f", x);
      sscanf(text, "%ld.%ld", &whole, &part);
      return whole + 1e-9 * part;
    } double converted_in_parts(double x) {
      char text[64], *rest;
      snprintf(text, sizeof text, "%.9f", x);
      const long whole = strtol(text, &rest, 10);
      return whole + 1e-9 * atol(rest + 1);
    } static double through_mapping(double x, int way) {
      double back = 2.5;
      FILE *file = tmpfile(), *log = tmpfile();
      pwrite(fileno(file), &(double){2.5}, sizeof x, 0);
      double *mapped = mmap(NULL, sizeof x, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
      if (way == 2)
        *mapped = x, pread(fileno(file), &back, sizeof x, 0);
      else
        pwrite(fileno(way ? file : log), &x, sizeof x, 0), back = *mapped;
      if (way != 2) munmap(mapped, sizeof x);
      fclose(file), fclose(log);
      return x * back;
    } double mapped_first(double x) { return through_mapping(x, 1); } double stored_in_mapping(double x) {
      return through_mapping(x, 2);
    } double read_without_ir(double x) {
      return print(path, x), x * read_number(path);
    } double read_by_command(double x) {
      return print(path, x), x * output_of(path);
    } double other_mapped(double x) { return through_mapping(x, 0); } double other_without_ir(double x) {
      return print(path, x), x * read_number(other);
    } double before_the_log(double x) {
      const double y = x * read_number(other);
      return print(path, y), y;
    } double other_by_command(double x) {
      return print(path, x), x * output_of(other);
    } double rewritten(double x) {
      FILE *file = fopen(path, "w");
      fprintf(file, "%g", x);
      fclose(file);
      file = fopen(path, "w+");
      fputs("2.5", file);
      rewind(file);
      const double back = scan(file);
      fclose(file);
      return x * back;
    } double descriptor_reused(double x) {
      print(path, x);
      FILE *file = fopen(other, "r");
      const double back = scan(file);
      fclose(file);
      return x * back;
    });

static double read_number(const char *path) {
  char text[64] = "";
  FILE *file = fopen(path, "r");
  const bool has_line = file && fgets(text, sizeof text, file);
  return file && fclose(file) == 0 && has_line ? strtod(text, NULL) : NAN;
}

static adjit_program *with_hidden_trips(const char *inactive) {
  adjit_program *program = program_with(hidden_trips, posix);
  if (inactive) assert_ok(adjit_program_add_inactive(program, inactive));
  assert_ok(adjit_program_add_symbol(program, "read_number", (void *)read_number));
  *(const char **)variable(program, "path") = source_file("log.txt", "");
  *(const char **)variable(program, "other") = source_file("constant.txt", "2.5");
  return program;
}

TEST(so_does_one_that_comes_back_in_parts_by_a_mapping_or_by_a_command) {
  static const char *const functions[] = {"scanned_in_parts", "converted_in_parts", "mapped_first",
                                          "stored_in_mapping", "read_by_command"};
  adjit_program *program = with_hidden_trips(NULL);
  for (size_t i = 0; i < COUNT(functions); i++)
    assert_fails(status_of(program, functions[i], i % 2 ? forward : reverse), ADJIT_NOT_DIFFERENTIABLE,
                 reads_back);
}

TEST(a_constant_may_come_those_ways_while_a_log_is_written) {
  static const char *const functions[] = {"other_mapped", "other_by_command", "rewritten",
                                          "descriptor_reused"};
  adjit_program *program = with_hidden_trips(NULL);
  for (size_t i = 0; i < COUNT(functions); i++) assert_close(slope_of(program, functions[i]), 2.5);
}

TEST(code_without_ir_may_follow_a_log_only_if_it_is_declared_inactive) {
  assert_fails(status_of(with_hidden_trips(NULL), "read_without_ir", reverse), ADJIT_NOT_DIFFERENTIABLE,
               "declare it inactive");
  assert_close(slope_of(with_hidden_trips(NULL), "before_the_log"), 2.5);
  assert_close(slope_of(with_hidden_trips("read_number"), "other_without_ir"), 2.5);
}

TEST(a_second_derivative_fails_for_a_round_trip_too) {
  adjit_derivative *first = compile(program_with(round_trips, posix), "as_line", reverse);
  double x = 1, a = 0, da = 0, b = 1, db = 0, result = 0;
  WHOLE(differentiate(first, "Forward, Dual, Dual, Dual, Dual"), double, double, double *, double *, double *,
        double *, double *, double *)(point, &x, &a, &da, &b, &db, &result);
  assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, reads_back);
}

TEST(the_run_decides_whether_the_file_that_is_read_is_the_one_that_was_written) {
  adjit_program *program = program_with(SOURCE(
                                            FILE * log_file, *input; double f(double x) {
                                              double k = 0;
                                              fprintf(log_file, " %g", x);
                                              rewind(input);
                                              fscanf(input, "%lf", &k);
                                              return k * x;
                                            }),
                                        posix);
  adjit_derivative *derivative = compile(program, "f", reverse);
  FILE **log_file = (FILE **)variable(program, "log_file"), **input = (FILE **)variable(program, "input");
  FILE *first = tmpfile(), *second = tmpfile();
  assert_true(first && second && fputs("2.5", second) >= 0);
  *log_file = *input = first;
  WHOLE(derivative, double, double, double *, double *)(point, &(double){0}, &(double){1});
  assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "'__isoc");
  *input = second;
  assert_close(slope_at(derivative, point), 2.5);
  assert_int_equal(first && second ? fclose(first) | fclose(second) : EOF, 0);
}

TEST(a_buffer_that_held_a_message_may_then_hold_a_constant) {
  adjit_program *program = program_with(SOURCE(double f(double x) {
                                          char text[64];
                                          double y = 1;
                                          for (int i = 1; i < 3; i++) {
                                            snprintf(text, sizeof text, "%g", y * x);
                                            snprintf(text, sizeof text, "%d.5", i);
                                            y *= x * atof(text);
                                          }
                                          return y;
                                        }),
                                        "-O0");
  assert_close(slope_of(program, "f"), 2 * 1.5 * 2.5 * point);
}

TEST(a_label_beside_an_array_of_numbers_is_still_text) {
  adjit_program *program = program_with(SOURCE(
                                            int n = 4; static double labelled(double x, int parses_label) {
                                              struct {
                                                char label[32], setting[8];
                                                double v[4];
                                              } s;
                                              double sum = 0;
                                              for (int i = 0; i < n; i++) s.v[i] = i * x;
                                              snprintf(s.label, sizeof s.label, "%g", x);
                                              strcpy(s.setting, "2.5");
                                              for (int i = 0; i < n; i++) sum += s.v[i];
                                              return sum * atof(parses_label ? s.label : s.setting);
                                            } double setting(double x) {
                                              return labelled(x, 0);
                                            } double label(double x) { return labelled(x, 1); }),
                                        "-O0");
  assert_close(slope_of(program, "setting"), 6 * 2.5);
  assert_fails(status_of(program, "label", reverse), ADJIT_NOT_DIFFERENTIABLE, reads_back);
}

TEST(only_a_function_that_both_prints_and_reads_is_tracked) {
  adjit_program *program =
      program_with(SOURCE(
                       double prints(double x) {
                         printf("%g", x);
                         return x * x;
                       } double reads(double x) { return x * atof(getenv("K")); } double both(double x) {
                         double k = 0;
                         printf("%g", x);
                         scanf("%lf", &k);
                         return k * x;
                       }),
                   posix);
  static const char *const functions[] = {"prints", "reads", "both"};
  for (size_t i = 0; i < COUNT(functions); i++) {
    void *ir = NULL;
    size_t size = 0;
    assert_ok(adjit_export(program, functions[i], reverse, NULL, "slope", ADJIT_FORMAT_IR, &ir, &size));
    const size_t traces = occurrences(ir, "tsearch");
    free(ir);
    assert_int_equal(traces > 0, i == 2);
  }
}

TEST(input_clears_the_derivatives_of_just_what_it_overwrites) {
  adjit_program *program = program_with(SOURCE(
                                            double short_read(double x) {
                                              double k = 5, v[2] = {x, x * x};
                                              FILE *file = fmemopen(&k, sizeof k, "r");
                                              fread(v, sizeof *v, 2, file);
                                              fclose(file);
                                              return v[0] * v[1];
                                            } double short_scan(double x) {
                                              double a = x, b = x * x;
                                              sscanf("3 z", "%lf %lf", &a, &b);
                                              return a * b;
                                            }),
                                        posix);
  assert_close(slope_of(program, "short_read"), 5 * 2 * point);
  assert_close(slope_of(program, "short_scan"), 3 * 2 * point);
}

TEST(functions_that_move_text_move_derivatives) {
  // No byte of either seventh is zero, or the one at which memccpy stops.
  adjit_program *program = program_with(SOURCE(double f(double x) {
                                          double a[2] = {x / 7, 2 * x / 7}, b[2], c[2], d[3] = {x, x, x};
                                          wmemmove((wchar_t *)b, (wchar_t *)a, 4);
                                          memccpy(c, b, 0, sizeof c);
                                          strncpy((char *)d, (char *)c, sizeof c);
                                          wmemset((wchar_t *)&d[2], 0, 2);
                                          return (d[0] * d[1]) + d[2];
                                        }),
                                        posix);
  assert_close(slope_of(program, "f"), 4 * point / 49);
}

static const char cxx17[] = "#include <cstring>\n#include <sstream>\n" SOURCE(
    extern "C" double edited(double x) {
      const double a[3] = {x, x * x, 7 * x}, k = 5;
      double b[3];
      std::string s(reinterpret_cast<const char *>(a), 16), t;
      t.append(reinterpret_cast<const char *>(a + 2), 8);
      s.insert(8, t);
      s.replace(0, 8, reinterpret_cast<const char *>(&k), 8);
      s.swap(t);
      t.substr(0).copy(reinterpret_cast<char *>(b), sizeof b);
      return b[0] * b[1] * b[2];
    } extern "C" double overwritten(double x) {
      const double k = 5;
      double v[3] = {x, x, x};
      std::stringbuf bytes(std::string(reinterpret_cast<const char *>(&k), sizeof k));
      bytes.sgetn(reinterpret_cast<char *>(v), sizeof v);
      std::istringstream("3") >> v[1] >> v[2];
      return v[0] * v[1] * v[2];
    } extern "C" double through_string(double x) {
      return std::stod(("x=" + std::to_string(x)).substr(2));
    } extern "C" double through_stream(double x) {
      std::stringstream stream;
      double back = 0;
      stream << x;
      stream >> back;
      return back;
    } extern "C" double logged(double x) {
      std::stringstream stream;
      double k = 0;
      stream << x;
      stream.str("2.5");
      stream >> k;
      return k * x;
    });

TEST(strings_and_streams_without_bodies_are_right_or_refused) {
  static const char *const flags[] = {"-xc++ -std=c++17 -O0", "-xc++ -std=c++17 -O2"};
  for (size_t i = 0; i < COUNT(flags); i++) {
    adjit_program *program = program_with(cxx17, flags[i]);
    assert_close(slope_of(program, "edited"), 5 * 7 * 3 * point * point);
    assert_close(slope_of(program, "overwritten"), 5 * 3);
    assert_close(slope_of(program, "logged"), 2.5);
    assert_fails(status_of(program, i ? "through_string" : "through_stream", reverse),
                 ADJIT_NOT_DIFFERENTIABLE, reads_back);
  }
}

static const char passed_on[] = "#include <charconv>\n#include <cstring>\n#include <sstream>\n" SOURCE(
    extern "C" double chained(double x) {
      char text[64] = "";
      std::to_chars(std::to_chars(text, text + 4, 1.25).ptr, text + 60, x);
      return atof(text + 4);
    } extern "C" double second_token(double x) {
      char text[64], *rest;
      snprintf(text, sizeof text, "1 %g", x);
      strtok_r(text, " ", &rest);
      return atof(strtok_r(NULL, " ", &rest));
    } extern "C" double lent(double x) {
      char text[32];
      double back = 0;
      std::istringstream stream;
      stream.rdbuf()->pubsetbuf(text, snprintf(text, sizeof text, "%g", x));
      stream >> back;
      return back;
    } extern "C" double moved(double x) {
      std::istringstream first(std::to_string(x)), second(std::move(first));
      return std::stod(std::move(second).str());
    } extern "C" double swapped(double x) {
      std::stringstream first, second;
      double back = 0;
      first << x;
      first.swap(second);
      second >> back;
      return back;
    });

TEST(text_is_followed_through_the_pointers_and_buffers_that_a_library_passes_on) {
  static const char *const functions[] = {"chained", "second_token", "lent"};
  adjit_program *program = program_with(passed_on, "-xc++ -std=c++17 -O2");
  for (size_t i = 0; i < COUNT(functions); i++)
    assert_fails(status_of(program, functions[i], forward), ADJIT_NOT_DIFFERENTIABLE, reads_back);
  program = program_with(passed_on, "-xc++ -std=c++20 -O0");
  assert_fails(adjit_compile(program, "swapped", forward, NULL, &(adjit_derivative *){0}),
               ADJIT_NOT_DIFFERENTIABLE, "may move an active number's bytes or its text");
  assert_fails(status_of(program, "moved", forward), ADJIT_NOT_DIFFERENTIABLE, reads_back);
}

TEST(a_count_that_printf_stores_is_a_write) {
  adjit_signature *signature = NULL;
  adjit_program *program =
      program_of(SOURCE(void f(char *text, char *word, int *count) { sprintf(text, "%s:%n", word, count); }));
  assert_ok(adjit_program_describe(program, "f", &signature));
  const bool word = adjit_signature_parameter(signature, 1)->written,
             count = adjit_signature_parameter(signature, 2)->written;
  adjit_signature_destroy(signature);
  assert_true(count && !word);
}

TEST(text_that_a_streambuf_of_the_programs_keeps_elsewhere_is_not_read_back) {
  static const char source[] = "#include <cstdlib>\n#include <ostream>\n" SOURCE(
      char kept[32]; int length; struct Keeper : std::streambuf {
        int overflow(int c) override { return kept[length++] = c;
}
}
;
extern "C" double parsed(double x) {
  Keeper keeper;
  std::ostream(&keeper) << x;
  return x * atof(kept);
}
extern "C" double logged(double x) {
  Keeper keeper;
  std::ostream(&keeper) << x;
  return x * atof("2.5");
});
adjit_program *program = program_with(source, "-xc++ -O2");
assert_fails(status_of(program, "parsed", reverse), ADJIT_NOT_DIFFERENTIABLE, reads_back);
assert_close(slope_of(program, "logged"), 2.5);
}

TEST(numbers_may_follow_a_header_of_odd_length_in_a_string) {
  static const char source[] =
      "#include <cstring>\n#include <string>\n" SOURCE(extern "C" double f(double x) {
        double a[3] = {x * x, x, 3 * x}, b[3];
        std::string s = "hdr";
        s.append(reinterpret_cast<const char *>(a), sizeof a);
        std::memcpy(b, s.data() + 3, sizeof b);
        return (b[0] * b[1]) + b[2];
      });
  assert_close(slope_of(program_with(source, "-xc++ -std=c++17 -O2"), "f"), (3 * point * point) + 3);
}

TEST(what_a_string_throws_is_caught_while_it_carries_numbers) {
  static const char source[] =
      "#include <stdexcept>\n#include <string>\n" SOURCE(extern "C" double f(double x) {
        double copy = 0;
        const std::string bytes(reinterpret_cast<const char *>(&x), sizeof x);
        try {
          bytes.copy(reinterpret_cast<char *>(&copy), sizeof copy);
          bytes.copy(reinterpret_cast<char *>(&copy), 1, sizeof copy + 1);
        }
        catch(const std::out_of_range &) { return copy * x; }
        return 0;
      });
  assert_close(slope_of(program_with(source, "-xc++ -std=c++17 -O0"), "f"), 2 * point);
}

TEST(a_function_that_is_only_named_like_a_librarys_is_refused) {
  static const char *const uses[] = {
      "double omp_get_area(double); y = omp_get_area(x)",
      "double div(double, double); y = div(x, 2)",
      "double clock(double *); y = clock(&y)",
      "void read(double *, int); read(&y, 1)",
      "int remove(double *); remove(&y)",
      "int omp_get_count(double *); omp_get_count(&y)",
      "double compute_unlocked(double); y = compute_unlocked(x)",
      "double _FortranAFloor8_4(double); y = _FortranAFloor8_4(x)",
      "double jn(double, double); y = jn(x, x)",
      "double dscal_(int *, double *, double *, int *); int n = 1; y = dscal_(&n, &x, &y, &n)"};
  for (size_t i = 0; i < COUNT(uses); i++) {
    // As C++, the source gets no headers.
    adjit_program *program = program_with(
        format("extern \"C\" { double f(double x) { double y = x; %s; return x * y; } }", uses[i]),
        "-xc++ -O0 -w -fno-builtin");
    assert_fails(try_compile(program, "f", reverse), ADJIT_NOT_DIFFERENTIABLE, "declare it inactive");
  }
}
