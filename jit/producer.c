#include "jit/producer.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_VERSION = 48 };

typedef struct {
  jit_source source;
  size_t position;
} bits;

// Gives zeros past the end.
static unsigned fixed(bits *b, unsigned width) {
  unsigned value = 0;
  for (unsigned i = 0; i < width; i++, b->position++)
    if (b->position / 8 < b->source.size)
      value |= ((unsigned char)b->source.bytes[b->position / 8] >> (b->position % 8) & 1U) << i;
  return value;
}

// A "VBR6" of up to two chunks.
static unsigned variable(bits *b) {
  unsigned low = fixed(b, 6);
  return low & 32 ? (low & 31) | fixed(b, 6) << 5 : low;
}

// Bitcode opens with a block that defines one abbreviation and then names the producer, as in "LLVM22.1.8".
// The name is abbreviated if all its characters are among these 64.
static const char *version_of_bitcode(pool *p, jit_source source) {
  enum { IDENTIFICATION_BLOCK = 13, FIRST_RECORD = (3 * 32) + 27, ID_BITS = 5, UNABBREVIATED = 3 };
  static const char alphabet[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
  if (fixed(&(bits){source, 32 + 2}, 8) != IDENTIFICATION_BLOCK) return "";
  bits b = {source, FIRST_RECORD};
  bool abbreviated = fixed(&b, ID_BITS) != UNABBREVIATED;
  if (!abbreviated) variable(&b); // the record's code
  unsigned length = variable(&b);
  char *name = pool_alloc(p, LONGEST_VERSION + 1, 1);
  for (unsigned i = 0; i < length && i < LONGEST_VERSION; i++)
    name[i] = (char)(abbreviated ? (unsigned)alphabet[fixed(&b, 6)] : variable(&b));
  return text_starts_with(name, "LLVM") ? name + strlen("LLVM") : "";
}

// clang and flang leave theirs, which is LLVM's, in `llvm.ident`.
static const char *version_of_text(pool *p, jit_source source) {
  static const char mark[] = "lang version ";
  const char *found = memmem(source.bytes, source.size, mark, strlen(mark));
  if (!found) return "";
  found += strlen(mark);
  size_t left = source.size - (size_t)(found - source.bytes);
  return pool_format(p, "%.*s", (int)(left < LONGEST_VERSION ? left : LONGEST_VERSION), found);
}

const char *jit_llvm_version(pool *p) {
  unsigned major = 0, minor = 0, patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return pool_format(p, "%u.%u.%u", major, minor, patch);
}

void jit_refuse_newer(pool *p, jit_source source) {
  bool is_bitcode = source.size >= 4 && memcmp(source.bytes, "BC\xc0\xde", 4) == 0;
  const char *theirs = is_bitcode ? version_of_bitcode(p, source) : version_of_text(p, source);
  const char *ours = jit_llvm_version(p);
  long major = strtol(ours, NULL, 10);
  if (isdigit((unsigned char)*theirs) && strtol(theirs, NULL, 10) > major)
    pool_fail(p, ADJIT_INVALID_IR,
              "%s comes from LLVM %.*s, which is newer than adjit's LLVM %s; make it with a compiler that is "
              "built on LLVM %ld or earlier",
              source.label, (int)strspn(theirs, "0123456789."), theirs, ours, major);
}
