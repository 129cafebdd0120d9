// The C header of an exported derivative.
#ifndef API_EMBED_HEADER_H
#define API_EMBED_HEADER_H

#include "api/core/differentiate.h"

typedef struct {
  const char *name, *function;
  const char *entries[JIT_PARTS]; // as the object has them
  const differentiated_module *differentiated;
  const ad_pointee *pointees; // of the function's parameters, or null if they are unknown
  jit_symbols active_globals;
} header_subject;

const char *header_text(pool *, const header_subject *);
// The symbol that the object's user must define as the shadow of active global number `index`.
const char *header_shadow(pool *, const char *name, size_t index);
bool header_is_identifier(const char *);

#endif
