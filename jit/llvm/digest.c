#include "jit/llvm/digest.h"

#include <string.h>

void jit_hash_start(jit_hasher *hasher) { llvm_blake3_hasher_init(hasher); }

void jit_hash_number(jit_hasher *hasher, uint64_t number) {
  llvm_blake3_hasher_update(hasher, &number, sizeof number);
}

void jit_hash_bytes(jit_hasher *hasher, const void *bytes, size_t size) {
  jit_hash_number(hasher, size);
  llvm_blake3_hasher_update(hasher, bytes, size);
}

void jit_hash_text(jit_hasher *hasher, const char *text) {
  jit_hash_bytes(hasher, text, text ? strlen(text) + 1 : 0);
}

jit_digest jit_hash_finish(jit_hasher *hasher) {
  jit_digest digest;
  llvm_blake3_hasher_finalize(hasher, digest.bytes, sizeof digest.bytes);
  return digest;
}

jit_digest jit_digest_of(const void *bytes, size_t size) {
  jit_hasher hasher;
  jit_hash_start(&hasher);
  llvm_blake3_hasher_update(&hasher, bytes, size);
  return jit_hash_finish(&hasher);
}

bool jit_same_digest(const jit_digest *a, const jit_digest *b) {
  return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

jit_digits jit_digest_digits(const jit_digest *digest) {
  static const char digits[] = "0123456789abcdef";
  jit_digits made = {0};
  for (size_t i = 0; i < sizeof digest->bytes; i++) {
    made.text[2 * i] = digits[digest->bytes[i] >> 4];
    made.text[(2 * i) + 1] = digits[digest->bytes[i] & 15];
  }
  return made;
}
