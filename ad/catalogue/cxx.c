// The C++ ABI, libstdc++ and libc++. A mangled name spells out its parameters, so these rows need no types.
#include "ad/catalogue/catalogue.h"

#define STRING "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"
#define CONST_STRING "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"
#define STRINGBUF "_ZNSt7__cxx1115basic_stringbufIcSt11char_traitsIcESaIcEE"
#define STRINGSTREAM "_ZNSt7__cxx111?basic_*stringstreamIcSt11char_traitsIcESaIcEE"
#define STREAMBUF "_ZNSt15basic_streambufIcSt11char_traitsIcEE"
#define CONST_STREAMBUF "_ZNKSt15basic_streambufIcSt11char_traitsIcEE"
#define FILEBUF "_ZNSt13basic_filebufIcSt11char_traitsIcEE"
#define SYNCHRONISED "_ZN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEE"
#define FSTREAM "_ZNSt1?basic_*fstreamIcSt11char_traitsIcEE"
#define IOS "_ZNSt9basic_iosIcSt11char_traitsIcEE"
#define LIBCXX_OSTREAM "_ZNSt3__113basic_ostreamIcNS_11char_traitsIcEEE"
#define A_STRING "NS_12basic_stringI* " // as a parameter
#define INSERTER "_ZStlsI*St13basic_ostreamI*"
#define EXTRACTOR "_ZStrsI*St13basic_istreamI*"

// clang-format off
#define COUNTED(kind) {.medium = RT_##kind, .at = 2, .count = 3, .extent = AD_AS_COUNTED}
#define INSERTS(...) RETURNS_CHANGED(1), .from = __VA_ARGS__, .to = AT(STREAM, 1)
#define REPLACES(kind, source, argument) \
  .from = {.medium = RT_##source, .at = (argument)}, .to = {.medium = RT_##kind, .at = 1}, .replaces = true
#define EXTRACTS_NUMBER RETURNS_CHANGED(1), .writes_number = FROM(2), .from = AT(STREAM, 1), .to = AT(OBJECT, 2)

const ad_external ad_cxx_rows[] = {
  {"_Znwm _Znam __cxa_allocate_exception", AD_ALLOCATE, .type = "ptr(i64)", .size = ARG(1)},
  {"_Zn?mRKSt9nothrow_t", AD_ALLOCATE, .size = ARG(1)},
  {"_Zn?mSt11align_val_t _Zn?mSt11align_val_tRKSt9nothrow_t", AD_ALLOCATE, .size = ARG(1), .alignment = ARG(2)},
  {"_Zd?Pv _Zd?PvRKSt9nothrow_t __cxa_free_exception", AD_RELEASE, .type = "void(ptr) | void(ptr, ptr)"},
  {"_Zd?PvSt11align_val_t", AD_RELEASE, .alignment = ARG(2)},
  {"_Zd?Pvm _Zd?PvmSt11align_val_t", AD_RELEASE, .old_size = ARG(2), .alignment = ARG(3)},
  {"__dynamic_cast", .type = "ptr(ptr, ptr, ptr, i64)", .returns_into = ARG(1)},
  {"__cxa_guard_acquire __cxa_guard_release __cxa_guard_abort", .type = "any(ptr)", .writes = ARG(1)},
  {"_ZSt11_Hash_bytesPKvmm _ZNSt6chrono*3nowEv _ZNSaIcE*", .kind = AD_INACTIVE},
  {"_ZNKSt8__detail20_Prime_rehash_policy*", .writes = FROM(1)},
  {"_ZNSt13random_device* _ZNSi5tellgEv _ZNSi4syncEv _ZNSt7__cxx118numpunctIcE* _ZNSt6locale5facetD?Ev", .writes = ARG(1)},
  {"_ZSt9use_facetI* _ZSt9has_facetI* _ZNKSt6locale2id5_M_idEv _ZNKSt6localeeqERKS_ _ZNKSt13random_device* "
   "_ZNSt6thread20hardware_concurrencyEv _ZSt#__throw_*", .kind = AD_INACTIVE},

  // libc++, but for what ad/models/libcxx*.c have. What becomes of a stream's text isn't followed.
  {"_ZNSt3__112__next_primeEm _ZNSt3__113__hash_memoryEPKvm _ZNSt3__16chrono*3nowEv _ZNSt3__119__shared_weak_countD?Ev "
   "_ZNSt3__114__shared_countD?Ev _ZNKSt3__112basic_stringIc*find* _ZNKSt3__112basic_stringIc*7compareE*", .kind = AD_INACTIVE},
  {"_ZNSt3__15mutex* _ZNSt3__115recursive_mutex* _ZNSt3__119__shared_mutex_base* _ZNSt3__113random_device* "
   "_ZNSt3__16__sortIRNS_6__lessI*", .writes = ARG(1)},
  {"_ZNSt3__119__shared_weak_count4lockEv", RETURNS_CHANGED(1)},
  {"_ZNSt3__1?sto*basic_stringIc*", .writes = ARG(2), .from = AT(ANY_MEMORY, 1), .to = AT(VALUE, AD_RESULT),
   .converts = true},
  {LIBCXX_OSTREAM "lsE?", RETURNS_CHANGED(1), .from = AT(VALUE, 2), .to = AT(OWN_STREAMBUFS, 0), .converts = true},

  // What ad/models/exceptions.c does with the exceptions of compiled code.
  {"adjit_exception_* __cxa_begin_catch __cxa_end_catch __cxa_get_globals _Unwind_Resume_or_Rethrow",
   .type = "plain(plain*)"},
  // The standard exceptions, whose only state is their text.
  {"_ZNSt#*_errorC?EPKc _ZNSt12out_of_rangeC?EPKc _ZNSt16invalid_argumentC?EPKc", RETURNS_CHANGED(1),
   .from = AT(TEXT, 2), .to = AT(MESSAGE, 1)},
  {"_ZNSt#*_errorC?ERKNSt7__cxx11* _ZNSt12out_of_rangeC?ERKNSt7__cxx11* _ZNSt16invalid_argumentC?ERKNSt7__cxx11*",
   RETURNS_CHANGED(1), .from = AT(STRING, 2), .to = AT(MESSAGE, 1)},
  {"_ZNSt*_errorC?E* _ZNSt*_errorD?Ev _ZNSt12out_of_range* _ZNSt16invalid_argument* _ZNSt9exceptionD?Ev "
   "_ZNSt*bad_*D1Ev _ZNSt*bad_*D2Ev _ZNKSt*4whatEv", RETURNS_CHANGED(1)},

  // std::string, whose members are only declared before C++20. The first row's move nothing.
  {CONST_STRING "*find* " CONST_STRING "7compareE* " CONST_STRING "4sizeEv " CONST_STRING "6lengthEv "
   CONST_STRING "5emptyEv " CONST_STRING "8capacityEv " CONST_STRING "8max_sizeEv " CONST_STRING "*allocatorEv "
   CONST_STRING "*_M_check* " CONST_STRING "8_M_limitEmm " CONST_STRING "11_M_disjunctEPKc "
   CONST_STRING "11_M_is_localEv " STRING "10_S_compareEmm " STRING "16_M_get_allocatorEv", .kind = AD_INACTIVE},
  {STRING "C?EOS4_* " STRING "4swapE*", .owns_text = ARG(1) | ARG(2), .has_on_demand_model = true},
  {STRING "aSEOS4_ " STRING "6assignEOS4_", .owns_text = FROM(1), .returns = ARG(1), .has_on_demand_model = true},
  {STRING "aSE* " STRING "pLE* " STRING "6appendE* " STRING "6assignE* " STRING "6insertEm* " STRING "5eraseEmm "
   STRING "7replaceE* " STRING "9_M_appendE* " STRING "10_M_replaceE* " STRING "14_M_replace_auxE*",
   .owns_text = ARG(1), .returns = ARG(1), .has_on_demand_model = true},
  {STRING "9_M_createE*", .writes = ARG(2), .has_on_demand_model = true},
  {STRING "13_S_copy_chars* " STRING "7_S_copyE* " STRING "7_S_moveE* " STRING "9_S_assignE*", .writes = ARG(1),
   .has_on_demand_model = true},
  {CONST_STRING "4copyE*", .writes = ARG(2), .has_on_demand_model = true},
  {STRING "1?_S_* " STRING "ixEm " STRING "2atEm", .has_on_demand_model = true},
  {STRING "* " CONST_STRING "6substrE*", .owns_text = ARG(1), .has_on_demand_model = true},
  {CONST_STRING "*", .has_on_demand_model = true},

  {"_ZSt8to_charsPcS_*", RETURNS_CHANGED(1), .from = AT(VALUE, 3), .to = BETWEEN(CHARACTERS, 1, AD_RESULT),
   .converts = true},
  {"_ZSt10from_charsPKcS0_R?St12chars_format", .writes_number = FROM(3), .returns_into = ARG(1),
   .from = BETWEEN(NUMERAL, 1, 2), .to = AT(OBJECT, 3), .converts = true, .has_on_demand_model = true},

  // Writing to a stream.
  {"_ZNSolsE? _ZNSo9_M_insertI?E*", INSERTS(AT(VALUE, 2)), .converts = true},
  {INSERTER "St7complexI*", INSERTS(AT(OBJECT, 2)), .converts = true},
  {"_ZNSo3putEc " INSERTER "S5_c " INSERTER "S5_a " INSERTER "S5_h", INSERTS(AT(VALUE, 2))},
  {"_ZNSo5writeEPKcl _ZNSo8_M_writeEPKcl", INSERTS(SIZED(BYTES, 2, 3))},
  {"_ZSt16__ostream_insertIc*", INSERTS(SIZED(CHARACTERS, 2, 3))},
  {INSERTER "S5_PK?", INSERTS(AT(TEXT, 2))},
  {"_ZStlsIc*St13basic_ostreamI*basic_stringI*", INSERTS(AT(STRING, 2))},
  {"_ZNSolsEPSt15basic_streambufI*", .writes = FROM(1), .returns_into = ARG(1), .from = AT(STREAMBUF, 2),
   .to = AT(STREAM, 1)},
  {"_ZNSolsE* _ZNSo9_M_insertI* _ZNSo5flushEv _ZSt4endlIc* _ZSt4endsIc* _ZSt5flushIc*", RETURNS_CHANGED(1),
   .to = AT(STREAM, 1)},
  {STREAMBUF "5sputnEPKcl " STREAMBUF "6xsputnEPKcl " FILEBUF "6xsputnEPKcl " SYNCHRONISED "6xsputnEPKcl",
   .writes = ARG(1), .from = SIZED(BYTES, 2, 3), .to = AT(STREAMBUF, 1)},
  {STREAMBUF "5sputcEc " STREAMBUF "9sputbackcEc " STRINGBUF "8overflowEi " FILEBUF "8overflowEi", .writes = ARG(1),
   .from = AT(VALUE, 2), .to = AT(STREAMBUF, 1)},

  // Reading from one.
  {"_ZNSirsERf _ZNSirsERd _ZNSirsERe _ZNSi10_M_extractIfE* _ZNSi10_M_extractIdE* _ZNSi10_M_extractIeE*",
   EXTRACTS_NUMBER, .converts = true, .has_on_demand_model = true},
  {"_ZNSirsER? _ZNSi10_M_extractI?E* " EXTRACTOR "St7complexI*", EXTRACTS_NUMBER, .converts = true},
  {"_ZNSi3getERc _ZStrsIc*RS3_", EXTRACTS_NUMBER},
  {"_ZSt7getlineIc* _ZStrsIc*basic_string*", RETURNS_CHANGED(1), .owns_text = ARG(2), .from = AT(STREAM, 1),
   .to = AT(STRING, 2)},
  {"_ZNSi3getEv _ZNSi4peekEv", .writes = FROM(1), .from = AT(STREAM, 1), .to = AT(VALUE, AD_RESULT)},
  {"_ZNSi4readEPcl _ZNSi8readsomeEPcl", .writes = ARG(1) | ARG(2), .returns_into = ARG(1), .from = AT(STREAM, 1),
   .to = COUNTED(BYTES)},
  {"_ZNSi3getEPcl* _ZNSi7getlineEPcl* _ZSt17__istream_extractRSiPcl", .writes = ARG(1) | ARG(2), .returns_into = ARG(1),
   .from = AT(STREAM, 1), .to = SIZED(TEXT, 2, 3)},
  {"_ZNSirsEPSt15basic_streambufI* _ZNSi3getERSt15basic_streambufI*", .writes = ARG(1) | ARG(2), .returns_into = ARG(1),
   .from = AT(STREAM, 1), .to = AT(STREAMBUF, 2)},
  {STREAMBUF "5sgetnEPcl " STREAMBUF "6xsgetnEPcl " FILEBUF "6xsgetnEPcl " SYNCHRONISED "6xsgetnEPcl",
   .writes = ARG(1) | ARG(2), .from = AT(STREAMBUF, 1), .to = FILLED(BYTES, 2, 3)},
  {STREAMBUF "5sgetcEv " STREAMBUF "6sbumpcEv " STREAMBUF "6snextcEv " STREAMBUF "7sungetcEv " STREAMBUF "5uflowEv "
   STRINGBUF "9underflowEv " FILEBUF "9underflowEv", .writes = FROM(1), .from = AT(STREAMBUF, 1),
   .to = AT(VALUE, AD_RESULT)},

  // A string or another stream as a stream's whole contents. A base's constructor takes a table second.
  {"_ZNKSt7__cxx1115basic_stringbufIc*3strEv _ZNKRSt7__cxx1115basic_stringbufIc*3strEv", .owns_text = ARG(1),
   .from = AT(STREAMBUF, 2), .to = AT(STRING, 1)},
  {"_ZNKSt7__cxx111?basic_*stringstreamIc*3strEv _ZNKRSt7__cxx111?basic_*stringstreamIc*3strEv", .owns_text = ARG(1),
   .from = AT(STREAM, 2), .to = AT(STRING, 1)},
  {"_ZNOSt7__cxx1115basic_stringbufIc*3strEv", .writes = ARG(2), .owns_text = ARG(1), .from = AT(STREAMBUF, 2),
   .to = AT(STRING, 1)},
  {"_ZNOSt7__cxx111?basic_*stringstreamIc*3strEv", .writes = ARG(2), .owns_text = ARG(1), .from = AT(STREAM, 2),
   .to = AT(STRING, 1)},
  {STRINGBUF "C?ERK" A_STRING STRINGBUF "3strERK" A_STRING, .writes = ARG(1), REPLACES(STREAMBUF, STRING, 2)},
  {STRINGBUF "C?EO" A_STRING STRINGBUF "3strEO" A_STRING, .writes = ARG(1), .owns_text = ARG(2),
   REPLACES(STREAMBUF, STRING, 2)},
  {STRINGSTREAM "C1ERK" A_STRING STRINGSTREAM "3strERK" A_STRING, .writes = ARG(1), REPLACES(STREAM, STRING, 2)},
  {STRINGSTREAM "C1EO" A_STRING STRINGSTREAM "3strEO" A_STRING, .writes = ARG(1), .owns_text = ARG(2),
   REPLACES(STREAM, STRING, 2)},
  {STRINGSTREAM "C2ERK" A_STRING, .writes = ARG(1), REPLACES(STREAM, STRING, 3)},
  {STRINGSTREAM "C2EO" A_STRING, .writes = ARG(1), .owns_text = ARG(3), REPLACES(STREAM, STRING, 3)},
  {STRINGSTREAM "C1EOS4_ " STRINGSTREAM "aSEOS4_", .writes = FROM(1), .returns = ARG(1), REPLACES(STREAM, STREAM, 2)},
  // These move text in ways that no port describes, and no model serves them, so they refuse an active number's.
  {STRINGSTREAM "C2EOS4_ " STRINGSTREAM "4swapE* " STRINGBUF "C?EOS4_* " STRINGBUF "aSEOS4_ " STRINGBUF "4swapE*",
   .writes = FROM(1), .opens = AT(OBJECT, 1), .has_on_demand_model = true},
  {"_ZNKSt7__cxx111?basic_*string*Ic*4viewEv", .opens = AT(OBJECT, 1), .keeps = AT(OBJECT, 1), .has_on_demand_model = true},

  // Inline code reads a file's buffer directly, so the buffer takes on the file's taint where reading may start.
  {FILEBUF "4openE*", .writes = ARG(1), .to = AT(STREAMBUF, 1), .replaces = true},
  {FSTREAM "4openE* " FSTREAM "C1EPKc* " FSTREAM "C1ERKNSt7__cxx11*", .writes = ARG(1), .to = AT(STREAM, 1),
   .replaces = true},
  {"_ZNSi5seekgE*", RETURNS_CHANGED(1), .to = AT(STREAM, 1)},

  {"_ZNSt12__basic_fileIcE?xs*", .kind = AD_UNKNOWN},
  {"_ZNSt10filesystem9copy_fileE* _ZNSt10filesystem4copyE*", AD_UNKNOWN, .to = AT(PROCESS, 0)}, // as `cp` would

  // The rest of the streams, and the facets that they consult. A stream's members name their own buffers.
  {STREAMBUF "4setgE* " STREAMBUF "4setpE* " STREAMBUF "9pubsetbufE* " STRINGBUF "6setbufE* " FILEBUF "6setbufE*",
   .writes = FROM(1), .opens = AT(BYTES, 2)},
  {IOS "4initE* " IOS "5rdbufEP* _ZNS?C1EPSt15basic_streambufI*", .writes = FROM(1), .opens = AT(STREAMBUF, 2)},
  {"_ZNSi6ignoreE* _ZNSi5ungetEv _ZSt2wsIc* _ZNSo* " INSERTER " _ZSt16__ostream_insertIw* _ZSt4endlIw* "
   "_ZSt5flushIw*", RETURNS_CHANGED(1)},
  {"_ZNKSt5ctypeIcE*EPK?S2_* _ZNKSt5ctypeIcE*EPcPKc", .writes = FROM(1), .has_on_demand_model = true},
  {"_ZNKSt5ctypeIcE* _ZNKSt8ios_base6getlocEv " CONST_STREAMBUF "6getlocEv _ZNSt9basic_iosIc* _ZNSt8ios_base* "
   "_ZNSt6locale* " STRINGSTREAM "* " STRINGBUF "* " FSTREAM "* " FILEBUF "* " STREAMBUF "* _ZNSt12__basic_fileIcE* "
   "_ZNSdD?Ev _ZNSiD?Ev", .writes = ARG(1)},
  {"_ZNKSt7__cxx111?basic_*string*Iw*3strEv", .owns_text = ARG(1)},
  {"_ZNKSt9basic_iosIc* _ZNKSt8ios_base* _ZNKSt1?basic_f*Ic* _ZNKSt15basic_streambufIc*", .kind = AD_INACTIVE},
  {.names = NULL},
};
// clang-format on
