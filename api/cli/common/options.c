// Reads a subcommand's options and prints its help. getopt would take the argument -2 for an option.
#include "api/cli/common/cli.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_help(const subcommand *c) {
  printf("usage: adjit %s [OPTION...]%s%s\n\n%s", c->name, *c->operands ? " " : "", c->operands, c->details);
  if (c->options[0]) puts("\noptions:");
  for (size_t i = 0; i < MOST_OPTION_LISTS; i++)
    for (const option *o = c->options[i]; o && o->name; o++)
      printf("  %-20s %s\n", text_of("%s %s", o->name, o->value ? o->value : ""), o->help);
  printf("\nexamples:\n%s", c->examples);
}

static bool is_option(const char *word) {
  if (word[0] != '-' || !word[1] || word[1] == '.' || isdigit((unsigned char)word[1])) return false;
  return strncasecmp(word, "-inf", 4) != 0 || !strchr(",", word[4]);
}

// A value may be joined to its option, as in --target=cpu and -Iinclude.
static const option *find_option(const subcommand *c, const char *word, const char **value) {
  for (size_t i = 0; i < MOST_OPTION_LISTS; i++)
    for (const option *o = c->options[i]; o && o->name; o++) {
      if (strncmp(word, o->name, strlen(o->name)) != 0) continue;
      const char *rest = word + strlen(o->name);
      bool is_long = o->name[1] == '-';
      if (*rest && (!o->value || (is_long && *rest != '='))) continue;
      *value = *rest ? rest + is_long : NULL;
      return o;
    }
  return NULL;
}

// Returns the last word that it took.
static char **take_option(const subcommand *c, command_line *line, char **word) {
  if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0) {
    print_help(c);
    exit(EXIT_SUCCESS);
  }
  const char *value = NULL;
  const option *o = find_option(c, *word, &value);
  if (!o) quit(EXIT_USAGE, "%s has no option '%s'; see adjit %s --help", c->name, *word, c->name);
  if (!value) value = o->value ? *++word : "";
  if (!value) quit(EXIT_USAGE, "%s needs a value: %s %s", o->name, o->name, o->value);
  append(&line->names, o->name);
  append(&line->values, value);
  return word;
}

command_line command_line_parse(const subcommand *c, char **words) {
  command_line line = {0};
  for (; *words && strcmp(*words, "--") != 0; words++)
    if (!is_option(*words))
      append(&line.words, *words);
    else
      words = take_option(c, &line, words);
  line.before_dashes = line.words.count;
  for (; *words && words[1]; words++) append(&line.words, words[1]);
  if (line.words.count < c->least)
    quit(EXIT_USAGE, "too few arguments: adjit %s %s; see adjit %s --help", c->name, c->operands, c->name);
  if (line.words.count > c->most)
    quit(EXIT_USAGE, "'%s' is one argument too many: adjit %s %s%s", line.words.at[c->most], c->name,
         c->operands, strstr(c->operands, "SPEC") ? "; put the spec in quotes" : "");
  return line;
}

word_list option_values(const command_line *line, const char *name) {
  word_list found = {0};
  for (size_t i = 0; i < line->names.count; i++)
    if (strcmp(line->names.at[i], name) == 0) append(&found, line->values.at[i]);
  return found;
}

const char *option_value(const command_line *line, const char *name) {
  word_list found = option_values(line, name);
  return found.count ? found.at[found.count - 1] : NULL;
}

size_t count_in(const char *text, const char *what, size_t most) {
  char *end = NULL;
  size_t count = strtoull(text += strspn(text, " "), &end, 10);
  if (!isdigit((unsigned char)*text) || *end || count > most)
    quit(EXIT_USAGE, "%s takes a whole number from 0 to %zu, not '%s'", what, most, text);
  return count;
}
