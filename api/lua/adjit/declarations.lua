-- What the module uses of adjit.h, word for word, as a test checks.
return [[
typedef enum {
  ADJIT_OK = 0, ADJIT_INVALID_ARGUMENT, ADJIT_INVALID_IR, ADJIT_NOT_FOUND, ADJIT_NOT_DIFFERENTIABLE, ADJIT_FROZEN,
  ADJIT_OUT_OF_MEMORY, ADJIT_LIMIT, ADJIT_NO_DEVICE, ADJIT_INTERNAL_ERROR, ADJIT_DEVICE_ERROR, ADJIT_NOT_FINITE,
  ADJIT_EXCEPTION
} adjit_status;
typedef enum { ADJIT_WHOLE = 0, ADJIT_RECORD = 1, ADJIT_REPLAY = 2 } adjit_part;
typedef enum {
  ADJIT_KIND_VOID, ADJIT_KIND_INTEGER, ADJIT_KIND_FLOAT, ADJIT_KIND_DOUBLE, ADJIT_KIND_LONG_DOUBLE, ADJIT_KIND_POINTER,
  ADJIT_KIND_OTHER
} adjit_kind;
typedef enum { ADJIT_ROLE_OUTPUT = 1, ADJIT_ROLE_INPUT = 2, ADJIT_ROLE_FIRST_INPUT = 4 } adjit_role;
typedef enum { ADJIT_ANY_DIRECTION, ADJIT_FORWARD, ADJIT_REVERSE } adjit_direction;

typedef struct adjit_options adjit_options;
typedef struct adjit_engine adjit_engine;
typedef struct adjit_program adjit_program;
typedef struct adjit_signature adjit_signature;
typedef struct adjit_derivative adjit_derivative;
typedef struct adjit_tape adjit_tape;
typedef struct {
  adjit_kind kind; const char *text; size_t size; unsigned holds; bool read, written; bool written_first;
  bool compared; size_t integer_size; const char *name;
} adjit_type;
typedef struct { bool floating; bool is_array; bool read, written, written_first; } adjit_operand;
typedef struct { adjit_direction direction; size_t width; bool split; } adjit_plan;
typedef struct {
  size_t count, element_size; void *companion; void *values; const void *initial; bool is_input, is_output;
} adjit_block;
typedef struct {
  adjit_plan plan; const adjit_block *blocks; size_t block_count; void *matrix; size_t element_size; bool by_columns;
  size_t begun; bool finished;
} adjit_passes;

const char *adjit_version(void);
const char *adjit_last_error(void);
adjit_status adjit_engine_create(const adjit_options *, adjit_engine **);
void adjit_engine_destroy(adjit_engine *);
adjit_status adjit_program_create(adjit_engine *, adjit_program **);
void adjit_program_destroy(adjit_program *);
adjit_status adjit_program_add_stored_ir(adjit_program *, const void *bytes, size_t size, const char *label);
adjit_status adjit_program_load_runtimes(adjit_program *, const void *fortran, size_t size);
adjit_status adjit_program_describe(adjit_program *, const char *function, adjit_signature **);
void adjit_signature_destroy(adjit_signature *);
size_t adjit_signature_count(const adjit_signature *);
const adjit_type *adjit_signature_parameter(const adjit_signature *, size_t index);
const adjit_type *adjit_signature_result(const adjit_signature *);
bool adjit_signature_has_effects(const adjit_signature *);
adjit_status adjit_default_roles(const adjit_operand *operands, size_t count, unsigned *roles);
adjit_status adjit_compile(adjit_program *, const char *function, const char *spec, const adjit_options *,
                           adjit_derivative **);
void adjit_derivative_destroy(adjit_derivative *);
adjit_status adjit_call(const adjit_derivative *, adjit_part, void *result, void **arguments);
adjit_status adjit_tape_create(adjit_tape **);
void adjit_tape_destroy(adjit_tape *);
size_t adjit_tape_size(const adjit_tape *);
adjit_status adjit_plan_jacobian(size_t n, size_t m, bool may_rerun, adjit_plan *);
adjit_status adjit_passes_advance(adjit_passes *);
]]
