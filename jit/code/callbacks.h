// The derivatives of the callbacks that a derivative has met. They last as long as its code.
#ifndef JIT_CODE_CALLBACKS_H
#define JIT_CODE_CALLBACKS_H

#include "jit/code/code.h"

// The arguments of adjit_rt_callback.
typedef struct jit_callback_request {
  adjit_fn function;
  const char *type;
  int32_t mode, width;
  uint64_t active;
} jit_callback_request;

void jit_callbacks_release(jit_code *);

#endif
