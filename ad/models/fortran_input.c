// READ and RANDOM_NUMBER. The runtime fills a buffer, and the model stores that in the variable, which so
// loses its derivative.
#include "ad/models/fortran.h"

// Input may leave an item as it was, so the buffer starts as a NaN that no text gives.
enum { UNREAD = 0xff };

INLINE void take(char *variable, const char *buffer, int64_t size) {
  if (size == sizeof(double) ? *(const int64_t *)buffer != -1 : *(const int32_t *)buffer != -1)
    memcpy(variable, buffer, size);
}

#define INPUT(Name, type, count)                                                                             \
  bool real_##Name(void *, void *) REAL("_FortranAioInput" #Name);                                           \
  FORTRAN(bool, ioInput##Name, void *statement, type *variable) {                                            \
    type buffer[count];                                                                                      \
    memset(buffer, UNREAD, sizeof buffer);                                                                   \
    const bool succeeded = real_##Name(statement, buffer);                                                   \
    for (int i = 0; i < (count); i++) take((char *)&variable[i], (char *)&buffer[i], sizeof(type));          \
    return succeeded;                                                                                        \
  }

INPUT(Real32, float, 1)
INPUT(Real64, double, 1)
INPUT(Complex32, float, 2)
INPUT(Complex64, double, 2)

typedef struct {
  DESCRIPTOR_HEAD(char);
  dimension dim;
} vector;

INLINE vector vector_of(array dense, int version) {
  return (vector){
      dense.base, dense.length, version, 1, (int8_t)dense.code, 0, 0, {1, size_of(dense), dense.length}};
}

bool real_input(void *, vector *) REAL("_FortranAioInputDescriptor");
void real_random(vector *, const char *file, int line) REAL("_FortranARandomNumber");

UNSUPPORTED(derived_input);

FORTRAN(bool, ioInputDescriptor, void *statement, descriptor *variable) {
  VIEW(a, variable, known[1]);
  LIKE(buffer, a);
  if (a.type) unsupported_derived_input();
  buffer = temporary(buffer);
  const bool complex = a.code == COMPLEX4 || a.code == COMPLEX8;
  const bool numbers = complex || a.code == REAL4 || a.code == REAL8;
  if (numbers)
    memset(buffer.base, UNREAD, size_of(a) * a.length);
  else
    transfer_all(MOVE, buffer, a);
  vector items = vector_of(buffer, known->version);
  const bool succeeded = real_input(statement, &items);
  const int64_t part = a.length / (1 + complex);
  if (numbers) EACH_ELEMENT(line, i, a, 0)
  for (int64_t k = 0; k <= complex; k++)
    take(at(a, 0, line, i) + k * part, at(buffer, 0, line, i) + k * part, part);
  else transfer_all(MOVE, a, buffer);
  free(buffer.base);
  return succeeded;
}

FORTRAN(void, RandomNumber, descriptor *variable, const char *file, int line) {
  VIEW(a, variable, with_type(*known, (facts){.intrinsic = true}));
  LIKE(buffer, a);
  buffer = temporary(buffer);
  vector items = vector_of(buffer, known->version);
  real_random(&items, file, line);
  transfer_all(MOVE, a, buffer);
  free(buffer.base);
}
