// IR from another LLVM than adjit's own, and from each version of flang.
#include "tests/support/support.h"

#include <llvm/Config/llvm-config.h>

static void assert_names_both(adjit_status status, const char *theirs) {
  assert_fails(status, ADJIT_INVALID_IR, theirs);
  assert_contains(adjit_last_error(), "adjit's LLVM " LLVM_VERSION_STRING);
}

// These are the first bytes of what clang 22.1.8 and rustc 1.95 write, with the major version's digits
// changed.
TEST(bitcode_from_a_later_llvm_is_refused_with_both_versions) {
  static const unsigned char abbreviated[] = {
      0x42, 0x43, 0xc0, 0xde, 0x35, 0x14, 0x0,  0x0,  0x5, 0x0,  0x0,  0x0,  0x62, 0xc, 0x30, 0x24,
      0x4a, 0x59, 0xbe, 0x66, 0x6f, 0xfb, 0xb5, 0xcf, 0xb, 0x51, 0x80, 0x4c, 0x1,  0x0, 0x0,  0x0};
  static const unsigned char spelt_out[] = {
      0x42, 0x43, 0xc0, 0xde, 0x35, 0x14, 0x0,  0x0,  0xe,  0x0,  0x0,  0x0,  0x62, 0xc,  0x30, 0x1c, 0x41,
      0xc7, 0xa,  0xac, 0x60, 0xb,  0xad, 0x90, 0x7,  0x72, 0xe0, 0x6,  0x71, 0xe0, 0x6,  0x72, 0xd0, 0x6,
      0xf2, 0x50, 0xf,  0xf3, 0x40, 0xf,  0x6d, 0x10, 0x7,  0x6e, 0x90, 0x7,  0x75, 0xe0, 0x6,  0x70, 0xd0,
      0x6,  0xf3, 0x40, 0xf,  0xe1, 0x20, 0xe,  0xec, 0x50, 0xe,  0x42, 0x14, 0x20, 0x53, 0x0,  0x0,  0x0};
  assert_names_both(adjit_program_add_ir(empty_program(), abbreviated, sizeof abbreviated, "new.bc"),
                    "new.bc comes from LLVM 92.1.8,");
  assert_names_both(adjit_program_add_ir(empty_program(), spelt_out, sizeof spelt_out, "new.bc"),
                    "new.bc comes from LLVM 92.1.2,");
  for (size_t size = 1; size < sizeof spelt_out; size++)
    assert_int_equal(adjit_program_add_ir(empty_program(), spelt_out, size, NULL), ADJIT_INVALID_IR);
}

#define FROM_CLANG_92 "!llvm.ident = !{!0}\n!0 = !{!\"clang version 92.0.1 (1)\"}\n"

TEST(text_from_a_later_llvm_is_taken_if_it_parses) {
  assert_ok(add_text(empty_program(), "define void @f() { ret void }\n" FROM_CLANG_92));
  assert_names_both(add_text(empty_program(), "define void @f() novel { ret void }\n" FROM_CLANG_92),
                    "comes from LLVM 92.0.1,");
  assert_fails(add_text(empty_program(), "define void @f() novel { ret void }"), ADJIT_INVALID_IR,
               "as LLVM " LLVM_VERSION_STRING " reads it");
}

#define FROM_FLANG(version) "!llvm.ident = !{!0}\n!0 = !{!\"flang version " #version ".1.0\"}\n"

// Allocates two doubles, and returns x times their stride. `stream` is what flang 22 passes and flang 19
// doesn't.
static const char *allocating(const char *result, const char *stream, int category, const char *signature) {
  return format(
      "declare %1$s @_FortranAAllocatableInitIntrinsicForAllocate(ptr, i32, i32, i32, i32)\n"
      "declare %1$s @_FortranAAllocatableSetBounds(ptr, i32, i64, i64)\n"
      "declare i32 @_FortranAAllocatableAllocate(ptr, %2$s i1, ptr, ptr, i32)\n"
      "declare void @free(ptr)\n"
      "define double @f(double %%x) {\n"
      "  %%d = alloca {ptr, i64, i32, i8, i8, i8, i8, [1 x [3 x i64]]}\n"
      "  store [6 x i64] zeroinitializer, ptr %%d\n"
      "  call %1$s @_FortranAAllocatableInitIntrinsicForAllocate(ptr %%d, i32 %3$d, i32 8, i32 1, i32 0)\n"
      "  call %1$s @_FortranAAllocatableSetBounds(ptr %%d, i32 0, i64 1, i64 2)\n"
      "  call i32 @_FortranAAllocatableAllocate(ptr %%d, %4$s i1 0, ptr null, ptr null, i32 0)\n"
      "  %%base = load ptr, ptr %%d  call void @free(ptr %%base)\n"
      "  %%at = getelementptr i8, ptr %%d, i64 40  %%stride = load i64, ptr %%at\n"
      "  %%k = sitofp i64 %%stride to double  %%y = fmul double %%k, %%x  ret double %%y\n}\n%5$s",
      result, *stream ? "ptr," : "", category, stream, signature);
}

#define SLOPE "Reverse, Active, Active"

// The category 2 is complex to flang 19, and real to flang 22.
TEST(each_flangs_runtime_has_its_own_signatures_and_categories) {
  assert_close(slope_at(compile(program_of_ir(allocating("{}", "", 2, "")), "f", SLOPE), 1), 16);
  assert_close(
      slope_at(compile(program_of_ir(allocating("void", "ptr null,", 2, FROM_FLANG(22))), "f", SLOPE), 1), 8);
}

TEST(an_unknown_flang_is_refused_by_name_where_its_descriptors_matter) {
  assert_fails(try_compile(program_of_ir(allocating("void", "ptr null,", 2, FROM_FLANG(21))), "f", SLOPE),
               ADJIT_NOT_DIFFERENTIABLE, "of flang 21");
  adjit_program *mixed = program_of_ir(allocating("{}", "", 2, ""));
  assert_ok(add_text(mixed, "define double @g(double %x) { ret double %x }\n" FROM_FLANG(22)));
  assert_fails(try_compile(mixed, "f", SLOPE), ADJIT_NOT_DIFFERENTIABLE, "mixes flang 19 with flang 22");
  assert_close(slope_at(compile(mixed, "g", SLOPE), 1), 1);
}

TEST(a_constant_that_only_an_older_llvm_reads_is_not_called_damage) {
  const adjit_status status =
      add_text(empty_program(), "@size = constant i64 mul (i64 ptrtoint (ptr @size to i64), i64 5)");
  assert_fails(status, LLVM_VERSION_MAJOR == 19 ? ADJIT_OK : ADJIT_INVALID_IR,
               LLVM_VERSION_MAJOR == 19 ? "" : "comes from an older LLVM");
}
