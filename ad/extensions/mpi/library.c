// The two binary interfaces. MPICH's handles are integers, and Open MPI's are the addresses of its variables.
#include "ad/extensions/mpi/mpi.h"
#include "base/text.h"

#include <string.h>

typedef struct {
  int64_t mpich;
  const char *symbol;
  int64_t value;
} constant;

#define X(name, mpich, symbol, value) {mpich, symbol, value},
#define NUMBER(mpich, symbol, scalar, element) {mpich, symbol, 0},
static const constant constants[] = {RT_MPI_CONSTANTS(X) RT_MPI_NUMBERS(NUMBER)};
#undef NUMBER
#undef X
#define X(name, ...) "MPI_" #name,
static const char *const functions[] = {RT_MPI_FUNCTIONS(X)};
#undef X
_Static_assert((COUNT_OF(functions) + COUNT_OF(constants)) * sizeof(rt_handle) == sizeof(rt_mpi),
               "rt_mpi is these words");

// The second byte of such a handle of MPICH's is the size.
#define X(mpich, symbol, scalar, element) {{mpich, symbol, 0}, {MPI_OF_NUMBERS, scalar, element}},
#define INTEGER(mpich, name) {{mpich, "ompi_mpi_" name, 0}, {MPI_OF_INTEGERS, 0, ((mpich) >> 8) & 0xff}},
#define BYTE(mpich, name) {{mpich, "ompi_mpi_" name, 0}, {MPI_OF_OTHER, 0, 1}},
// clang-format off
static const struct {
  constant handle;
  mpi_type type;
} datatypes[] = {
    RT_MPI_NUMBERS(X)
    INTEGER(0x4c000203, "short")         INTEGER(0x4c000204, "unsigned_short")
    INTEGER(0x4c000405, "int")           INTEGER(0x4c000406, "unsigned")
    INTEGER(0x4c000807, "long")          INTEGER(0x4c000808, "unsigned_long")
    INTEGER(0x4c000809, "long_long_int") INTEGER(0x4c000819, "unsigned_long_long")
    INTEGER(0x4c000238, "int16_t")       INTEGER(0x4c00023c, "uint16_t")
    INTEGER(0x4c000439, "int32_t")       INTEGER(0x4c00043d, "uint32_t")
    INTEGER(0x4c00083a, "int64_t")       INTEGER(0x4c00083e, "uint64_t")
    INTEGER(0x4c00013f, "c_bool")        INTEGER(0x4c000816, "2int")
    BYTE(0x4c00010d, "byte")             BYTE(0x4c000101, "char")
};
// clang-format on

static const char *symbol_of(const ir_inst *handle) {
  return handle->op == IR_CONSTANT && LLVMIsAGlobalVariable(handle->origin) ? value_name(handle->origin) : "";
}

static bool is_constant(const ir_inst *handle, constant c) {
  return ir_is_integer(handle->type) ? ir_is(handle, c.mpich) : strcmp(symbol_of(handle), c.symbol) == 0;
}

// MPICH's predefined handles have 1 in their top two bits.
static bool is_predefined(const ir_inst *handle) {
  int64_t number = 0;
  if (ir_is_number(handle, &number)) return number >> 30 == 1;
  return text_starts_with(symbol_of(handle), "ompi_mpi_");
}

mpi_type mpi_type_of(const ir_inst *handle) {
  for (size_t i = 0; i < COUNT_OF(datatypes); i++)
    if (is_constant(handle, datatypes[i].handle)) return datatypes[i].type;
  return (mpi_type){is_predefined(handle) ? MPI_OF_OTHER : MPI_OF_UNKNOWN, 0, 0};
}

bool mpi_may_be_sum(const ir_inst *operation) {
  const constant sum = constants[(offsetof(rt_mpi, sum) / sizeof(rt_handle)) - COUNT_OF(functions)];
  return !operation || !is_predefined(operation) || is_constant(operation, sum);
}

static LLVMValueRef word_of(ad_context *ad, constant c, bool mpich) {
  if (mpich || !c.symbol)
    return LLVMConstIntToPtr(LLVMConstInt(ad->i64, (uint64_t)(mpich ? c.mpich : c.value), true), ad->pointer);
  return ad_declare_variable(ad, c.symbol);
}

ir_inst *mpi_library_table(ad_context *ad, LLVMTypeRef handle) {
  LLVMValueRef words[COUNT_OF(functions) + COUNT_OF(constants)], *next = words;
  for (size_t i = 0; i < COUNT_OF(functions); i++) *next++ = ad_declare(ad, functions[i], ad->i32, 0, NULL);
  for (size_t i = 0; i < COUNT_OF(constants); i++) *next++ = word_of(ad, constants[i], handle == ad->i32);
  LLVMValueRef table = LLVMConstArray2(ad->pointer, words, COUNT_OF(words));
  return ir_constant(ad, value_add_constant(ad->module, table, ""));
}
