// The C++ ABI and libstdc++. A mangled name spells out its parameters, so these rows need no types.
#include "ad/catalogue/catalogue.h"

#define STRING "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"
#define CONST_STRING "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"
#define STRINGBUF "_ZNSt7__cxx1115basic_stringbufIcSt11char_traitsIcESaIcEE"
#define STRINGSTREAM "_ZNSt7__cxx111?basic_*stringstreamIcSt11char_traitsIcESaIcEE"
#define STREAMBUF "_ZNSt15basic_streambufIcSt11char_traitsIcEE"
#define FILEBUF "_ZNSt13basic_filebufIcSt11char_traitsIcEE"
#define SYNCHRONISED "_ZN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEE"
#define FSTREAM "_ZNSt1?basic_*fstreamIcSt11char_traitsIcEE"
#define IOS "_ZNSt9basic_iosIcSt11char_traitsIcEE"
#define INSERTER "_ZStlsI*St13basic_ostreamI*"
#define EXTRACTOR "_ZStrsI*St13basic_istreamI*"

// clang-format off
#define COUNTED(kind) {.medium = RT_##kind, .at = 2, .count = 3, .extent = AD_AS_COUNTED}

const ad_external ad_cxx_rows[] = {
  {"_Znwm _Znam __cxa_allocate_exception", AD_ALLOCATE, "s", .type = "p(l)"},
  {"_Zn?mRKSt9nothrow_t", AD_ALLOCATE, .arguments = "s-"},
  {"_Zn?mSt11align_val_t _Zn?mSt11align_val_tRKSt9nothrow_t", AD_ALLOCATE, .arguments = "sa-"},
  {"_Zd?Pv _Zd?PvRKSt9nothrow_t __cxa_free_exception", AD_RELEASE, .type = "v(p) v(pp)"},
  {"_Zd?PvSt11align_val_t", AD_RELEASE, .arguments = "-a"},
  {"_Zd?Pvm _Zd?PvmSt11align_val_t", AD_RELEASE, .arguments = "-oa"},
  {"__dynamic_cast", .arguments = "p-", .type = "p(pppl)"},
  {"__cxa_guard_acquire __cxa_guard_release __cxa_guard_abort", .arguments = "w", .type = "?(p)"},
  {"_ZSt11_Hash_bytesPKvmm _ZNSt6chrono*3nowEv _ZNSaIcE*", .arguments = "-"},
  {"_ZNKSt8__detail20_Prime_rehash_policy*", .arguments = "w"},

  // What ad/models/exceptions.c does with the exceptions of compiled code.
  {"adjit_exception_* __cxa_begin_catch __cxa_end_catch __cxa_get_globals _Unwind_Resume_or_Rethrow",
   .type = "~(~)"},
  // The standard exceptions, whose only state is their text.
  {"_ZNSt#*_errorC?EPKc _ZNSt12out_of_rangeC?EPKc _ZNSt16invalid_argumentC?EPKc", .arguments = "b-",
   .from = AT(TEXT, 2), .to = AT(MESSAGE, 1)},
  {"_ZNSt#*_errorC?ERKNSt7__cxx11* _ZNSt12out_of_rangeC?ERKNSt7__cxx11* _ZNSt16invalid_argumentC?ERKNSt7__cxx11*",
   .arguments = "b-", .from = AT(STRING, 2), .to = AT(MESSAGE, 1)},
  {"_ZNSt*_errorC?E* _ZNSt*_errorD?Ev _ZNSt12out_of_range* _ZNSt16invalid_argument* _ZNSt9exceptionD?Ev "
   "_ZNSt*bad_*D1Ev _ZNSt*bad_*D2Ev _ZNKSt*4whatEv", .arguments = "b-"},

  // std::string, whose members are only declared before C++20. The first row's move nothing.
  {CONST_STRING "*find* " CONST_STRING "7compareE* " CONST_STRING "4sizeEv " CONST_STRING "6lengthEv "
   CONST_STRING "5emptyEv " CONST_STRING "8capacityEv " CONST_STRING "8max_sizeEv " CONST_STRING "*allocatorEv "
   CONST_STRING "*_M_check* " CONST_STRING "8_M_limitEmm " CONST_STRING "11_M_disjunctEPKc "
   CONST_STRING "11_M_is_localEv " STRING "10_S_compareEmm " STRING "16_M_get_allocatorEv", .arguments = "-"},
  {STRING "C?EOS4_* " STRING "4swapE*", .arguments = "rr-", .has_late_model = true},
  {STRING "aSEOS4_ " STRING "6assignEOS4_", .arguments = "tr", .has_late_model = true},
  {STRING "aSE* " STRING "pLE* " STRING "6appendE* " STRING "6assignE* " STRING "6insertEm* " STRING "5eraseEmm "
   STRING "7replaceE* " STRING "9_M_appendE* " STRING "10_M_replaceE* " STRING "14_M_replace_auxE*",
   .arguments = "t-", .has_late_model = true},
  {STRING "9_M_createE*", .arguments = "-w-", .has_late_model = true},
  {STRING "13_S_copy_chars* " STRING "7_S_copyE* " STRING "7_S_moveE* " STRING "9_S_assignE*", .arguments = "w-",
   .has_late_model = true},
  {CONST_STRING "4copyE*", .arguments = "-w-", .has_late_model = true},
  {STRING "1?_S_* " STRING "ixEm " STRING "2atEm", .has_late_model = true},
  {STRING "* " CONST_STRING "6substrE*", .arguments = "r-", .has_late_model = true},
  {CONST_STRING "*", .has_late_model = true},

  {"_ZSt8to_charsPcS_*", .arguments = "w-", .from = AT(VALUE, 3), .to = BETWEEN(CHARACTERS, 1, AD_RESULT),
   .converts = true},
  {"_ZSt10from_charsPKcS0_R?St12chars_format", .arguments = "p-n", .from = BETWEEN(NUMERAL, 1, 2),
   .to = AT(OBJECT, 3), .converts = true, .has_late_model = true},

  // Writing to a stream.
  {"_ZNSolsE? _ZNSo9_M_insertI?E*", .arguments = "b-", .from = AT(VALUE, 2), .to = AT(STREAM, 1), .converts = true},
  {INSERTER "St7complexI*", .arguments = "b-", .from = AT(OBJECT, 2), .to = AT(STREAM, 1), .converts = true},
  {"_ZNSo3putEc " INSERTER "S5_c " INSERTER "S5_a " INSERTER "S5_h", .arguments = "b-", .from = AT(VALUE, 2),
   .to = AT(STREAM, 1)},
  {"_ZNSo5writeEPKcl _ZNSo8_M_writeEPKcl", .arguments = "b-", .from = SIZED(BYTES, 2, 3), .to = AT(STREAM, 1)},
  {"_ZSt16__ostream_insertIc*", .arguments = "b-", .from = SIZED(CHARACTERS, 2, 3), .to = AT(STREAM, 1)},
  {INSERTER "S5_PK?", .arguments = "b-", .from = AT(TEXT, 2), .to = AT(STREAM, 1)},
  {"_ZStlsIc*St13basic_ostreamI*basic_stringI*", .arguments = "b-", .from = AT(STRING, 2), .to = AT(STREAM, 1)},
  {"_ZNSolsEPSt15basic_streambufI*", .arguments = "bw", .from = AT(STREAMBUF, 2), .to = AT(STREAM, 1)},
  {"_ZNSolsE* _ZNSo9_M_insertI* _ZNSo5flushEv _ZSt4endlIc* _ZSt4endsIc* _ZSt5flushIc*", .arguments = "b-",
   .to = AT(STREAM, 1)},
  {STREAMBUF "5sputnEPKcl " STREAMBUF "6xsputnEPKcl " FILEBUF "6xsputnEPKcl " SYNCHRONISED "6xsputnEPKcl", .arguments = "w-",
   .from = SIZED(BYTES, 2, 3), .to = AT(STREAMBUF, 1)},
  {STREAMBUF "5sputcEc " STREAMBUF "9sputbackcEc " STRINGBUF "8overflowEi " FILEBUF "8overflowEi",
   .arguments = "w-", .from = AT(VALUE, 2), .to = AT(STREAMBUF, 1)},

  // Reading from one.
  {"_ZNSirsERf _ZNSirsERd _ZNSirsERe _ZNSi10_M_extractIfE* _ZNSi10_M_extractIdE* _ZNSi10_M_extractIeE*",
   .arguments = "bn", .from = AT(STREAM, 1), .to = AT(OBJECT, 2), .converts = true, .has_late_model = true},
  {"_ZNSirsER? _ZNSi10_M_extractI?E* " EXTRACTOR "St7complexI*", .arguments = "bn", .from = AT(STREAM, 1),
   .to = AT(OBJECT, 2), .converts = true},
  {"_ZNSi3getERc _ZStrsIc*RS3_", .arguments = "bn", .from = AT(STREAM, 1), .to = AT(OBJECT, 2)},
  {"_ZSt7getlineIc* _ZStrsIc*basic_string*", .arguments = "br-", .from = AT(STREAM, 1), .to = AT(STRING, 2)},
  {"_ZNSi3getEv _ZNSi4peekEv", .arguments = "w", .from = AT(STREAM, 1), .to = AT(VALUE, AD_RESULT)},
  {"_ZNSi4readEPcl _ZNSi8readsomeEPcl", .arguments = "bw-", .from = AT(STREAM, 1), .to = COUNTED(BYTES)},
  {"_ZNSi3getEPcl* _ZNSi7getlineEPcl* _ZSt17__istream_extractRSiPcl", .arguments = "bw-", .from = AT(STREAM, 1),
   .to = SIZED(TEXT, 2, 3)},
  {"_ZNSirsEPSt15basic_streambufI* _ZNSi3getERSt15basic_streambufI*", .arguments = "bw-", .from = AT(STREAM, 1),
   .to = AT(STREAMBUF, 2)},
  {STREAMBUF "5sgetnEPcl " STREAMBUF "6xsgetnEPcl " FILEBUF "6xsgetnEPcl " SYNCHRONISED "6xsgetnEPcl", .arguments = "ww-",
   .from = AT(STREAMBUF, 1), .to = FILLED(BYTES, 2, 3)},
  {STREAMBUF "5sgetcEv " STREAMBUF "6sbumpcEv " STREAMBUF "6snextcEv " STREAMBUF "7sungetcEv " STREAMBUF "5uflowEv "
   STRINGBUF "9underflowEv " FILEBUF "9underflowEv", .arguments = "w", .from = AT(STREAMBUF, 1),
   .to = AT(VALUE, AD_RESULT)},

  // A string as a stream's whole contents.
  {"_ZNKSt7__cxx1115basic_stringbufIc*3strEv _ZNKRSt7__cxx1115basic_stringbufIc*3strEv", .arguments = "r-",
   .from = AT(STREAMBUF, 2), .to = AT(STRING, 1)},
  {"_ZNKSt7__cxx111?basic_*stringstreamIc*3strEv _ZNKRSt7__cxx111?basic_*stringstreamIc*3strEv", .arguments = "r-",
   .from = AT(STREAM, 2), .to = AT(STRING, 1)},
  {STRINGBUF "C?ERKNS_12basic_stringI* " STRINGBUF "3strERKNS_12basic_stringI*", .arguments = "w-",
   .from = AT(STRING, 2), .to = AT(STREAMBUF, 1), .replaces = true},
  {STRINGSTREAM "C1ERKNS_12basic_stringI* " STRINGSTREAM "3strERKNS_12basic_stringI*", .arguments = "w-",
   .from = AT(STRING, 2), .to = AT(STREAM, 1), .replaces = true},

  // Inline code reads a file's buffer directly, so the buffer takes on the file's taint where reading may start.
  {FILEBUF "4openE*", .arguments = "w-", .to = AT(STREAMBUF, 1), .replaces = true},
  {FSTREAM "4openE* " FSTREAM "C1EPKc* " FSTREAM "C1ERKNSt7__cxx11*", .arguments = "w-", .to = AT(STREAM, 1),
   .replaces = true},
  {"_ZNSi5seekgE*", .arguments = "b-", .to = AT(STREAM, 1)},

  {"_ZNSt12__basic_fileIcE?xs*", .kind = AD_UNKNOWN},

  // The rest of the streams, and the facets that they consult. A stream's members name their own buffers.
  {STREAMBUF "4setgE* " STREAMBUF "4setpE*", .arguments = "ww", .opens = AT(BYTES, 2)},
  {IOS "4initE* " IOS "5rdbufEP* _ZNS?C1EPSt15basic_streambufI*", .arguments = "ww", .opens = AT(STREAMBUF, 2)},
  {"_ZNSi6ignoreE* _ZNSi5ungetEv _ZSt2wsIc* _ZNSo* " INSERTER " _ZSt16__ostream_insertIw* _ZSt4endlIw* "
   "_ZSt5flushIw*", .arguments = "b-"},
  {"_ZNKSt5ctypeIcE* _ZNSt9basic_iosIc* _ZNSt8ios_base* _ZNSt6locale* " STRINGSTREAM "* " STRINGBUF "* " FSTREAM "* "
   FILEBUF "* " STREAMBUF "* _ZNSt12__basic_fileIcE* _ZNSdD?Ev _ZNSiD?Ev", .arguments = "w-"},
  {"_ZNKSt7__cxx111?basic_*string*Iw*3strEv", .arguments = "r-"},
  {"_ZNKSt9basic_iosIc* _ZNKSt8ios_base* _ZNKSt1?basic_f*Ic* _ZNKSt15basic_streambufIc*", .arguments = "-"},
  {.names = NULL},
};
// clang-format on
