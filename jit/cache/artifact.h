// An artifact is all that a compilation leaves for the linker, as bytes that hold no address of the process.
// It is also the format of the disk cache's files. Numbers are little-endian:
//
//   8 bytes      "adjit\r\n\0"
//   8 bytes      the format's version, 1
//   32 bytes     BLAKE3 of all that follows
//   32 bytes     the key: a digest of all that decided the contents
//   5 × 8 bytes  the sizes of the sections
//   the sections, one after the other
#ifndef JIT_CACHE_ARTIFACT_H
#define JIT_CACHE_ARTIFACT_H

#include "jit/llvm/digest.h"
#include "jit/llvm/llvm.h"

enum {
  JIT_OBJECT,  // an object file
  JIT_EXPORTS, // names: what to look up in it
  JIT_HOT,     // names: what is worth optimising, among the shared things that it needs
  JIT_NOTES,   // names: whatever the maker wants to find again
  JIT_SOURCE,  // if the object isn't optimised, the bitcode that it was made from
  JIT_SECTIONS
};

typedef struct {
  jit_bytes sections[JIT_SECTIONS];
} jit_artifact;

jit_bytes jit_artifact_pack(pool *, const jit_digest *key, const jit_artifact *);
// Whether the bytes, which may be any, are a whole artifact with this key. If so, it points into them.
bool jit_artifact_parse(jit_bytes, const jit_digest *key, jit_artifact *);

// In a section of names, each ends with a zero.
jit_bytes jit_pack_names(pool *, jit_names);
jit_names jit_unpack_names(pool *, jit_bytes);

#endif
