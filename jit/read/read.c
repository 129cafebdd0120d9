#include "jit/read/read.h"

#include "base/llvm/dispose.h"
#include "base/llvm/flang.h"
#include "base/llvm/inlining.h"
#include "jit/llvm/host.h"
#include "jit/read/producer.h"

#include <errno.h>
#include <fcntl.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_BYTES = 1 << 30 };

static _Noreturn void refuse_size(pool *p, const char *label) {
  pool_fail(p, ADJIT_LIMIT, "%s holds more than the limit of 1 GiB; split it into modules", label);
}

static void close_file(void *descriptor) { close(*(int *)descriptor); }

static _Noreturn void fail_to_read(pool *p, const char *path) {
  int cause = errno;
  char text[128];
  pool_fail(p, cause == ENOENT || cause == ENOTDIR ? ADJIT_NOT_FOUND : ADJIT_INVALID_ARGUMENT,
            "cannot read %s: %s", path, strerror_r(cause, text, sizeof text));
}

// Reads rather than maps, so that pipes work and a file that shrinks meanwhile raises no signal.
jit_source jit_read_file(pool *p, const char *path) {
  enum { SPARE_BYTES = 4096 };
  int *file = POOL_NEW(p, int);
  *file = open(path, O_RDONLY | O_CLOEXEC);
  if (*file < 0) fail_to_read(p, path);
  pool_defer(p, close_file, file);
  struct stat facts;
  if (fstat(*file, &facts) != 0) fail_to_read(p, path);
  size_t size = 0;
  size_t capacity = (size_t)(facts.st_size < MOST_BYTES ? facts.st_size : 0) + SPARE_BYTES;
  for (char *bytes = pool_alloc(p, capacity, 1);;) {
    if (size >= MOST_BYTES || facts.st_size >= MOST_BYTES) refuse_size(p, path);
    bytes = pool_make_room(p, bytes, size, &capacity, 1);
    ssize_t got = read(*file, bytes + size, capacity - size);
    if (got == 0) return (jit_source){bytes, size, path};
    if (got < 0 && errno != EINTR) fail_to_read(p, path);
    if (got > 0) size += (size_t)got;
  }
}

static bool begins(jit_source source, const char *mark) {
  return source.size >= strlen(mark) && memcmp(source.bytes, mark, strlen(mark)) == 0;
}

// LLVM writes text IR in ASCII, so the UTF-16 that some shells make of it narrows without loss.
static jit_source narrowed(pool *p, jit_source source, size_t low) {
  size_t size = (source.size / 2) - 1;
  char *text = pool_alloc(p, size, 1);
  for (size_t i = 0; i < size; i++) {
    const char *unit = source.bytes + (2 * (i + 1));
    if (unit[1 - low] || (unit[low] & 0x80))
      pool_fail(p, ADJIT_INVALID_IR, "%s is UTF-16 with characters beyond ASCII; save it as UTF-8",
                source.label);
    text[i] = unit[low];
  }
  return (jit_source){text, size, source.label};
}

static jit_source without_byte_order_mark(pool *p, jit_source source) {
  if (begins(source, "\xef\xbb\xbf")) return (jit_source){source.bytes + 3, source.size - 3, source.label};
  if (begins(source, "\xff\xfe")) return narrowed(p, source, 0);
  if (begins(source, "\xfe\xff")) return narrowed(p, source, 1);
  return source;
}

static LLVMModuleRef take(LLVMModuleRef *holder) {
  LLVMModuleRef module = *holder;
  *holder = NULL;
  return module;
}

// The parser's messages start with the name of its buffer.
static const char *located(pool *p, const char *message, jit_source source) {
  return pool_format(p, "%s%s", source.label, message + strcspn(message, ":"));
}

static LLVMModuleRef *parse(pool *p, LLVMContextRef context, jit_source source) {
  LLVMMemoryBufferRef buffer =
      jit_own_buffer(p, LLVMCreateMemoryBufferWithMemoryRangeCopy(source.bytes, source.size, "IR"));
  LLVMModuleRef *module = module_holder(p);
  // Bitcode of a later LLVM may be misread, while text that parses means what it says.
  bool is_bitcode = begins(source, "BC\xc0\xde") || begins(source, "\xde\xc0\x17\x0b");
  if (is_bitcode) jit_refuse_newer(p, source);
  char *message = NULL;
  bool failed = LLVMParseIRInContext2(context, buffer, module, &message);
  const char *cause = jit_own_message(p, message);
  const char *diagnostic = jit_take_diagnostic(p);
  if (failed) jit_refuse_retired_constants(p, source, cause);
  if (failed && is_bitcode)
    pool_fail(p, ADJIT_INVALID_IR, "the bitcode is truncated or damaged: %s", located(p, cause, source));
  if (failed && memchr(source.bytes, 0, source.size))
    pool_fail(p, ADJIT_INVALID_IR, "%s is neither LLVM text nor bitcode; compile with -emit-llvm",
              source.label);
  if (failed) jit_refuse_newer(p, source);
  if (failed || diagnostic)
    pool_fail(p, ADJIT_INVALID_IR, "malformed IR, as LLVM %s reads it: %s", jit_llvm_version(p),
              failed ? located(p, cause, source) : diagnostic);
  const char *fault = jit_verify(p, *module);
  if (fault) pool_fail(p, ADJIT_INVALID_IR, "%s is not valid IR: %s", source.label, fault);
  return module;
}

// LLVM verifies a module that has this flag while it reads it, and aborts if that fails. Both formats spell
// the flag out, so a copy in which it is misspelt can be verified first, in safety.
static void verify_without_debug_info(pool *p, void *context) {
  static const char flag[] = "Debug Info Version";
  jit_source source = *(jit_source *)context;
  if (!memmem(source.bytes, source.size, flag, sizeof flag - 1)) return;
  char *copy = memcpy(pool_alloc(p, source.size, 1), source.bytes, source.size);
  for (char *at = copy; (at = memmem(at, source.size - (size_t)(at - copy), flag, sizeof flag - 1));)
    *at = '_';
  parse(p, jit_context(p), (jit_source){copy, source.size, source.label});
}

static void link_into(pool *p, LLVMModuleRef *program, LLVMModuleRef *addition, const char *label) {
  static const char keeper[] = "adjit.keep";
  value_list all = jit_globals(p, *addition);
  value_list wanted = {0}; // a link drops what is unused and local, but the host may ask for it by name
  VEC_EACH (global, all)
    if (!LLVMIsDeclaration(global) && LLVMGetLinkage(global) != LLVMAppendingLinkage)
      VEC_PUSH(p, wanted, global);
  jit_add_keeper(p, *addition, keeper, wanted);

  LLVMModuleRef *linked = module_holder(p);
  *linked = LLVMCloneModule(*program);
  bool failed = LLVMLinkModules2(*linked, take(addition));
  const char *fault = jit_take_diagnostic(p);
  if (!failed && !fault) {
    jit_delete_global(LLVMGetNamedFunction(*linked, keeper));
    fault = jit_verify(p, *linked);
  }
  if (failed || fault)
    pool_fail(p, ADJIT_INVALID_IR, "%s doesn't link with the program: %s", label, fault ? fault : "");
  LLVMDisposeModule(*program);
  *program = take(linked);
}

void jit_read_into(pool *p, LLVMContextRef context, LLVMModuleRef *program, jit_source source) {
  if (source.size >= MOST_BYTES) refuse_size(p, source.label);
  source = without_byte_order_mark(p, source);
  if (!source.size) pool_fail(p, ADJIT_INVALID_IR, "%s is empty", source.label);
  pool_check(p, pool_run(verify_without_debug_info, &source));
  LLVMModuleRef *module = parse(p, context, source);
  if (!jit_host_adopt(p, *module)) {
    const char *triple = LLVMGetTarget(*module);
    pool_fail(p, ADJIT_INVALID_IR, "%s is IR for another target (%s, data layout \"%s\"); compile it for %s",
              source.label, *triple ? triple : "no triple", LLVMGetDataLayoutStr(*module), jit_host_triple);
  }
  inlining_tag_module(p, *module);
  flang_identify(p, *module, jit_bitcode_writer(p, source));
  if (*program)
    link_into(p, program, module, source.label);
  else
    *program = take(module);
}
