// Brings files into a program, through their compilers if they aren't IR. No shell is involved.
#include "api/cli/common/cli.h"

#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const option source_options[] = {{"--with", "FILE", "a further source or IR file, linked in"},
                                 {"-I", "FOLDER", "where to look for headers and Fortran's modules"},
                                 {"-D", "NAME[=VALUE]", "a macro"},
                                 {"-X", "FLAG", "any other flag for the compiler, as in -X-ffast-math"},
                                 {"-l", "LIBRARY", "a shared library that the code calls: a name or a path"},
                                 {"--inactive", "FUNCTION", "a function through which no derivative passes"},
                                 {0}};

typedef struct {
  const char *variable; // of the environment, which may name it
  const char *names[4]; // or else the first of these that exists
  // Adds the flags that leave bitcode in `output`, and any other file in the scratch folder.
  void (*ask_for_bitcode)(word_list *command, const char *output);
  bool has_preprocessor;
} compiler;

static void append_all(word_list *command, const char *words) {
  char *rest = NULL;
  for (char *word = strtok_r(text_of("%s", words), " ", &rest); word; word = strtok_r(NULL, " ", &rest))
    append(command, word);
}

// LLVM's passes are left to adjit, so that a `static` function isn't inlined away before it is asked for.
static void ask_clang(word_list *command, const char *output) {
  // clang would drop these attributes, which Enzyme's plugin adds.
  append(command, "-Denzyme_inactive=annotate(\"enzyme_inactive\")");
  append(command, "-Denzyme_inactive_noblock=annotate(\"enzyme_inactive\")");
  append(command, "-Denzyme_function_like(name)=annotate(\"enzyme_function_like=\" name)");
  append_all(
      command,
      "-c -emit-llvm -O2 -Xclang -disable-llvm-passes -gline-tables-only -fno-discard-value-names -fPIC -o");
  append(command, output);
}

static void ask_flang(word_list *command, const char *output) {
  append_all(command, "-c -emit-llvm -O2 -gline-tables-only -fPIC -o");
  append(command, output);
  append(command, "-module-dir");
  append(command, scratch_folder());
}

// Only a link step brings the IR of Rust's own library along.
static void ask_rustc(word_list *command, const char *output) {
  append_all(command, "--crate-type=cdylib --crate-name=source -Clto=fat -Cpanic=abort -Ccodegen-units=1 "
                      "-Copt-level=2 -Cdebuginfo=1 --out-dir");
  append(command, scratch_folder());
  append(command, text_of("--emit=llvm-bc=%s,link", output));
}

static const compiler clang = {
    "ADJIT_CLANG", {ADJIT_CLANG, "clang-" ADJIT_LLVM_MAJOR, "clang"}, ask_clang, true};
static const compiler flang = {
    "ADJIT_FLANG", {"flang-" ADJIT_LLVM_MAJOR, "flang-new-" ADJIT_LLVM_MAJOR, "flang"}, ask_flang, true};
static const compiler rustc = {"ADJIT_RUSTC", {"rustc"}, ask_rustc, false};

typedef struct {
  const char *suffixes; // each is followed by a space
  const compiler *compiler;
  const char *dialect; // a flag that ends with '=' and a default, which the user's own replaces
} language;

static const language languages[] = {{".c .i ", &clang, NULL},
                                     {".cpp .cc .cxx .c++ .C .ii ", &clang, "-std=gnu++20"},
                                     {".f90 .f95 .f03 .f08 .f .for .F90 .F95 .F03 .F08 .F ", &flang, NULL},
                                     {".rs ", &rustc, "--edition=2021"}};

static const language *language_of(const char *path) {
  const char *suffix = suffix_of(path);
  for (size_t i = 0; *suffix && i < COUNT_OF(languages); i++)
    if (strstr(languages[i].suffixes, text_of("%s ", suffix))) return &languages[i];
  return NULL;
}

// Completes the command with the compiler's name. Returns whether it succeeded.
static bool run_compiler(const compiler *c, word_list command) {
  const char *chosen[] = {getenv(c->variable), NULL};
  const char *const *name = *chosen && **chosen ? chosen : c->names;
  pid_t child = 0;
  int error = ENOENT;
  for (; *name && error == ENOENT; name++) {
    command.at[0] = *name;
    error = posix_spawnp(&child, *name, NULL, NULL, (char *const *)command.at, environ);
  }
  if (error)
    quit(EXIT_FAILURE, "cannot run %s: %s; install it, or name it in $%s", command.at[0], strerror(error),
         c->variable);
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

static void add_users_flags(word_list *command, const command_line *line, const language *l) {
  const char *dialect = l->dialect;
  for (size_t i = 0; i < line->names.count; i++) {
    const char *name = line->names.at[i];
    const char *value = line->values.at[i];
    if (strcmp(name, "-X") == 0) {
      if (dialect && strncmp(value, dialect, strcspn(dialect, "=")) == 0) dialect = NULL;
      append(command, value);
    }
    if (l->compiler->has_preprocessor && (strcmp(name, "-I") == 0 || strcmp(name, "-D") == 0))
      append(command, text_of("%s%s", name, value));
  }
  if (dialect) append(command, dialect);
}

static bool contains(const char *bytes, size_t size, const char *text) {
  return memmem(bytes, size, text, strlen(text)) != NULL;
}

static bool file_contains(const char *path, const char *text) {
  size_t size = 0;
  const char *bytes = read_file(path, &size);
  return contains(bytes, size, text);
}

// Only the GNU spelling of Enzyme's attributes can be a macro. Of the other, clang just warns.
static void refuse_dropped_attributes(const char *path, const char *diagnostics) {
  static const char *const names[] = {"enzyme::inactive", "enzyme::function_like", "inactive",
                                      "function_like", "annotate'"};
  for (size_t i = 0; i < COUNT_OF(names) && access(diagnostics, R_OK) == 0; i++)
    if (file_contains(diagnostics, text_of("unknown attribute '%s", names[i])))
      quit(EXIT_FAILURE,
           "%s: clang has dropped an attribute that changes a derivative; write it as "
           "__attribute__((enzyme_inactive)) or __attribute__((enzyme_function_like(\"name\")))",
           path);
}

// With `registers`, unused variables are kept, as a `static` or `inline` registration of Enzyme's is one.
static void compile_source(const command_line *line, const language *l, const char *path, const char *ir,
                           bool registers) {
  const char *diagnostics = text_of("%s/diagnostics", scratch_folder());
  unlink(ir);
  unlink(diagnostics);
  word_list command = {0};
  append(&command, "");
  l->compiler->ask_for_bitcode(&command, ir);
  if (registers) {
    append_all(&command, "-fkeep-persistent-storage-variables --serialize-diagnostics");
    append(&command, diagnostics);
  }
  add_users_flags(&command, line, l);
  // A name that starts with '-' or '@' would be taken for options.
  append(&command, *path == '-' || *path == '@' ? text_of("./%s", path) : path);
  if (!run_compiler(l->compiler, command)) quit(EXIT_FAILURE, "%s does not compile", path);
  if (access(ir, R_OK) != 0) quit(EXIT_FAILURE, "%s gave no IR for %s", command.at[0], path);
  refuse_dropped_attributes(path, diagnostics);
}

char *read_ir(const command_line *line, const char *path, size_t *size) {
  const language *l = language_of(path);
  if (!l) return read_file(path, size);
  if (access(path, R_OK) != 0) quit(EXIT_FAILURE, "cannot read %s: %s", path, strerror(errno));
  const char *ir = text_of("%s/source.bc", scratch_folder());
  const bool for_enzyme =
      l->compiler == &clang && (file_contains(path, "enzyme_") || file_contains(path, "enzyme::"));
  compile_source(line, l, path, ir, for_enzyme);
  if (l->compiler == &clang && !for_enzyme && file_contains(ir, "__enzyme_")) // only its headers say so
    compile_source(line, l, path, ir, true);
  return read_file(ir, size);
}

static void open_library(const char *name) {
  const char *file = strchr(name, '/') || strstr(name, ".so") ? name : text_of("lib%s.so", name);
  // libm.so is a linker's script, and adjit looks in libm anyway.
  if (strcmp(name, "m") != 0 && !dlopen(file, RTLD_LAZY | RTLD_GLOBAL))
    quit(EXIT_FAILURE, "cannot load the library %s", dlerror());
}

// flang's runtime, which does its input and output, comes only as an archive.
const char *link_runtime(const char *path, const char *ir, size_t size) {
  const language *l = language_of(path);
  if (!l || l->compiler != &flang || !contains(ir, size, "_FortranA")) return NULL;
  if (dlsym(RTLD_DEFAULT, "_FortranAioEndIoStatement")) return NULL;
  const char *library = text_of("%s/runtime.so", scratch_folder());
  word_list command = {0};
  const bool is_old = contains(ir, size, " version 19."); // as its debug information says
  append_all(&command, text_of("flang -shared -Wl,-s,--whole-archive %s -Wl,--no-whole-archive -o",
                               is_old ? "-lFortranRuntime" : "-lflang_rt.runtime"));
  append(&command, library);
  return run_compiler(&flang, command) ? library : NULL; // or else a missing symbol will be named
}

static bool is_fortran; // the file that was added last

bool loaded_fortran(void) { return is_fortran; }

static void add_source(adjit_program *program, const command_line *line, const char *path) {
  size_t size = 0;
  const char *bytes = read_ir(line, path, &size);
  check(adjit_program_add_stored_ir(program, bytes, size, path));
  is_fortran =
      contains(bytes, size, "flang version ") || contains(bytes, size, "FIRModule"); // as flang 19 names each
  const char *runtime = link_runtime(path, bytes, size);
  size_t runtime_size = 0;
  const char *library = runtime ? read_file(runtime, &runtime_size) : NULL;
  check(adjit_program_load_runtimes(program, library, runtime_size));
}

adjit_program *load_program(const command_line *line, const char *const *paths, size_t count) {
  static adjit_program *program; // its destructors run at exit
  adjit_engine *engine = NULL;
  check(adjit_engine_create(NULL, &engine));
  check(adjit_program_create(engine, &program));
  adjit_engine_destroy(engine);
  word_list libraries = option_values(line, "-l");
  for (size_t i = 0; i < libraries.count; i++) open_library(libraries.at[i]);
  word_list more = option_values(line, "--with"); // first, as the others may use their Fortran modules
  for (size_t i = 0; i < more.count; i++) add_source(program, line, more.at[i]);
  for (size_t i = 0; i < count; i++) add_source(program, line, paths[i]);
  word_list inactive = option_values(line, "--inactive");
  for (size_t i = 0; i < inactive.count; i++) check(adjit_program_add_inactive(program, inactive.at[i]));
  remove_scratch_folder();
  return program;
}
