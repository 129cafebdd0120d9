// Diagnostics: a status, and one message for each thread. The status type is the public one, which is all
// that the lower layers take from <adjit.h>.
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <adjit.h>
#include <stdarg.h>

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// Returns from the calling function unless `call` gives ADJIT_OK.
#define TRY(call)                                                                                            \
  do {                                                                                                       \
    adjit_status tried = (call);                                                                             \
    if (tried != ADJIT_OK) return tried;                                                                     \
  } while (0)

// Sets this thread's message and returns `status`. The arguments may include the previous message.
adjit_status error_set(adjit_status status, const char *format, ...) PRINTF_LIKE(2, 3);
adjit_status error_set_list(adjit_status status, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
adjit_status error_out_of_memory(void);
const char *error_message(void);

// A call that recovers from a failure of its own leaves the message as it found it.
enum { ERROR_BYTES = 6144 };
typedef struct {
  char text[ERROR_BYTES];
} error_copy;
error_copy error_save(void);
void error_restore(const error_copy *);

// A name in the IR may hold any bytes, and must not control the terminal that shows it.
void error_make_printable(char *text, const char *allowed);

#endif
