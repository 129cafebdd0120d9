#include "jit/link/stubs.h"

#include "jit/llvm/host.h"

#include <assert.h>
#include <errno.h>
#include <sys/mman.h>

enum { PAGE = JIT_HOST_PAGE_BYTES, BOTH_PAGES = 2 * PAGE, SLOTS = PAGE / JIT_HOST_STUB_BYTES };
static_assert(sizeof(jit_slot) == JIT_HOST_STUB_BYTES, "every slot must be one page after its stub");

void jit_stubs_init(jit_stubs *stubs) {
  *stubs = (jit_stubs){0};
  pthread_mutex_init(&stubs->lock, NULL);
}

void jit_stubs_finish(jit_stubs *stubs) {
  while (stubs->pages) {
    jit_slot *page = stubs->pages;
    stubs->pages = page->context;
    munmap((char *)page - PAGE, BOTH_PAGES);
  }
  pthread_mutex_destroy(&stubs->lock);
}

static adjit_status add_page(jit_stubs *stubs) {
  unsigned char *code = mmap(NULL, BOTH_PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (code == MAP_FAILED) return error_out_of_memory();
  for (size_t i = 0; i < SLOTS; i++) jit_host_write_stub(code + (i * JIT_HOST_STUB_BYTES), PAGE);
  if (mprotect(code, PAGE, PROT_READ | PROT_EXEC) != 0) {
    bool full = errno == ENOMEM;
    munmap(code, BOTH_PAGES);
    return full ? error_out_of_memory()
                : error_set(ADJIT_INTERNAL_ERROR,
                            "the system doesn't let this process make memory executable");
  }
  jit_slot *slots = (jit_slot *)(code + PAGE);
  slots[0].context = stubs->pages;
  stubs->pages = slots;
  for (size_t i = 1; i + 1 < SLOTS; i++) slots[i].context = &slots[i + 1];
  stubs->free = &slots[1];
  return ADJIT_OK;
}

adjit_status jit_stubs_take(jit_stubs *stubs, jit_slot **slot) {
  pthread_mutex_lock(&stubs->lock);
  adjit_status status = stubs->free ? ADJIT_OK : add_page(stubs);
  *slot = stubs->free;
  if (*slot) stubs->free = (*slot)->context;
  pthread_mutex_unlock(&stubs->lock);
  return status;
}

void jit_stubs_give_back(jit_stubs *stubs, jit_slot *slot) {
  if (!slot) return;
  pthread_mutex_lock(&stubs->lock);
  slot->target = NULL;
  slot->context = stubs->free;
  stubs->free = slot;
  pthread_mutex_unlock(&stubs->lock);
}

adjit_fn jit_stub_of(const jit_slot *slot) { return (adjit_fn)((const char *)slot - PAGE); }
