// A file of the disk cache, as it is and with its checksum put right, which no mutation would do.
#include "jit/cache/artifact.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

enum { CHECKSUM_AT = 16, KEY_AT = 48, SIZES_AT = 80 };

static void parse(pool *p, void *context) {
  const jit_bytes *file = context;
  jit_digest key = {0};
  jit_artifact artifact;
  if (file->size >= SIZES_AT) memcpy(&key, file->at + KEY_AT, sizeof key);
  if (!jit_artifact_parse(*file, &key, &artifact)) return;
  for (int i = JIT_EXPORTS; i <= JIT_NOTES; i++) jit_unpack_names(p, artifact.sections[i]);
  const jit_bytes again = jit_artifact_pack(p, &key, &artifact);
  HOLDS(again.size == file->size && memcmp(again.at, file->at, again.size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  HOLDS(pool_run(parse, &(jit_bytes){(const char *)bytes, size}) == ADJIT_OK);
  if (size < SIZES_AT) return 0;
  char *mended = memcpy(malloc(size), bytes, size);
  const jit_digest checksum = jit_digest_of(mended + KEY_AT, size - KEY_AT);
  memcpy(mended + CHECKSUM_AT, &checksum, sizeof checksum);
  HOLDS(pool_run(parse, &(jit_bytes){mended, size}) == ADJIT_OK);
  free(mended);
  return 0;
}
