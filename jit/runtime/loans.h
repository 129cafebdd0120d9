// Memory that the library has lent to the host as shadows, and that a derivative therefore must not free.
#ifndef JIT_RUNTIME_LOANS_H
#define JIT_RUNTIME_LOANS_H

#include <stddef.h>

typedef struct loan {
  char *start;
  size_t bytes;
  struct loan *next;
} loan;

void loan_begin(loan *);
void loan_end(const loan *); // harmless if it hasn't begun

#endif
