// Compiled code that is shared in memory and on disk. A second program stands for another process, as it
// shares nothing else with the first.
#include "api/core/handles.h"
#include "tests/support/hosts.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char scaled_square[] = "@scale = global double 3.0\n"
                                    "define double @f(double %x) {\n %s = load double, ptr @scale\n"
                                    " %y = fmul double %x, %x\n %z = fmul double %s, %y\n ret double %z\n}\n";
static const char gradient[] = "Reverse, Active, Active";

static size_t compilations(adjit_program *program) { return jit_frozen_cache(program->frozen)->made; }

typedef struct {
  char folder[256];
  adjit_options *options;
  glob_t files;
} cache;

static cache new_cache(size_t max_bytes) {
  cache c = {.options = new_options()};
  (void)snprintf(c.folder, sizeof c.folder, "%s.d", file_holding("cache", "", 0));
  assert_ok(adjit_options_set_cache(c.options, c.folder, max_bytes));
  return c;
}

// Returns their bytes in all.
static size_t list_files(cache *c) {
  char pattern[300];
  (void)snprintf(pattern, sizeof pattern, "%s/*", c->folder);
  globfree(&c->files);
  c->files = (glob_t){0};
  glob(pattern, 0, NULL, &c->files);
  size_t bytes = 0;
  struct stat facts;
  for (size_t i = 0; i < c->files.gl_pathc; i++)
    if (lstat(c->files.gl_pathv[i], &facts) == 0) bytes += (size_t)facts.st_size;
  return bytes;
}

static void remove_cache(cache *c) {
  list_files(c);
  for (size_t i = 0; i < c->files.gl_pathc; i++) unlink(c->files.gl_pathv[i]);
  globfree(&c->files);
  assert_int_equal(rmdir(c->folder), 0);
}

// How many objects a new process compiles for the gradient: its own, and the variable's.
static size_t cost_of_gradient(const adjit_options *options) {
  adjit_program *program = program_of_ir(scaled_square);
  adjit_derivative *d = compile_with(program, "f", gradient, options);
  assert_close(slope_at(d, 5), 30);
  *(double *)variable(program, "scale") = 4;
  assert_close(slope_at(d, 5), 40);
  size_t cost = compilations(program);
  destroy_now(d);
  destroy_now(program);
  return cost;
}

TEST(the_same_request_compiles_once_and_gives_handles_of_their_own) {
  adjit_program *program = program_of_ir(scaled_square);
  adjit_derivative *first = compile(program, "f", gradient);
  const size_t once = compilations(program);
  adjit_derivative *second = compile(program, "f", gradient);
  assert_int_equal(compilations(program), once);
  assert_true(adjit_entry(first, ADJIT_WHOLE) != adjit_entry(second, ADJIT_WHOLE));
  destroy_now(first);
  assert_close(slope_at(second, 5), 30);
  destroy_now(second);
  assert_null(jit_frozen_cache(program->frozen)->first);
  assert_close(slope_at(compile(program, "f", gradient), 5), 30);
  assert_int_equal(compilations(program), once + 1);
}

typedef struct {
  adjit_program *program;
  const char *spec;
  adjit_derivative *made;
} asker;

static void *ask(void *argument) {
  asker *a = argument;
  adjit_compile(a->program, "f", a->spec, NULL, &a->made);
  return NULL;
}

TEST(threads_that_ask_at_once_share_a_compilation_or_each_get_its_failure) {
  adjit_program *program = program_of_ir(scaled_square);
  variable(program, "scale");
  const size_t before = compilations(program);
  asker good[] = {{program, gradient, NULL}, {program, gradient, NULL}, {program, gradient, NULL}};
  on_threads(ask, good, COUNT(good), sizeof *good);
  assert_int_equal(compilations(program), before + 1);
  asker bad[] = {{program, "Reverse", NULL}, {program, "Reverse", NULL}, {program, "Reverse", NULL}};
  on_threads(ask, bad, COUNT(bad), sizeof *bad);
  for (size_t i = 0; i < COUNT(good); i++) {
    assert_close(slope_at(good[i].made, 5), 30);
    adjit_derivative_destroy(good[i].made);
    assert_null(bad[i].made);
  }
}

static bool is_executable(adjit_fn code) {
  FILE *maps = fopen("/proc/self/maps", "r");
  bool found = false;
  for (char line[1024], *rest = NULL; maps && !found && fgets(line, sizeof line, maps);)
    found = strtoul(line, &rest, 16) <= (uintptr_t)code && (uintptr_t)code < strtoul(rest + 1, &rest, 16) &&
            rest[3] == 'x';
  assert_true(maps && fclose(maps) == 0);
  return found;
}

TEST(destroying_a_derivative_frees_its_code) {
  adjit_derivative *d = compile(program_of_ir(scaled_square), "f", gradient);
  adjit_fn code = jit_dispatcher_code(d->dispatcher)->entries[ADJIT_WHOLE];
  assert_true(is_executable(code));
  destroy_now(d);
  assert_false(is_executable(code));
}

TEST(another_process_compiles_nothing_and_the_files_are_private) {
  cache c = new_cache(0);
  assert_int_equal(cost_of_gradient(c.options), 2);
  assert_int_equal(cost_of_gradient(c.options), 0);
  list_files(&c);
  assert_int_equal(c.files.gl_pathc, 2);
  struct stat facts;
  assert_true(stat(c.folder, &facts) == 0 && !(facts.st_mode & 077));
  assert_true(stat(c.files.gl_pathv[0], &facts) == 0 && !(facts.st_mode & 077));
  assert_ok(adjit_options_set_cache(c.options, NULL, 0));
  assert_int_equal(cost_of_gradient(c.options), 2);
  remove_cache(&c);
}

static const char with_addresses[] =
    "@scale = global double 0.0\n@outside = external global double\ndeclare double @g(double)\n"
    "@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @start, ptr "
    "null}]\n"
    "define void @start() {\n store double 2.0, ptr @scale\n ret void\n}\n"
    "define double @f(double %x) {\n %s = load double, ptr @scale\n %o = load double, ptr @outside\n"
    " %y = call double @g(double %x)\n %z = fmul double %s, %y\n %w = fmul double %o, %z\n ret double "
    "%w\n}\n";

static double linear_rule(double x, const double *dx, double *dy, const double *slope) {
  *dy = *slope * *dx;
  return *slope * x;
}

TEST(cached_code_takes_its_addresses_from_the_process_that_loads_it) {
  cache c = new_cache(0);
  double outside[] = {3, 5}, slope[] = {7, 11}, shadow[] = {1, 10};
  for (size_t i = 0; i < 2; i++) {
    adjit_program *program = program_of_ir(with_addresses);
    assert_ok(adjit_program_add_symbol(program, "outside", &outside[i]));
    assert_ok(adjit_program_add_symbol(program, "g", (void *)fabs));
    assert_ok(adjit_program_add_native_rule(program, "g", "Forward, Dual, Dual", (adjit_fn)linear_rule, NULL,
                                            &slope[i], NULL));
    for (size_t k = 0; k < 2; k++) {
      adjit_options *options = new_options();
      assert_ok(adjit_options_set_cache(options, c.folder, 0));
      assert_ok(adjit_options_add_active_global(options, "scale", &shadow[k]));
      double dy = 0;
      adjit_derivative *d = compile_with(program, "f", "Forward, Dual, Dual", options);
      WHOLE(d, double, double, double *, double *)(4, VALUE(double, 1), &dy);
      assert_close(dy, outside[i] * slope[i] * (2 + (4 * shadow[k])));
    }
    assert_int_equal(compilations(program), i ? 0 : 2);
  }
  remove_cache(&c);
}

TEST(cached_code_uses_the_variables_of_the_library_that_its_pointer_is_in) {
  const char *source = SOURCE(
      static double gain = 2;
      double f(double x) { return gain * x * x; } void set_gain(double value) { gain = value; });
  const char *paths[] = {library_file(EMBED, FILES(source_file("unit.c", source))),
                         source_file("copy.so", "")};
  assert_int_equal(run(FILES("cp", paths[0], paths[1]), "").status, 0);
  cache c = new_cache(0);
  for (int i = 0; i < 2; i++) {
    void *library = load(paths[i]);
    adjit_program *program = empty_program();
    adjit_derivative *d =
        compile_with(program, add_pointer(program, symbol(library, "f")), gradient, c.options);
    ((void (*)(double))symbol(library, "set_gain"))(7 + i);
    assert_close(slope_at(d, 5), 10 * (7 + i));
    assert_int_equal(compilations(program) == 0, i);
  }
  remove_cache(&c);
}

// A constructor is compiled apart from any derivative, and has an entry of its own.
TEST(a_marker_in_a_constructor_follows_its_own_programs_rules) {
  const char *source = SOURCE(
      double __enzyme_autodiff(void *, double); double slope; __attribute__((noinline)) double g(double x) {
        return x * x;
      } double h(double x) { return g(x) + x; } __attribute__((constructor)) void start(void) {
        slope = __enzyme_autodiff(h, 3.0);
      } double f(void) { return slope; });
  cache c = new_cache(0);
  for (int inactive = 0; inactive < 2; inactive++) {
    adjit_program *program = program_of(source);
    if (inactive) assert_ok(adjit_program_add_inactive(program, "g"));
    assert_close(WHOLE(compile_with(program, "f", "Primal", c.options), double, void)(), inactive ? 1 : 7);
  }
  remove_cache(&c);
}

TEST(copies_of_one_code_know_their_own_tapes) {
  adjit_program *program = program_of_ir(scaled_square);
  adjit_derivative *d[] = {compile(program, "f", "ReverseSplit, Active, Active"),
                           compile(program, "f", "ReverseSplit, Active, Active")};
  double dx = 0;
  void **arguments =
      ARGUMENTS(VALUE(double, 5), POINTER(&dx), POINTER(VALUE(double, 1)), POINTER(new_tape()));
  assert_ok(adjit_call(d[1], ADJIT_RECORD, NULL, arguments));
  assert_fails(adjit_call(d[0], ADJIT_REPLAY, NULL, arguments), ADJIT_INVALID_ARGUMENT, "another derivative");
  assert_ok(adjit_call(d[1], ADJIT_REPLAY, NULL, arguments));
  assert_close(dx, 30);
}

static void vary(int change, adjit_program *program, adjit_options *options) {
  switch (change) {
  case 1: assert_ok(adjit_options_set_tape_limit(options, 1 << 20)); break;
  case 2: assert_ok(adjit_options_set_inputs_unchanged(options, true)); break;
  case 3: assert_ok(adjit_options_set_vector_maths(options, true)); break;
  case 4: assert_ok(adjit_options_disable(options, "fuse")); break;
  case 5: setenv("ADJIT_DISABLE", "inline", 1); break;
  case 6: assert_ok(adjit_options_bind_float(options, 1, 1)); break;
  case 7: assert_ok(adjit_options_bind_float(options, 1, 2)); break;
  case 8: assert_ok(adjit_program_add_inactive(program, "g")); break;
  case 9: assert_ok(adjit_program_add_rule(program, "g", "Forward, Dual, Dual", "dg", NULL)); break;
  case 10: assert_ok(adjit_program_add_rule(program, "g", "Forward, Dual, Dual, Pure", "dg", NULL)); break;
  case 11: assert_ok(add_text(program, "define void @more() { ret void }")); break;
  case 12: assert_ok(adjit_options_set_check_finite(options, true)); break;
  default: break;
  }
}

TEST(whatever_changes_the_code_changes_the_key) {
  static const char ir[] = "define double @g(double %x) { ret double %x }\n"
                           "define double @dg(double %x, ptr %dx, ptr %dy) {\n %d = load double, ptr %dx\n"
                           " store double %d, ptr %dy\n ret double %x\n}\n"
                           "define double @f(double %x, double %a) {\n %y = call double @g(double %x)\n"
                           " %z = fmul double %y, %a\n ret double %z\n}\n";
  cache c = new_cache(0);
  for (int change = 0; change < 26; change++) {
    adjit_program *program = program_of_ir(ir);
    adjit_options *options = new_options();
    assert_ok(adjit_options_set_cache(options, c.folder, 0));
    unsetenv("ADJIT_DISABLE");
    vary(change % 13, program, options);
    compile_with(program, "f", "Forward, Dual, Const, Dual", options);
    assert_int_equal(compilations(program), change < 13);
  }
  remove_cache(&c);
}

static void flip_bit(const char *path, long at) {
  FILE *file = fopen(path, "r+b");
  int byte = file && fseek(file, at, SEEK_SET) == 0 ? fgetc(file) : EOF;
  assert_true(byte != EOF && fseek(file, at, SEEK_SET) == 0 && fputc(byte ^ 4, file) != EOF);
  assert_true(file && fclose(file) == 0);
}

static void damage(int kind, const char *path, const char *other) {
  switch (kind) {
  case 0: assert_int_equal(truncate(path, 0), 0); break;
  case 1: assert_int_equal(truncate(path, 300), 0); break;
  case 2: flip_bit(path, 8); break;
  case 3: flip_bit(path, 200); break;
  case 4: assert_true(unlink(path) == 0 && link(other, path) == 0); break;
  case 5: assert_true(unlink(path) == 0 && mkfifo(path, 0600) == 0); break;
  default: assert_int_equal(chmod(path, 0666), 0); break;
  }
}

TEST(a_damaged_or_foreign_entry_costs_one_compilation_and_is_replaced) {
  cache c = new_cache(0);
  cost_of_gradient(c.options);
  list_files(&c);
  for (int kind = 0; kind < 7; kind++) {
    damage(kind, c.files.gl_pathv[kind % 2], c.files.gl_pathv[1 - (kind % 2)]);
    assert_int_equal(cost_of_gradient(c.options), 1);
    assert_int_equal(cost_of_gradient(c.options), 0);
  }
  remove_cache(&c);
}

static void parse_variants(pool *p, void *unused) {
  (void)unused;
  const jit_digest key = jit_digest_of("key", 3);
  jit_artifact artifact = {.sections = {[JIT_OBJECT] = {"object", 6}, [JIT_NOTES] = {"a\0b", 4}}};
  const jit_bytes whole = jit_artifact_pack(p, &key, &artifact);
  assert_true(jit_artifact_parse(whole, &key, &artifact));
  assert_string_equal(jit_unpack_names(p, artifact.sections[JIT_NOTES]).at[1], "b");
  assert_false(jit_artifact_parse(whole, &(jit_digest){0}, &artifact));
  for (size_t size = 0; size < whole.size; size++)
    assert_false(
        jit_artifact_parse((jit_bytes){memcpy(zeros(size, 1), whole.at, size), size}, &key, &artifact));
  char *copy = memcpy(zeros(whole.size, 1), whole.at, whole.size);
  for (size_t bit = 0; bit < 8 * whole.size; bit++) {
    copy[bit / 8] = (char)(whole.at[bit / 8] ^ (1 << bit % 8));
    assert_false(jit_artifact_parse((jit_bytes){copy, whole.size}, &key, &artifact));
    copy[bit / 8] = whole.at[bit / 8];
  }
}

TEST(the_parser_refuses_every_truncation_and_every_flipped_bit) { assert_ok(pool_run(parse_variants, NULL)); }

TEST(the_limit_evicts_old_entries_and_a_killed_writers_file_but_nothing_else) {
  cache c = new_cache(0);
  cost_of_gradient(c.options);
  const size_t limit = list_files(&c);
  char unfinished[400], bystander[400];
  (void)snprintf(unfinished, sizeof unfinished, "%s.77", c.files.gl_pathv[0]);
  (void)snprintf(bystander, sizeof bystander, "%s/notes", c.folder);
  assert_true(rename(c.files.gl_pathv[0], unfinished) == 0 && truncate(unfinished, 1000) == 0);
  assert_true(unlink(c.files.gl_pathv[1]) == 0 && link(file_holding("notes", "", 0), bystander) == 0);
  assert_ok(adjit_options_set_cache(c.options, c.folder, limit));
  compile_with(program_of_ir("define void @f() { ret void }"), "f", "Primal", c.options);
  assert_int_equal(cost_of_gradient(c.options), 2);
  assert_int_equal(cost_of_gradient(c.options), 0);
  assert_int_equal(list_files(&c), limit);
  assert_true(access(unfinished, F_OK) != 0 && access(bystander, F_OK) == 0);
  remove_cache(&c);
}

TEST(a_disk_without_room_costs_only_compilations) {
  cache c = new_cache(0);
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, before.rlim_max});
  const size_t cost = cost_of_gradient(c.options);
  setrlimit(RLIMIT_FSIZE, &before);
  assert_int_equal(cost, 2);
  assert_int_equal(list_files(&c), 0);
  assert_int_equal(rmdir(c.folder), 0);
  assert_int_equal(cost_of_gradient(c.options), 2);
  assert_int_equal(cost_of_gradient(c.options), 0);
  remove_cache(&c);
}

static _Noreturn void compile_until_killed(adjit_program *program, const adjit_options *options,
                                           int progress) {
  for (;;) {
    adjit_derivative *d = NULL;
    if (adjit_compile(program, "f", gradient, options, &d) != ADJIT_OK || slope_at(d, 5) != 30) _exit(1);
    adjit_derivative_destroy(d);
    if (write(progress, "", 1) != 1) _exit(1);
  }
}

TEST(processes_share_a_cache_while_entries_vanish_and_writers_are_killed) {
  cache c = new_cache(0);
  adjit_program *program = program_of_ir(scaled_square);
  int progress[2];
  assert_int_equal(pipe(progress), 0);
  pid_t children[3];
  for (size_t i = 0; i < COUNT(children); i++)
    if (!(children[i] = fork())) compile_until_killed(program, c.options, progress[1]);
  close(progress[1]);
  for (size_t round = 0; round < 30 && read(progress[0], &(char){0}, 1) == 1; round++) {
    list_files(&c);
    if (c.files.gl_pathc) unlink(c.files.gl_pathv[round % c.files.gl_pathc]);
  }
  int statuses[COUNT(children)] = {0};
  for (size_t i = 0; i < COUNT(children); i++)
    if (children[i] > 0 && kill(children[i], SIGKILL) == 0) waitpid(children[i], &statuses[i], 0);
  close(progress[0]);
  for (size_t i = 0; i < COUNT(children); i++) assert_int_equal(statuses[i], SIGKILL);
  cost_of_gradient(c.options);
  assert_int_equal(cost_of_gradient(c.options), 0);
  remove_cache(&c);
}

TEST(a_folder_that_others_can_write_to_is_not_used) {
  cache c = new_cache(0);
  cost_of_gradient(c.options);
  assert_int_equal(chmod(c.folder, 0777), 0);
  assert_int_equal(cost_of_gradient(c.options), 2);
  assert_fails(adjit_options_set_cache(c.options, c.folder, 0), ADJIT_INVALID_ARGUMENT, "other users");
  assert_fails(adjit_options_set_cache(c.options, file_holding("file", "", 0), 0), ADJIT_INVALID_ARGUMENT,
               "Not a directory");
  assert_fails(adjit_options_set_cache(c.options, "", 0), ADJIT_INVALID_ARGUMENT, "cannot hold");
  remove_cache(&c);
}
