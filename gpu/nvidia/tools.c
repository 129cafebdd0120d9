// PTX has no registers or machine code until ptxas has compiled it, so both views need the toolkit's
// programs.
#include "gpu/nvidia/nvidia.h"
#include "gpu/target/target.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const gpu_need ptxas = {"ptxas", "ADJIT_PTXAS",
                               (const char *const[]){NVIDIA_PLACES("bin/ptxas"), NULL}};
static const gpu_need nvdisasm = {"nvdisasm", "ADJIT_NVDISASM",
                                  (const char *const[]){NVIDIA_PLACES("bin/nvdisasm"), NULL}};

static _Noreturn void fail(pool *p, const char *doing, int error) {
  pool_fail(p, ADJIT_DEVICE_ERROR, "%s failed: %s", doing, strerror(error));
}

static void close_file(void *file) { close(*(int *)file); }

// A file in memory, so that no folder need be writable.
static int new_file(pool *p, gpu_bytes contents) {
  int *file = POOL_NEW(p, int);
  if ((*file = memfd_create("adjit", MFD_CLOEXEC)) < 0) fail(p, "memfd_create", errno);
  pool_defer(p, close_file, file);
  if (contents.size && pwrite(*file, contents.start, contents.size, 0) != (ssize_t)contents.size)
    fail(p, "pwrite", errno);
  return *file;
}

static gpu_bytes contents_of(pool *p, int file) {
  off_t size = lseek(file, 0, SEEK_END);
  if (size < 0) fail(p, "lseek", errno);
  char *bytes = pool_alloc(p, (size_t)size + 1, 1);
  if (pread(file, bytes, (size_t)size, 0) != size) fail(p, "pread", errno);
  return (gpu_bytes){bytes, (size_t)size};
}

typedef struct {
  gpu_bytes output;
  const char *messages;
  bool failed;
} results;

static results run(pool *p, const gpu_need *tool, const char *const *command, gpu_bytes input) {
  const int files[] = {new_file(p, input), new_file(p, (gpu_bytes){0}), new_file(p, (gpu_bytes){0})};
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions), status = 0;
  if (error) fail(p, tool->name, error);
  for (int i = 0; i < 3 && !error; i++) error = posix_spawn_file_actions_adddup2(&actions, files[i], i);
  pid_t child = 0;
  if (!error) error = posix_spawn(&child, command[0], &actions, NULL, (char *const *)command, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) fail(p, tool->name, error);
  // If the host reaps its children itself, the status is lost, and the output has to tell.
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  const gpu_bytes output = contents_of(p, files[1]);
  return (results){output, contents_of(p, files[2]).start, status || !output.size};
}

static results succeeded(pool *p, const gpu_need *tool, results got) {
  if (got.failed) pool_fail(p, ADJIT_DEVICE_ERROR, "%s failed: %s", tool->name, got.messages);
  return got;
}

#define INPUT "/proc/self/fd/0"
#define OUTPUT "/proc/self/fd/1"

// Each release of ptxas takes only some chips, and PTX up to its own version. Where it can't serve, the code
// is still right for a driver that can, so the results have `failed` and the reason as their messages.
static results assemble(pool *p, gpu_binary binary, const char *chip) {
  const char *program = gpu_find_file(p, &ptxas);
  if (!program) return (results){.messages = "ptxas was not found", .failed = true};
  results got = run(p, &ptxas, (const char *const[]){program, "-v", "-arch", chip, "-o", OUTPUT, INPUT, NULL},
                    binary.code);
  if (!got.failed || !(strstr(got.messages, "'gpu-name'") || strstr(got.messages, "Unsupported .version")))
    return succeeded(p, &ptxas, got);
  got.messages = pool_format(p, "%s doesn't support %s", program, chip);
  return got;
}

// The number in front of `words`, in what ptxas says of the kernel.
static long figure(pool *p, const char *messages, const char *words) {
  const char *start = strstr(messages, "properties for " GPU_KERNEL),
             *at = start ? strstr(start, words) : NULL;
  if (!at) pool_fail(p, ADJIT_DEVICE_ERROR, "ptxas did not report the kernel's%s: %s", words, messages);
  while (at[-1] >= '0' && at[-1] <= '9') at--;
  return strtol(at, NULL, 10);
}

const char *nvidia_report(pool *p, gpu_binary binary, const char *chip) {
  const char *start = pool_format(p, "target: %s\ncode: %zu bytes of PTX\n", chip, binary.code.size);
  const results got = assemble(p, binary, chip);
  const char *messages = got.messages;
  if (got.failed)
    return pool_format(p, "%snote: registers and scratch are unknown, as %s\n", start, messages);
  return pool_format(p, "%sregisters: %ld\nscratch: %ld\nspilled: %ld\n", start,
                     figure(p, messages, " registers"), figure(p, messages, " bytes stack frame"),
                     figure(p, messages, " bytes spill stores"));
}

const char *nvidia_disassemble(pool *p, gpu_binary binary, const char *chip) {
  const char *program = gpu_find_file(p, &nvdisasm);
  results cubin = assemble(p, binary, chip);
  if (cubin.failed || !program)
    return pool_format(p, "// This is PTX. There is no machine code, as %s.\n%s",
                       cubin.failed ? cubin.messages : "nvdisasm was not found", binary.code.start);
  const results listing = run(p, &nvdisasm, (const char *const[]){program, "-c", INPUT, NULL}, cubin.output);
  return succeeded(p, &nvdisasm, listing).output.start;
}
