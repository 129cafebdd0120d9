// BLAKE3, as LLVM exports it, over a sequence of items whose boundaries count.
#ifndef JIT_LLVM_DIGEST_H
#define JIT_LLVM_DIGEST_H

#include <llvm-c/blake3.h>
#include <stdbool.h>

typedef struct {
  unsigned char bytes[LLVM_BLAKE3_OUT_LEN];
} jit_digest;
typedef llvm_blake3_hasher jit_hasher;

void jit_hash_start(jit_hasher *);
void jit_hash_number(jit_hasher *, uint64_t);
void jit_hash_bytes(jit_hasher *, const void *bytes, size_t size);
void jit_hash_text(jit_hasher *, const char *); // takes null
jit_digest jit_hash_finish(jit_hasher *);

jit_digest jit_digest_of(const void *bytes, size_t size);
bool jit_same_digest(const jit_digest *, const jit_digest *);

typedef struct {
  char text[(2 * sizeof(jit_digest)) + 1];
} jit_digits;
jit_digits jit_digest_digits(const jit_digest *);

#endif
