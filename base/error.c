#include "base/error.h"

#include <stdio.h>
#include <string.h>

static _Thread_local char message[ERROR_BYTES];

void error_make_printable(char *text, const char *allowed) {
  for (; *text; text++)
    if (((unsigned char)*text < ' ' || *text == '\x7f') && !strchr(allowed, *text)) *text = '?';
}

adjit_status error_set_list(adjit_status status, const char *format, va_list arguments) {
  char text[ERROR_BYTES];
  if (vsnprintf(text, sizeof text, format, arguments) < 0) text[0] = '\0';
  error_make_printable(text, "\n\t");
  memcpy(message, text, strlen(text) + 1);
  return status;
}

adjit_status error_set(adjit_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  error_set_list(status, format, arguments);
  va_end(arguments);
  return status;
}

adjit_status error_out_of_memory(void) { return error_set(ADJIT_OUT_OF_MEMORY, "out of memory"); }

const char *error_message(void) { return message; }

error_copy error_save(void) {
  error_copy copy;
  memcpy(copy.text, message, sizeof message);
  return copy;
}

void error_restore(const error_copy *copy) { memcpy(message, copy->text, sizeof message); }
