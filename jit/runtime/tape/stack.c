// Keeps generated code within its stack. LLVM calls `adjit_rt_probe` before it takes a frame or an alloca
// that ad/lower/stack.c has asked it to check, and that compares the new top with the limit.
#include "jit/runtime/tape/stack.h"

#include "jit/runtime/tape/state.h"

#include <cpuid.h>
#include <errno.h>

// A coroutine's stack ends no later than its mapping does. What is remembered of either kind is asked again
// before it fails a call. Empty if the system won't say.
static address_range stack_around(uintptr_t here, uintptr_t wanted) {
  static _Thread_local address_range mapping;
  if (range_holds(thread_stack(), here)) return thread_stack_ask();
  if (!range_holds(mapping, here) || wanted < limit_within(mapping) || !tape_is_mapped(mapping))
    tape_mapping_of(here, &mapping);
  return mapping;
}

static void check_stack(uintptr_t wanted) {
  const int saved = errno; // the function may be about to read it
  const address_range stack = stack_around((uintptr_t)__builtin_frame_address(0), wanted);
  errno = saved;
  tape_exchange_stack_limit(limit_within(stack));
  if (wanted >= limit_within(stack)) return;
  error_set(ADJIT_LIMIT,
            "needs more than the %zu KiB of its stack, as its recursion is too deep or its local variables "
            "are too large; call it on a thread with a larger stack, or use a smaller width",
            (size_t)(stack.high - stack.low) >> 10);
  tape_fail_at_limit(error_message());
}

static bool has_xsave;

__attribute__((constructor)) static void look_for_xsave(void) {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  has_xsave = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_OSXSAVE;
}

// The size is in rax, and only the flags may change. Where rax is in use, LLVM first pushes it and takes 8
// from the size, so an empty frame asks for -8. Past the limit, this saves the registers that C may change,
// up to AVX-512's, and asks `check_stack`. The header of xsave's area must start as zeros.
// clang-format off
__attribute__((naked, used)) void adjit_rt_probe(void) {
  __asm__("push %%rdi; lea 8(%%rax), %%rdi; sub %%rsp, %%rdi; jae 1f; neg %%rdi\n"
          "cmp " STACK_LIMIT ", %%rdi; jb 2f\n"
          "pop %%rdi; ret\n"
          "1: xor %%edi, %%edi\n"
          "2: push %%rbp; mov %%rsp, %%rbp\n"
          ".irp r, rax, rcx, rdx, rsi, r8, r9, r10, r11; push %%\\r; .endr\n"
          "sub $2688, %%rsp; and $-64, %%rsp\n"
          ".irp at, 512, 520, 528, 536, 544, 552, 560, 568; movq $0, \\at(%%rsp); .endr\n"
          "cmpb $0, %1; je 3f\n"
          "mov $0xe7, %%eax; xor %%edx, %%edx; xsave (%%rsp); call %P0\n"
          "mov $0xe7, %%eax; xor %%edx, %%edx; xrstor (%%rsp); jmp 4f\n"
          "3: fxsave (%%rsp); call %P0; fxrstor (%%rsp)\n"
          "4: lea -64(%%rbp), %%rsp\n"
          ".irp r, r11, r10, r9, r8, rsi, rdx, rcx, rax, rbp, rdi; pop %%\\r; .endr\n"
          "ret"
          : : "X"(check_stack), "m"(has_xsave));
}
// clang-format on
