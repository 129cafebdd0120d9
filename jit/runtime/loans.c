#include "jit/runtime/loans.h"

#include "base/abi/runtime.h"

#include <pthread.h>
#include <stdatomic.h>

static pthread_mutex_t loans_mutex = PTHREAD_MUTEX_INITIALIZER;
static loan *loans;
static atomic_size_t loan_count;

void loan_begin(loan *l) {
  pthread_mutex_lock(&loans_mutex);
  l->next = loans, loans = l;
  loan_count++;
  pthread_mutex_unlock(&loans_mutex);
}

void loan_end(const loan *l) {
  pthread_mutex_lock(&loans_mutex);
  loan **link = &loans;
  while (*link && *link != l) link = &(*link)->next;
  if (*link) *link = l->next, loan_count--;
  pthread_mutex_unlock(&loans_mutex);
}

int32_t adjit_rt_is_lent(const char *shadow) {
  if (!loan_count) return 0;
  pthread_mutex_lock(&loans_mutex);
  const loan *l = loans;
  while (l && (uintptr_t)shadow - (uintptr_t)l->start >= l->bytes) l = l->next;
  pthread_mutex_unlock(&loans_mutex);
  return l != NULL;
}
