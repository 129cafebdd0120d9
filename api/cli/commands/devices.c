// Lists what a map can run on.
#include "api/cli/common/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// `name` may also stand for a vendor that has no device here, whose message then says what is missing.
static void print_device(const char *name) {
  adjit_device *device = NULL;
  adjit_device_open(name, &device);
  if (json_wanted()) {
    json_open(NULL, '{');
    json_string("name", name);
    if (device) json_string("target", adjit_device_target(device));
    json_string(device ? "model" : "error", device ? adjit_device_model(device) : adjit_last_error());
    json_close('}');
  } else if (device) {
    printf("%-8s %-8s %s\n", name, adjit_device_target(device), adjit_device_model(device));
  } else {
    printf("%-8s %-8s %s\n", name, "-", adjit_last_error());
  }
  adjit_device_destroy(device);
}

static bool has_device(const char *vendor) {
  for (size_t i = 0; adjit_device_name(i); i++)
    if (strncmp(adjit_device_name(i), vendor, strlen(vendor)) == 0) return true;
  return false;
}

static int list_devices(const command_line *line) {
  static const char *const vendors[] = {"cuda", "hip"};
  const char *chosen = line->words.count ? line->words.at[0] : NULL;
  adjit_device *device = NULL;
  if (chosen) check(adjit_device_open(chosen, &device));
  adjit_device_destroy(device);

  if (json_wanted())
    json_open("devices", '[');
  else
    printf("%-8s %-8s %s\n", "device", "target", "model");
  if (chosen) print_device(chosen);
  for (size_t i = 0; !chosen && adjit_device_name(i); i++) print_device(adjit_device_name(i));
  if (json_wanted()) {
    json_close(']');
    json_open("missing", '[');
  }
  for (size_t i = 0; !chosen && i < COUNT_OF(vendors); i++)
    if (!has_device(vendors[i])) print_device(vendors[i]);
  if (json_wanted()) json_close(']');
  return EXIT_SUCCESS;
}

const subcommand devices_command = {
    .name = "devices",
    .operands = "[NAME]",
    .most = 1,
    .summary = "list the devices that maps can run on",
    .details = "Lists each device with the target to compile for, and says what a vendor without one lacks.\n"
               "With a NAME it shows that device, and exits with 5 if there is none.\n",
    .examples = "  adjit devices\n"
                "  adjit devices cuda --json\n",
    .options = {json_options},
    .run = list_devices};
