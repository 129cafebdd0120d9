// The command's data files. The first byte chooses the element and the hints.
#include "api/cli/readers/readers.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static const element elements[] = {
      {ADJIT_KIND_DOUBLE, 0}, {ADJIT_KIND_FLOAT, 0}, {ADJIT_KIND_INTEGER, 8}, {ADJIT_KIND_INTEGER, 64}};
  static const char *const columns[] = {NULL, NULL, "2-,1", "x"};
  static const char decimals[] = {0, 0, '.', ','};
  if (!size) return 0;
  const char *file = (const char *)bytes + 1;
  const element wanted = elements[*bytes % 4];
  array read = {0};
  const bool done = is_npy(file, size - 1)
                        ? read_npy(file, size - 1, wanted, &read)
                        : read_table(file, size - 1, wanted,
                                     (table_hints){columns[*bytes / 4 % 4], decimals[*bytes / 16 % 4],
                                                   (first_row)(*bytes / 64 % 3)},
                                     &read);
  HOLDS(done || (!read.values && *read.error));
  if (done) touch(read.values, read.count * sizeof *read.values);
  free(read.values);
  return 0;
}
