// adjit: exact derivatives of compiled code, made at run time. docs/c-api.md is the guide.
//
// Unless a declaration says otherwise:
// - Any thread may call it at any time, but not with a handle that is being destroyed.
// - Arguments are borrowed for the call only.
// - A handle returned through the last parameter belongs to the caller. It is NULL after a failure.
// - A failure changes nothing, and leaves a message for adjit_last_error.
// - The `destroy` functions take NULL, and may be called in any order.
#ifndef ADJIT_H
#define ADJIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum {
  ADJIT_OK = 0,
  ADJIT_INVALID_ARGUMENT,
  ADJIT_INVALID_IR,
  ADJIT_NOT_FOUND,
  ADJIT_NOT_DIFFERENTIABLE,
  ADJIT_FROZEN,
  ADJIT_OUT_OF_MEMORY,
  ADJIT_LIMIT,
  ADJIT_NO_DEVICE,
  ADJIT_INTERNAL_ERROR, // a fault in adjit or in its installation
  ADJIT_DEVICE_ERROR,   // a failure that a GPU's library reported
  ADJIT_NOT_FINITE,     // see adjit_options_set_check_finite
  ADJIT_EXCEPTION       // a C++ exception or a Rust panic left the function
} adjit_status;

typedef enum { ADJIT_WHOLE = 0, ADJIT_RECORD = 1, ADJIT_REPLAY = 2 } adjit_part;
typedef void (*adjit_fn)(void);

typedef struct adjit_options adjit_options;
typedef struct adjit_engine adjit_engine;
typedef struct adjit_program adjit_program;
typedef struct adjit_signature adjit_signature;
typedef struct adjit_derivative adjit_derivative;
typedef struct adjit_closure adjit_closure;
typedef struct adjit_tape adjit_tape;
typedef struct adjit_shadows adjit_shadows;
typedef struct adjit_array_function adjit_array_function;
typedef struct adjit_sparse adjit_sparse;
typedef struct adjit_device adjit_device;
typedef struct adjit_stream adjit_stream;
typedef struct adjit_map adjit_map;
typedef struct adjit_map_tape adjit_map_tape;

// "MAJOR.MINOR.PATCH", in static storage.
const char *adjit_version(void);
// This thread's latest message, never NULL. The thread's next failure overwrites it.
const char *adjit_last_error(void);
// Reads and clears this thread's failure in an entry that it called directly.
adjit_status adjit_take_status(void);
// Frees text or bytes that a call handed over through its last parameters. Takes NULL.
void adjit_free(void *);

// Options. Whatever takes them copies what it needs. No thread may use options that another is changing.

adjit_status adjit_options_create(adjit_options **);
void adjit_options_destroy(adjit_options *);
// Makes one of the program's variables active. `shadow` is its packed companion, stays the caller's, and must
// be valid during every call of the derivative.
adjit_status adjit_options_add_active_global(adjit_options *, const char *name, void *shadow);
// Promises that the caller's memory stays as the record left it until the replay, which shrinks the tape.
adjit_status adjit_options_set_inputs_unchanged(adjit_options *, bool unchanged);
// Bounds the bytes on the tape; 0, the default, means no bound. In Reverse mode a time-stepping loop then
// replays segments from snapshots. An entry that would pass the bound fails with ADJIT_LIMIT, and says why.
adjit_status adjit_options_set_tape_limit(adjit_options *, size_t bytes);
// Specialise the code for one value of a Const parameter, which counts from 0 among the function's own in a
// derivative of any order. A call must still pass that value, or it fails with ADJIT_INVALID_ARGUMENT. A
// float is rounded to the parameter's type. Binding a parameter again replaces its value.
adjit_status adjit_options_bind_integer(adjit_options *, size_t parameter, int64_t value);
adjit_status adjit_options_bind_float(adjit_options *, size_t parameter, double value);
// Treats every call of exp, log, sin and the like as if it had LLVM's `afn` flag, so that it may go to
// glibc's vector functions, which err by up to 4 ulp.
adjit_status adjit_options_set_vector_maths(adjit_options *, bool allowed);
// For debugging: an entry fails with ADJIT_NOT_FINITE at the first derivative that is infinite or NaN, and
// the message names its source line.
adjit_status adjit_options_set_check_finite(adjit_options *, bool checked);
// For an engine: whether every module that is added to its programs is first read by a helper process, or
// none is. By default those from adjit_program_add_file and adjit_program_add_stored_ir are.
adjit_status adjit_options_set_read_in_helper(adjit_options *, bool in_helper);
// Turns off optimisations of the derivative, named in a list with commas. The results stay the same.
adjit_status adjit_options_disable(adjit_options *, const char *names);
// A compilation returns quick code, and a background thread puts optimised code behind the same entries.
adjit_status adjit_options_set_tiered(adjit_options *, bool tiered);
// Keeps compiled code in files, for any process of this user. Makes the directory if need be, and refuses one
// that others can write to. NULL turns the cache off, and 0 bytes means 256 MiB.
adjit_status adjit_options_set_cache(adjit_options *, const char *directory, size_t max_bytes);

// Engines. An engine's options (NULL: the defaults) serve each compilation that is given none.

adjit_status adjit_engine_create(const adjit_options *, adjit_engine **);
void adjit_engine_destroy(adjit_engine *);

// Programs. The first successful adjit_compile or adjit_program_lookup runs a program's constructors and
// freezes it: from then on the `add` functions give ADJIT_FROZEN. Its variables live, and its destructors
// wait, until the program, its derivatives and the tapes that they recorded are all gone.

adjit_status adjit_program_create(adjit_engine *, adjit_program **);
// An unfrozen program with the same IR, symbols, pointers and rules; nothing is compiled. The variables that
// its IR defines are its own, and start afresh. A rule's finaliser waits for the copy too.
adjit_status adjit_program_copy(adjit_program *, adjit_program **copy);
void adjit_program_destroy(adjit_program *);
// These link in a module of text IR or bitcode. `label` (or NULL) names it in messages. For a file, and for
// bytes that have been stored or sent, a helper process reads the module first, so that damage gives
// ADJIT_INVALID_IR where it could crash LLVM's reader. The last is for IR that the host has just made.
adjit_status adjit_program_add_file(adjit_program *, const char *path);
adjit_status adjit_program_add_stored_ir(adjit_program *, const void *bytes, size_t size, const char *label);
adjit_status adjit_program_add_ir(adjit_program *, const void *bytes, size_t size, const char *label);
// Adds one of the process's own functions, with all that it calls: see docs/function-pointers.md. Its IR
// comes from the bitcode that its file embeds, and its variables stay the host's. A function of libm, an
// entry of adjit's and a function with a custom rule need no bitcode. `name` is for adjit_compile, and
// belongs to the program.
adjit_status adjit_program_add_pointer(adjit_program *, adjit_fn, const char **name);
// Binds a symbol that the IR only declares, ahead of the process's own. What lies at `address` stays the
// caller's, and must be valid whenever the program's code runs.
adjit_status adjit_program_add_symbol(adjit_program *, const char *name, void *address);
// For a host that wasn't linked with them, after the IR has been added: loads LLVM's libomp if the IR calls
// it, and the shared library that `adjit bitcode --runtime` wrote for Fortran, whose `size` may be 0. Each
// stays in the process, and is skipped if the process has it. This is an `add` function too.
adjit_status adjit_program_load_runtimes(adjit_program *, const void *fortran, size_t size);
// The address of a variable that the program defines; for a thread-local one, this thread's.
adjit_status adjit_program_lookup(adjit_program *, const char *name, void **address);

// Custom rules: see docs/custom-rules.md. These are `add` functions too. A name means the function of that
// name, defined or only declared, that was added last, so add a module's rules before the next module. It is
// the symbol, or the source's own name as a refusal spells it.
//
// A rule is written as the entries that adjit_compile would give for `spec`, and runs in the function's
// place. `replay` is NULL unless the mode is split; then the record's last argument is a `void **` in which
// it may leave a tape, and the replay's is that tape. In `spec` a pointer's activity may have an extent, as
// in "Dual(const double[%0])", and a last item "Pure" promises that the rule may run again.

adjit_status adjit_program_add_rule(adjit_program *, const char *function, const char *spec, const char *rule,
                                    const char *replay);
// Both take `context` as a further, last argument, on any thread that calls a derivative. After success,
// `finalise(context)`, unless it is NULL, is called once the program's variables are gone.
adjit_status adjit_program_add_native_rule(adjit_program *, const char *function, const char *spec,
                                           adjit_fn rule, adjit_fn replay, void *context,
                                           void (*finalise)(void *));
// No derivative passes through the function, whatever it is given.
adjit_status adjit_program_add_inactive(adjit_program *, const char *function);
// The function returns a new block, of as many bytes as its parameter number `size_parameter` (from 0) says.
// `deallocator` (or NULL) takes such a block. Both may have further parameters, such as a pool.
adjit_status adjit_program_add_allocator(adjit_program *, const char *function, size_t size_parameter,
                                         const char *deallocator);
// For rules: memory that is aligned to 16 bytes and that adjit frees. A record's lasts for all its replays,
// and any other's until the rule returns. If there is none the entry fails: at once in IR, while a native
// rule gets NULL and should return.
void *adjit_rule_allocate(size_t bytes);

// Signatures: what a binding must check before it calls a function. They never change.

typedef enum {
  ADJIT_KIND_VOID,
  ADJIT_KIND_INTEGER,
  ADJIT_KIND_FLOAT,
  ADJIT_KIND_DOUBLE,
  ADJIT_KIND_LONG_DOUBLE,
  ADJIT_KIND_POINTER,
  ADJIT_KIND_OTHER // a vector, a struct, an array or another floating-point format
} adjit_kind;

// Only adjit makes these, so that later versions can add members at the end.
typedef struct {
  adjit_kind kind;
  const char *text; // as the IR spells it
  size_t size;      // in bytes
  // For a pointer parameter, what the code shows of the memory behind it:
  unsigned holds; // the bit 1 << kind for each kind of scalar
  bool read, written;
  bool written_first;  // the code writes there above any read, as it does an output or scratch memory
  bool compared;       // the code tests whether a pointer into it equals another
  size_t integer_size; // of the integers there; 0 if there are none, or they differ
  const char *name;    // a parameter's in the IR, or ""; clang keeps it with -fno-discard-value-names
} adjit_type;

// Doesn't freeze the program.
adjit_status adjit_program_describe(adjit_program *, const char *function, adjit_signature **);
void adjit_signature_destroy(adjit_signature *);
size_t adjit_signature_count(const adjit_signature *);
// These belong to the signature. NULL if there is no such parameter.
const adjit_type *adjit_signature_parameter(const adjit_signature *, size_t index);
const adjit_type *adjit_signature_result(const adjit_signature *);
// False if a call surely does nothing but give its result and write where its pointer parameters point: it
// changes no variable, prints nothing and draws no random number, so it may be run again.
bool adjit_signature_has_effects(const adjit_signature *);

// A parameter or the result in one call: what its adjit_type says, and what a binding knows of its value.
typedef struct {
  bool floating; // it holds floating-point numbers, and may have a derivative
  bool is_array;
  bool read, written, written_first;
} adjit_operand;

typedef enum {
  ADJIT_ROLE_OUTPUT = 1,
  ADJIT_ROLE_INPUT = 2,
  ADJIT_ROLE_FIRST_INPUT = 4 // where one input is wanted; two have it if the choice is in doubt
} adjit_role;

// What to differentiate, and with respect to what, if the user doesn't say. Both arrays have an item for each
// of `count` parameters and then one for the result. Each of `roles` gets the bits of its adjit_roles.
adjit_status adjit_default_roles(const adjit_operand *operands, size_t count, unsigned *roles);

// Derivatives. `spec` is "MODE, [WIDTH,] an activity for each parameter, the result's activity", such as
// "Reverse, 4, Const, Duplicated, Active".

adjit_status adjit_compile(adjit_program *, const char *function, const char *spec, const adjit_options *,
                           adjit_derivative **);
// Differentiates the entry of a derivative that isn't split: `spec` has an activity for each of that entry's
// parameters, companions included. The new handle doesn't depend on `of`.
adjit_status adjit_differentiate(const adjit_derivative *of, const char *spec, const adjit_options *,
                                 adjit_derivative **);
// Not during a call through this handle.
void adjit_derivative_destroy(adjit_derivative *);
// Cast it and call it, from any number of threads. It stays the same until the handle is destroyed. NULL if
// the derivative has no such part.
adjit_fn adjit_entry(const adjit_derivative *, adjit_part);
// Calls an entry, and returns its failure. `arguments[i]` points to the value of the entry's parameter i,
// also where that is itself a pointer. Exactly the result's size is written to `result`, unless that is NULL.
// An exception, which would reach the caller of the entry itself, is caught here and gives ADJIT_EXCEPTION.
adjit_status adjit_call(const adjit_derivative *, adjit_part, void *result, void **arguments);
// Makes the entries of `from` lead to the code that those of `to` lead to now, atomically. Both must have the
// same mode, width and signature. Calls in flight finish on the old code, and a tape is replayed by the code
// that recorded it. Afterwards `from` doesn't depend on `to`.
adjit_status adjit_redirect(adjit_derivative *from, adjit_derivative *to);
// Waits until the code that the entries lead to is optimised. After a failure the quick code stays in use.
adjit_status adjit_derivative_wait(const adjit_derivative *);

// A closure is a callback with the C `signature` that a library wants, which calls a derivative that isn't
// split, and follows its redirections. `arguments` says where each of the entry's arguments comes from, as in
//   "double (unsigned n, const double *x, double *grad, void *data)", "n, x, double[n] grad, _"
// `constants` has the address of a value for each `_`, which is copied. See docs/embedding.md.
adjit_status adjit_closure_create(adjit_derivative *, const char *signature, const char *arguments,
                                  void **constants, adjit_closure **);
// Not during a call through it.
void adjit_closure_destroy(adjit_closure *);
// Cast it and call it, from any number of threads. It fails as an entry does.
adjit_fn adjit_closure_entry(const adjit_closure *);

// A derivative for use without adjit, on this machine's CPU: see docs/embedding.md. `name` is a C identifier.
// The caller frees `bytes`, after which comes a zero that `size` doesn't count. Doesn't freeze the program.
typedef enum { ADJIT_FORMAT_IR, ADJIT_FORMAT_OBJECT, ADJIT_FORMAT_HEADER } adjit_format;
adjit_status adjit_export(adjit_program *, const char *function, const char *spec, const adjit_options *,
                          const char *name, adjit_format, void **bytes, size_t *size);

// The whole program with Enzyme's markers resolved, as IR or an object for an ordinary link: see
// docs/enzyme.md. `bytes` is as for adjit_export. Doesn't freeze the program.
adjit_status adjit_program_lower(adjit_program *, adjit_format, void **bytes, size_t *size);

typedef enum {
  ADJIT_TOPIC_ACTIVE,     // operations that have a derivative
  ADJIT_TOPIC_CONSTANT,   // operations on floats that have none, and why
  ADJIT_TOPIC_LOOP,       // how a loop is replayed
  ADJIT_TOPIC_TAPE,       // what is stored, how often and why
  ADJIT_TOPIC_RECOMPUTED, // what the replay computes or loads again instead
  ADJIT_TOPIC_TIE,        // a kink, and the side that the derivative takes there
  ADJIT_TOPIC_SHORTCUT    // a test for equality, and the arm that the derivative follows there
} adjit_topic;

typedef struct {
  const char *file; // "" and 0 where the IR has no source line
  unsigned line;
  adjit_topic topic;
  size_t bytes;     // that go on the tape each time; 0 if none do, or if only the run can tell
  const char *text; // for people: its wording may change
  size_t count;     // of the operations or loops that it covers
} adjit_remark;

// What adjit_compile would decide, in the order of the source. The caller frees `remarks`, and their strings
// go with them. Doesn't freeze the program.
adjit_status adjit_explain(adjit_program *, const char *function, const char *spec, const adjit_options *,
                           adjit_remark **remarks, size_t *count);

// Tapes. A tape serves one call at a time, on any thread, and keeps its memory when it is recorded again.

adjit_status adjit_tape_create(adjit_tape **);
void adjit_tape_destroy(adjit_tape *);
// The bytes that its recording occupies.
size_t adjit_tape_size(const adjit_tape *);

// Shadows for arguments that are structures of pointers: see docs/shadows.md.

typedef struct {
  const void *start;
  size_t bytes;
  bool is_constant; // it needs no shadow
} adjit_extent;

// Makes zeroed, linked shadows for all that the function reaches through the pointers that `spec` makes
// active. `arguments` are the function's own, as for adjit_call, and only those pointers are read. `extents`
// must cover each array that leads to numbers. The memory stays the caller's, and the function mustn't free
// or resize any of it. The handle doesn't depend on the program, which isn't frozen.
adjit_status adjit_shadows_create(adjit_program *, const char *function, const char *spec, void **arguments,
                                  const adjit_extent *extents, size_t count, adjit_shadows **);
void adjit_shadows_destroy(adjit_shadows *);
// The packed shadow of an argument, or of any address that it leads to. It belongs to the handle. NULL if
// there is none.
void *adjit_shadow_of(const adjit_shadows *, const void *address);
// Zeroes the numbers, and links the shadows as the caller's memory is linked now, which must still be there.
// Not while another thread uses them.
void adjit_shadows_clear(adjit_shadows *);

// Ready calls, for a function that maps n doubles behind its parameter number `input` (from 0) to m doubles
// behind parameter `output`, or to its `double` result. Its other parameters are constants. Each derivative
// is compiled when it is first needed.
//
// `arguments` are the function's own, as for adjit_call. Its effects happen once in each call, however many
// passes that takes. It works on a copy of the input, and the output array is left holding its values.
// Matrices are row-major. After a failure the answers are unspecified.

#define ADJIT_RESULT ((size_t)-1)

adjit_status adjit_array_function_create(adjit_program *, const char *function, size_t input, size_t output,
                                         const adjit_options *, adjit_array_function **);
void adjit_array_function_destroy(adjit_array_function *);
// m rows of n. Chooses the mode and the width.
adjit_status adjit_jacobian(adjit_array_function *, void **arguments, size_t n, size_t m, double *jacobian);
// These three need m = 1. `value` may be NULL.
adjit_status adjit_gradient(adjit_array_function *, void **arguments, size_t n, double *value,
                            double *gradient);
adjit_status adjit_hessian_vector(adjit_array_function *, void **arguments, size_t n, const double *vector,
                                  double *product);
adjit_status adjit_hessian(adjit_array_function *, void **arguments, size_t n, double *hessian);

// The Jacobian of any entry or map, with any number of inputs and outputs, for a binding. The caller compiles
// the derivative that the plan names and makes each pass. The library seeds the companions and gathers them.

typedef enum { ADJIT_ANY_DIRECTION, ADJIT_FORWARD, ADJIT_REVERSE } adjit_direction;

typedef struct {
  adjit_direction direction;
  size_t width;
  bool split; // the function is recorded once, and each pass is a replay
} adjit_plan;

// Chooses the members that are zero, for m rows of n. `may_rerun` says that no one can tell how often the
// function runs.
adjit_status adjit_plan_jacobian(size_t n, size_t m, bool may_rerun, adjit_plan *);

// An argument or the result, as `count` elements. An input's or an output's are float, double or long double.
typedef struct {
  size_t count, element_size;
  void *companion; // packed, or NULL
  void *values;    // these two, or NULL: unless the plan is split, each pass after the first has `initial`
  const void *initial; // copied to `values`
  bool is_input, is_output;
} adjit_block;

// The matrix has a column for each element of the inputs and a row for each of the outputs', in their order.
typedef struct {
  adjit_plan plan;
  const adjit_block *blocks;
  size_t block_count;
  void *matrix;        // or NULL, if the caller reads the companions after each pass
  size_t element_size; // of the matrix
  bool by_columns;
  size_t begun;  // how many passes; it starts as 0
  bool finished; // it starts as false
} adjit_passes;

// Gathers the last pass, if there was one, and prepares the next or sets `finished`. There is at least one.
adjit_status adjit_passes_advance(adjit_passes *);

// Sparse Jacobians and Hessians: see docs/sparse.md. A pattern is in compressed sparse rows: row i has the
// entries from `starts[i]` up to `starts[i + 1]`, `starts[0]` is 0, and each row's `columns` rise strictly.

// These two find which elements each output, or each element of the gradient, depends on, whatever the
// partial derivatives are at this point. The pattern holds only for the branches taken and the indices used
// here. The output array is left as it was. The caller frees both `starts` and `columns`, which are NULL
// after a failure.
adjit_status adjit_jacobian_pattern(adjit_array_function *, void **arguments, size_t n, size_t m,
                                    size_t **starts, size_t **columns);
adjit_status adjit_hessian_pattern(adjit_array_function *, void **arguments, size_t n, size_t **starts,
                                   size_t **columns);

// These two ready calls need no pattern. They give the entries that aren't zero at this point, with their
// pattern. The caller frees all three arrays, which are NULL after a failure.
adjit_status adjit_jacobian_entries(adjit_array_function *, void **arguments, size_t n, size_t m,
                                    size_t **starts, size_t **columns, double **values);
adjit_status adjit_hessian_entries(adjit_array_function *, void **arguments, size_t n, size_t **starts,
                                   size_t **columns, double **values);

// These two colour a pattern and compile its derivative. The pattern must have every entry that can be other
// than zero; a Hessian's may leave out the mirror images of any, and so be a triangle. The new handle doesn't
// depend on the array function, and serves one call at a time, on any thread.
adjit_status adjit_sparse_jacobian_create(adjit_array_function *, size_t n, size_t m, const size_t *starts,
                                          const size_t *columns, adjit_sparse **);
adjit_status adjit_sparse_hessian_create(adjit_array_function *, size_t n, const size_t *starts,
                                         const size_t *columns, adjit_sparse **);
void adjit_sparse_destroy(adjit_sparse *);
// How many products with a vector make up the matrix.
size_t adjit_sparse_colours(const adjit_sparse *);
// A ready call, which gives one value for each of the pattern's entries, in their order. It fails with
// ADJIT_INVALID_ARGUMENT if the function has a derivative at this point that the pattern lacks.
adjit_status adjit_sparse_evaluate(adjit_sparse *, void **arguments, double *values);

// One entry of a Jacobian: of element `output_index` of parameter `output` (or ADJIT_RESULT), with respect to
// element `input_index` of parameter `input`.
typedef struct {
  size_t output, output_index, input, input_index;
  double derivative, difference;
  // By how much |derivative - difference| exceeds the difference's own uncertainty, relative to
  // |difference| + min(1, max(|derivative|, |difference|)); or infinity if either isn't finite.
  double error;
} adjit_discrepancy;

// Compares the whole Jacobian that a derivative gives, in any mode, width and order, with finite differences,
// and reports the worst entry. `arguments` are those of the function that was differentiated, without
// companions. What is active must be a double, or point to `counts[i]` doubles, which are left unchanged. The
// function runs many times, and must give the same answer each time.
adjit_status adjit_check(const adjit_derivative *, void **arguments, const size_t *counts,
                         adjit_discrepancy *worst);

// Devices: see docs/gpu.md. Their names are "cpu", "cuda:0", "hip:0" and so on.

size_t adjit_device_count(void);
// In static storage; NULL past the last. Number 0 is "cpu".
const char *adjit_device_name(size_t index);
// NULL means "cpu", which uses every core; "cpu:N" uses N threads. "cuda" and "hip" mean the first of each.
adjit_status adjit_device_open(const char *name, adjit_device **);
void adjit_device_destroy(adjit_device *);
// What to compile for: "cpu", or a chip such as "sm_90". This and the model's name belong to the device.
const char *adjit_device_target(const adjit_device *);
const char *adjit_device_model(const adjit_device *);
// Memory that must be freed before the device is destroyed.
adjit_status adjit_device_allocate(adjit_device *, size_t bytes, void **memory);
adjit_status adjit_device_free(adjit_device *, void *memory);
// For arrays that another library fills. The first waits for all of the process's work on the device. The
// second waits for a CUstream or a hipStream_t, where NULL and 1 mean the legacy default stream, and 2 this
// thread's default stream. On "cpu" they do nothing.
adjit_status adjit_device_wait(adjit_device *);
adjit_status adjit_device_wait_for_stream(adjit_device *, void *native_stream);

// A stream does its work in order, and serves one thread at a time. Destroying it waits for that work.
adjit_status adjit_stream_create(adjit_device *, adjit_stream **);
void adjit_stream_destroy(adjit_stream *);
// Either side may be the host's or the device's. Both must stay valid until the next wait.
adjit_status adjit_stream_copy(adjit_stream *, void *to, const void *from, size_t bytes);
// Returns the first failure of the work since the last wait.
adjit_status adjit_stream_wait(adjit_stream *);

// Maps apply a derivative to many independent items. The function's parameters whose numbers (from 0) are in
// `shared` are the same for all items, and their adjoints are summed. `target` is NULL or "cpu", or a chip,
// whose GPU needn't be present. Success freezes the program.

adjit_status adjit_map_compile(adjit_program *, const char *function, const char *spec, const char *target,
                               const size_t *shared, size_t shared_count, const adjit_options *,
                               adjit_map **);
void adjit_map_destroy(adjit_map *);

// Item i has `data + i * stride`: as its argument if the parameter is a pointer, and otherwise as the place
// of its value. A shared value is always read from the host.
typedef struct {
  void *data;
  size_t stride;  // ignored if shared; 0 gives every item the same data, which mustn't be written
  size_t bytes;   // of the whole array
  bool on_device; // or else it is the host's, and the launch copies it there and back
} adjit_array;

// `arguments` has an array for each of the entry's parameters but the tape, companions included. `result` may
// be NULL, and `tape` is unless the mode is split. With any array on the host, the work is done on return. An
// array that is `on_device` must be one that this GPU can reach, and not another GPU's.
adjit_status adjit_map_launch(adjit_map *, adjit_stream *, adjit_part, size_t items,
                              const adjit_array *result, const adjit_array *arguments, adjit_map_tape *tape);
// Later launches of `from` run the code of `to`, which must have the same target, spec, signature and shared
// parameters. Afterwards `from` doesn't depend on `to`.
adjit_status adjit_map_redirect(adjit_map *from, adjit_map *to);

typedef enum {
  ADJIT_MAP_CODE,   // an AMD code object, or PTX
  ADJIT_MAP_REPORT, // lines of "name: value", with registers and scratch
  ADJIT_MAP_DISASSEMBLY
} adjit_map_view;
// For a GPU's map. The caller frees `bytes`, after which comes a zero that `size` doesn't count.
adjit_status adjit_map_show(adjit_map *, adjit_map_view, void **bytes, size_t *size);

// The recordings of all of a launch's items, kept on its device. It serves one launch at a time.
adjit_status adjit_map_tape_create(adjit_map_tape **);
void adjit_map_tape_destroy(adjit_map_tape *);

// For the code that is differentiated: `x`, with no derivative.
double adjit_stop_gradient(double x);
float adjit_stop_gradientf(float x);
long double adjit_stop_gradientl(long double x);

// For the code that is differentiated: solutions that get their derivatives from their equations, and not
// from the solver's steps. See docs/solvers.md. `tolerance` is how far `x` may be from the solution; 0 for a
// default.
typedef double adjit_scalar_function(double x, void *data);
typedef void adjit_vector_function(size_t n, const double *x, double *y, void *data);
typedef void adjit_solver(size_t n, double *x, void *data);
typedef void adjit_substitution(size_t n, const double *factors, double *b, int transposed);
// These return `x`, at which the residual is zero, or the objective's slope is.
double adjit_root(double x, adjit_scalar_function *residual, void *data, double tolerance);
double adjit_extremum(double x, adjit_scalar_function *objective, void *data, double tolerance);
// These call `solver`, unless it is null. Then the residual must be zero at `x`, or the step must give `x`
// again.
void adjit_solve(size_t n, double *x, adjit_solver *solver, adjit_vector_function *residual, void *data,
                 double tolerance);
void adjit_fixed_point(size_t n, double *x, adjit_solver *solver, adjit_vector_function *step, void *data,
                       double tolerance);
// With your own linear solver. `factor` fills `size` doubles, from which `substitute` solves in place.
void adjit_solve_with(size_t n, double *x, adjit_solver *solver, adjit_vector_function *residual, void *data,
                      double tolerance, size_t size, adjit_vector_function *factor,
                      adjit_substitution *substitute);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
