#include "jit/cache/artifact.h"

#include <string.h>

enum { VERSION = 1 };
static const char magic[8] = "adjit\r\n";

typedef struct {
  char magic[sizeof magic];
  uint64_t version;
  jit_digest checksum, key;
  uint64_t sizes[JIT_SECTIONS];
} header;

static jit_digest checksum_of(jit_bytes whole) {
  return jit_digest_of(whole.at + offsetof(header, key), whole.size - offsetof(header, key));
}

jit_bytes jit_artifact_pack(pool *p, const jit_digest *key, const jit_artifact *artifact) {
  size_t size = sizeof(header);
  for (size_t i = 0; i < JIT_SECTIONS; i++) size += artifact->sections[i].size;
  header *head = pool_alloc(p, size, 1);
  *head = (header){.version = VERSION, .key = *key};
  memcpy(head->magic, magic, sizeof magic);
  char *next = (char *)(head + 1);
  for (size_t i = 0; i < JIT_SECTIONS; i++) {
    head->sizes[i] = artifact->sections[i].size;
    if (head->sizes[i]) next = mempcpy(next, artifact->sections[i].at, head->sizes[i]);
  }
  const jit_bytes whole = {(const char *)head, size};
  head->checksum = checksum_of(whole);
  return whole;
}

bool jit_artifact_parse(jit_bytes whole, const jit_digest *key, jit_artifact *artifact) {
  header head;
  if (whole.size < sizeof head) return false;
  memcpy(&head, whole.at, sizeof head);
  if (memcmp(head.magic, magic, sizeof magic) != 0 || head.version != VERSION ||
      !jit_same_digest(&head.key, key))
    return false;
  size_t used = sizeof head;
  for (size_t i = 0; i < JIT_SECTIONS; i++) {
    if (head.sizes[i] > whole.size - used) return false;
    artifact->sections[i] = (jit_bytes){whole.at + used, head.sizes[i]};
    used += head.sizes[i];
    const bool holds_names = i != JIT_OBJECT && i != JIT_SOURCE;
    if (holds_names && head.sizes[i] && whole.at[used - 1]) return false;
  }
  const jit_digest checksum = checksum_of(whole);
  return used == whole.size && jit_same_digest(&head.checksum, &checksum);
}

jit_bytes jit_pack_names(pool *p, jit_names names) {
  size_t size = 0;
  VEC_EACH (name, names) size += strlen(name) + 1;
  char *packed = pool_alloc(p, size, 1), *next = packed;
  VEC_EACH (name, names) next = stpcpy(next, name) + 1;
  return (jit_bytes){packed, size};
}

jit_names jit_unpack_names(pool *p, jit_bytes packed) {
  jit_names names = {0};
  for (size_t at = 0; at < packed.size; at += strlen(packed.at + at) + 1) VEC_PUSH(p, names, packed.at + at);
  return names;
}
