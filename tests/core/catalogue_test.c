// How a row of the catalogue is matched with a function's name and type.
#include "ad/catalogue/catalogue.h"
#include "tests/support/support.h"

#include <regex.h>

static void dispose_context(void *llvm) { LLVMContextDispose(llvm); }

static void match_rows(pool *p, void *unused) {
  (void)unused;
  LLVMContextRef llvm = LLVMContextCreate();
  pool_defer(p, dispose_context, llvm);
  const ad_context ad = ad_new_context(p, LLVMModuleCreateWithNameInContext("", llvm), NULL);
  LLVMTypeRef words[] = {ad.pointer, ad.i64, ad.i8}, mixed[] = {ad.pointer, ad.f32};
  LLVMValueRef plain = LLVMAddFunction(ad.module, "get16_x", LLVMFunctionType(ad.i32, words, 3, false)),
               real = LLVMAddFunction(ad.module, "real", LLVMFunctionType(ad.f64, mixed, 2, false)),
               variadic = LLVMAddFunction(ad.module, "variadic", LLVMFunctionType(ad.i32, words, 1, true));
  const struct {
    ad_external row;
    bool plain, real, variadic;
  } types[] = {{{.type = "i32(ptr, i64, iN)"}, true, false, false},
               {{.type = "i32(ptr, i64)"}, false, false, false},
               {{.type = "i32(ptr, i64, iN, any)"}, false, false, false},
               {{.type = "any(plain*)"}, true, false, false},
               {{.type = "plain(ptr, i64, iN, plain*)"}, true, false, false},
               {{.type = "plain(ptr, any)"}, false, false, false},
               {{.type = "i32(ptr)"}, false, false, false},
               {{.type = "real(ptr, real) | i32(ptr, ...)"}, false, true, true},
               {{.type = NULL}, true, true, true}};
  for (size_t i = 0; i < COUNT(types); i++) {
    assert_int_equal(ad_row_fits(&ad, &types[i].row, plain), types[i].plain);
    assert_int_equal(ad_row_fits(&ad, &types[i].row, real), types[i].real);
    assert_int_equal(ad_row_fits(&ad, &types[i].row, variadic), types[i].variadic);
  }
  assert_true(ad_row_names(&(ad_external){.names = "put get#_?"}, plain));
  assert_false(ad_row_names(&(ad_external){.names = "get get# get16_# get16_x? *y"}, plain));
}

TEST(a_row_matches_only_the_names_and_types_that_it_spells) { assert_ok(pool_run(match_rows, NULL)); }

// A misspelt type would match nothing, and its functions would be refused.
TEST(each_librarys_types_are_well_formed) {
#define WORD "(void|ptr|real|i32|i64|iN|struct|any|plain)"
#define TYPE WORD "\\(((" WORD ", )*(" WORD "|plain\\*|\\.\\.\\.))?\\)"
  const ad_external *const tables[] = {ad_libc_rows, ad_cxx_rows, ad_fortran_rows};
  regex_t grammar;
  assert_int_equal(regcomp(&grammar, "^" TYPE "( \\| " TYPE ")*$", REG_EXTENDED | REG_NOSUB), 0);
  for (size_t i = 0; i < COUNT(tables); i++)
    for (const ad_external *row = tables[i]; row->names; row++)
      if (row->type && regexec(&grammar, row->type, 0, NULL, 0)) fail_msg("%s: %s", row->names, row->type);
  regfree(&grammar);
}
