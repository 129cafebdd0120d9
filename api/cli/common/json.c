// Writes one JSON object. Whatever else is printed meanwhile, by the user's function too, goes to standard
// error.
#include "api/cli/common/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const option json_options[] = {{"--json", NULL, "print one JSON object"}, {0}};

static FILE *buffer; // in memory, so that a failure leaves no half of an object
static char *text;
static size_t size;
static int destination;
static bool needs_comma;

bool json_wanted(void) { return buffer != NULL; }

void json_start(void) {
  destination = dup(STDOUT_FILENO);
  if (destination < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 || !(buffer = open_memstream(&text, &size)))
    quit(EXIT_FAILURE, "cannot write the output");
  json_open(NULL, '{');
}

void json_finish(void) {
  json_close('}');
  fputc('\n', buffer);
  FILE *out = fdopen(destination, "w");
  if (fclose(buffer) != 0 || !out || fwrite(text, 1, size, out) != size || fclose(out) != 0)
    quit(EXIT_FAILURE, "cannot write the output");
}

// 0 if the bytes aren't UTF-8, as a file's name needn't be.
static size_t character_length(const unsigned char *at) {
  if (*at < 0x80) return 1;
  size_t length = *at < 0xc2 || *at > 0xf4 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
  for (size_t i = 1; i < length; i++)
    if ((at[i] & 0xc0) != 0x80) return 0;
  return length;
}

static void put_string(const char *string) {
  fputc('"', buffer);
  for (const unsigned char *at = (const unsigned char *)string; *at;) {
    size_t length = character_length(at);
    if (*at == '"' || *at == '\\') fputc('\\', buffer);
    if (*at < ' ' || !length)
      fprintf(buffer, "\\u%04x", *at);
    else
      fprintf(buffer, "%.*s", (int)length, at);
    at += length ? length : 1;
  }
  fputc('"', buffer);
}

void json_literal(const char *key, const char *literal) {
  if (needs_comma) fputs(", ", buffer);
  if (key) put_string(key);
  fprintf(buffer, "%s%s", key ? ": " : "", literal);
  needs_comma = true;
}

void json_string(const char *key, const char *string) {
  json_literal(key, "");
  put_string(string);
}

void json_count(const char *key, size_t count) {
  json_literal(key, "");
  fprintf(buffer, "%zu", count);
}

void json_open(const char *key, char bracket) {
  json_literal(key, (char[]){bracket, '\0'});
  needs_comma = false;
}

void json_close(char bracket) {
  fputc(bracket, buffer);
  needs_comma = true;
}
