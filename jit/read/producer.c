#include "jit/read/producer.h"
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

static bool is_bitcode(jit_source source) {
  return source.size >= 4 && memcmp(source.bytes, "BC\xc0\xde", 4) == 0;
}

static const char *version_of(pool *p, jit_source source) {
  return is_bitcode(source) ? version_of_bitcode(p, source) : version_of_text(p, source);
}

unsigned jit_bitcode_writer(pool *p, jit_source source) {
  return is_bitcode(source) ? (unsigned)strtoul(version_of_bitcode(p, source), NULL, 10) : 0;
}

void jit_refuse_retired_constants(pool *p, jit_source source, const char *complaint) {
  if (!strstr(complaint, "unsupported constant expression") &&
      !strstr(complaint, "constexprs are no longer supported"))
    return;
  const char *theirs = version_of(p, source), *ours = jit_llvm_version(p);
  const int length = (int)strspn(theirs, "0123456789.");
  if (length && strtol(theirs, NULL, 10) >= strtol(ours, NULL, 10)) return;
  pool_fail(p, ADJIT_INVALID_IR,
            "%s comes from %sLLVM%s%.*s, and has a kind of constant that adjit's LLVM %s no longer reads, as "
            "flang 19's "
            "derived types do; make it with a compiler that is built on LLVM %ld, or build adjit with the "
            "older LLVM",
            source.label, length ? "" : "an older ", length ? " " : "", length, theirs, ours,
            strtol(ours, NULL, 10));
}

void jit_refuse_newer(pool *p, jit_source source) {
  const char *theirs = version_of(p, source);
  const char *ours = jit_llvm_version(p);
  long major = strtol(ours, NULL, 10);
  if (isdigit((unsigned char)*theirs) && strtol(theirs, NULL, 10) > major)
    pool_fail(p, ADJIT_INVALID_IR,
              "%s comes from LLVM %.*s, which is newer than adjit's LLVM %s; make it with a compiler that is "
              "built on LLVM %ld or earlier",
              source.label, (int)strspn(theirs, "0123456789."), theirs, ours, major);
}
