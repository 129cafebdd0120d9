// The C library and POSIX, as glibc has them on x86-64. Rust's library reaches the system through these too.
#include "ad/catalogue/catalogue.h"

// clang-format off
#define ITEMS(argument, size, number, how) \
  {.medium = RT_BYTES, .at = (argument), .count = (number), .unit = (size), .extent = (how)}
#define PRINTS_TEXT(by, room) .writes = ARG(1), .format = (by), .to = SIZED(TEXT, 1, room)
#define STANDARD_ERROR {.medium = RT_DESCRIPTOR, .fixed = 2}
#define PARSES .from = AT(NUMERAL, 1), .to = AT(VALUE, AD_RESULT), .converts = true, .no_numbers = true

const ad_external ad_libc_rows[] = {
  {"setjmp _setjmp sigsetjmp __sigsetjmp getcontext swapcontext vfork",
   REFUSED("it returns more than once; return a status instead of jumping")},

  {"malloc", AD_ALLOCATE, .type = "ptr(i64)", .size = ARG(1)},
  {"calloc", AD_ALLOCATE, .type = "ptr(i64, i64)", .size = ARG(1) | ARG(2)},
  {"aligned_alloc", AD_ALLOCATE, .type = "ptr(i64, i64)", .size = ARG(2), .alignment = ARG(1)},
  {"realloc", AD_REALLOCATE, .type = "ptr(ptr, i64)", .size = ARG(2), .from = AT(BLOCK, 1),
   .to = SIZED(CHARACTERS, AD_RESULT, 2)},
  {"free", AD_RELEASE, .type = "void(ptr)"},
  {"malloc_usable_size", .type = "i64(ptr)"},

  // Integers from numbers, and the floating-point environment.
  {"lround lroundf lroundl llround llroundf llroundl lrint lrintf lrintl llrint llrintf llrintl", .type = "i64(real)"},
  {"ilogb ilogbf ilogbl isnan isnanf isnanl isinf isinff isinfl finite finitef finitel", .type = "i32(real)"},
  {"__isnan __isnan? __isinf __isinf? __finite __finite? __fpclassify __fpclassify? __signbit __signbit? "
   "__issignaling __issignaling? __isnanf128 __isinff128 __finitef128 __fpclassifyf128 __signbitf128 "
   "__issignalingf128", .type = "i32(real)"},
  {"nan nanf nanl", .type = "real(ptr)", .no_numbers = true},
  {"fegetround fegetexcept", .type = "i32()"},
  {"fesetround fetestexcept feclearexcept feraiseexcept feenableexcept fedisableexcept", .type = "i32(i32)"},
  {"fegetenv feholdexcept fegetmode fegetexceptflag", .type = "i32(ptr) | i32(ptr, i32)", .writes = ARG(1),
   .no_numbers = true},
  {"fesetenv feupdateenv fesetmode fesetexceptflag", .type = "i32(ptr) | i32(ptr, i32)", .no_numbers = true},

  // Integers, characters, time and the process.
  {"abs ffs isalpha isdigit isalnum isspace isupper islower ispunct isprint isxdigit isatty sleep usleep close",
   .type = "i32(i32)"},
  {"toupper tolower", .type = "i32(i32)", .from = AT(VALUE, 1), .to = AT(VALUE, AD_RESULT)},
  {"labs llabs", .type = "i64(i64)"},
  {"ffsl", .type = "i32(i64)"},
  {"div", .type = "i64(i32, i32)"},
  {"ldiv lldiv", .type = "struct(i64, i64)"},
  {"rand getpid getppid gettid getuid geteuid getgid getpagesize get_nprocs sched_yield sched_getcpu", .type = "i32()"},
  {"random lrand48 mrand48 clock pthread_self", .type = "i64()"},
  {"drand48", .type = "real()"},
  {"srand srandom", .type = "void(i32)"},
  {"srand48", .type = "void(i64)"},
  {"sysconf", .type = "i64(i32)"},
  {"difftime", .type = "real(i64, i64)"},
  {"__ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc __errno_location", .type = "ptr()"},
  {"strerror", .type = "ptr(i32)"},
  {"strerror_r __xpg_strerror_r", .type = "any(i32, ptr, i64)", RETURNS_CHANGED(2), .to = SIZED(TEXT, 2, 3)},
  {"getenv secure_getenv", .type = "ptr(ptr)", .no_numbers = true},
  {"getauxval", .type = "i64(i64)"},
  {"getcwd", .type = "ptr(ptr, i64)", RETURNS_CHANGED(1), .no_numbers = true},
  {"gethostname uname", .type = "i32(ptr, i64) | i32(ptr)", .writes = ARG(1), .no_numbers = true},
  {"setenv", AD_UNKNOWN, .type = "i32(ptr, ptr, i32)", .from = AT(TEXT, 2), .to = AT(ENVIRONMENT, 1), .is_leaf = true},
  {"putenv", AD_UNKNOWN, .type = "i32(ptr)", .keeps = AT(TEXT, 1), .is_leaf = true},
  {"setlocale", .type = "ptr(i32, ptr)", .no_numbers = true},
  {"atexit", .type = "i32(ptr)"},
  {"__cxa_atexit __cxa_thread_atexit __cxa_thread_atexit_impl", .type = "i32(ptr, ptr, ptr)"},
  {"rand_r", .type = "i32(ptr)", .writes = ARG(1), .no_numbers = true},
  {"erand48", .type = "real(ptr)", .writes = ARG(1), .no_numbers = true},
  {"nrand48 jrand48 time", .type = "i64(ptr)", .writes = ARG(1), .no_numbers = true},
  {"clock_gettime clock_getres getrusage getrlimit", .type = "i32(i32, ptr)", .writes = ARG(2), .no_numbers = true},
  {"gettimeofday", .type = "i32(ptr, ptr)", .writes = ARG(1) | ARG(2), .no_numbers = true},
  {"pthread_mutex_init pthread_mutex_destroy pthread_mutex_*lock pthread_mutex_consistent pthread_mutex_?etprioceiling "
   "pthread_rwlock_init pthread_rwlock_destroy pthread_rwlock_*lock pthread_spin_init pthread_spin_destroy "
   "pthread_spin_*lock pthread_cond_init pthread_cond_destroy mtx_init mtx_*lock cnd_init sem_init sem_destroy", .type = "i32(ptr, plain*)", .writes = FROM(1),
   .no_numbers = true},
  {"mtx_destroy cnd_destroy", .type = "void(ptr)", .writes = ARG(1), .no_numbers = true},
  {"pthread_key_create", .type = "i32(ptr, ptr)", .writes_number = ARG(1)},
  {"pthread_key_delete", .type = "i32(i32)"},
  {"getrandom", .type = "i64(ptr, i64, i32)", .writes = ARG(1), .to = FILLED(BYTES, 1, 2)},
  {"syscall", .type = "i64(i64, ...)", .writes_number = FROM(2), .no_numbers = true},

  // Questions about the process and its files, and its settings.
  {"localeconv nl_langinfo uselocale freelocale duplocale localtime gmtime ctime asctime tzset alarm __sched_cpucount "
   "sched_setaffinity pthread_setaffinity_np pthread_setname_np pthread_equal thrd_yield thrd_current get_nprocs_conf "
   "get_phys_pages get_avphys_pages pathconf getdtablesize ?etpriority setrlimit setrlimit64 getegid getpgrp getlogin "
   "getpwuid getpwnam ttyname unsetenv clearenv gnu_get_libc_version __cpu_indicator_init malloc_trim mallopt "
   "sigismember strsignal mkdir rmdir unlink chdir umask lseek lseek64 fsync setlinebuf clearerr flockfile funlockfile "
   "ftello ftello64 newlocale arc4random arc4random_uniform seed48 imaxabs strverscmp wcslen wcscmp mblen "
   "__ctype_get_mb_cur_max isgraph iscntrl isblank iswalpha iswalnum iswdigit iswspace iswupper iswlower iswprint "
   "towupper towlower", .type = "plain(plain*)", .no_numbers = true},
  {"mktime timegm timespec_get times sysinfo mallinfo mallinfo2 sigemptyset sigfillset sigaddset sigdelset "
   "pthread_mutexattr_* pthread_condattr_*", .type = "plain(ptr, plain*)", .writes = FROM(1), .no_numbers = true},
  {"stat stat64 fstat fstat64 lstat lstat64 statvfs getrlimit64 getitimer nanosleep thrd_sleep fgetpos fgetpos64 "
   "pthread_getname_np readlink confstr", .type = "plain(plain, ptr, plain*)", .writes = ARG(2), .no_numbers = true},
  {"localtime_r gmtime_r ctime_r asctime_r", .type = "ptr(ptr, ptr)", RETURNS_CHANGED(2), .no_numbers = true},
  {"sched_getaffinity pthread_getaffinity_np sigprocmask pthread_sigmask", .type = "i32(plain, plain, ptr)",
   .writes = ARG(3), .no_numbers = true},
  // These keep pointers, or write pointers or numbers.
  {"signal __sysv_signal sigaction setvbuf setbuf initstate setstate getpwuid_r realpath backtrace getloadavg "
   "getentropy clock_nanosleep pthread_attr_*", AD_UNKNOWN, .type = "plain(plain*)", .is_leaf = true},

  // Looking at text and bytes.
  {"strlen", .type = "i64(ptr)"},
  {"strnlen", .type = "i64(ptr, i64)"},
  {"strspn strcspn", .type = "i64(ptr, ptr)"},
  {"strcmp strcasecmp strcoll", .type = "i32(ptr, ptr)"},
  {"strncmp strncasecmp memcmp bcmp", .type = "i32(ptr, ptr, i64)"},
  {"strchr strrchr strchrnul rawmemchr", .type = "ptr(ptr, i32)", .returns_into = ARG(1)},
  {"basename __xpg_basename dirname", .type = "ptr(ptr)", RETURNS_CHANGED(1), .no_numbers = true},
  {"strstr strcasestr strpbrk", .type = "ptr(ptr, ptr)", .returns_into = ARG(1)},
  {"memchr memrchr", .type = "ptr(ptr, i32, i64)", .returns_into = ARG(1)},
  {"memmem", .type = "ptr(ptr, i64, ptr, i64)", .returns_into = ARG(1)},
  {"strtok", .type = "ptr(ptr, ptr)", RETURNS_CHANGED(1), .keeps = AT(TEXT, 1), .no_numbers = true},
  {"strtok_r", .type = "ptr(ptr, ptr, ptr)", RETURNS_CHANGED(1), .end_pointer = ARG(3), .keeps = AT(TEXT, 1),
   .no_numbers = true},

  // Moving them.
  {"strcpy stpcpy strcat", .type = "ptr(ptr, ptr)", RETURNS_CHANGED(1), .has_on_demand_model = true},
  {"strncpy stpncpy strncat __strcpy_chk __stpcpy_chk __strcat_chk", .type = "ptr(ptr, ptr, i64)", RETURNS_CHANGED(1),
   .has_on_demand_model = true},
  {"__strncpy_chk __stpncpy_chk __strncat_chk", .type = "ptr(ptr, ptr, i64, i64)", RETURNS_CHANGED(1),
   .has_on_demand_model = true},
  {"strdup", .type = "ptr(ptr)", .has_on_demand_model = true},
  {"strndup", .type = "ptr(ptr, i64)", .has_on_demand_model = true},
  {"wmemcpy", .type = "ptr(ptr, ptr, i64)", RETURNS_CHANGED(1)}, // only as ad/models/fortran.h calls it, on integers

  // Numbers to text.
  {"sprintf", .type = "i32(ptr, ptr, ...)", PRINTS_TEXT(2, 0)},
  {"snprintf", .type = "i32(ptr, i64, ptr, ...)", PRINTS_TEXT(3, 2)},
  {"__sprintf_chk", .type = "i32(ptr, i32, i64, ptr, ...)", PRINTS_TEXT(4, 0)},
  {"__snprintf_chk", .type = "i32(ptr, i64, i32, i64, ptr, ...)", PRINTS_TEXT(5, 2)},
  {"vsprintf", .type = "i32(ptr, ptr, ptr)", PRINTS_TEXT(2, 0)},
  {"vsnprintf", .type = "i32(ptr, i64, ptr, ptr)", PRINTS_TEXT(3, 2)},
  {"__vsprintf_chk", .type = "i32(ptr, i32, i64, ptr, ptr)", PRINTS_TEXT(4, 0)},
  {"__vsnprintf_chk", .type = "i32(ptr, i64, i32, i64, ptr, ptr)", PRINTS_TEXT(5, 2)},
  {"asprintf vasprintf", .type = "i32(ptr, ptr, ...) | i32(ptr, ptr, ptr)", .owns_text = ARG(1), .format = 2,
   .to = AT(GROWING, 1)},
  {"__asprintf_chk __vasprintf_chk", .type = "i32(ptr, i32, ptr, ...) | i32(ptr, i32, ptr, ptr)", .owns_text = ARG(1),
   .format = 3, .to = AT(GROWING, 1)},
  {"strftime", .type = "i64(ptr, i64, ptr, ptr)", .writes = ARG(1), .to = FILLED(CHARACTERS, 1, 2)},
  {"printf vprintf", .type = "i32(ptr, ...) | i32(ptr, ptr)", .format = 1, .to = STANDARD_OUTPUT},
  {"fprintf vfprintf", .type = "i32(ptr, ptr, ...) | i32(ptr, ptr, ptr)", .format = 2, .to = AT(FILE, 1)},
  {"dprintf vdprintf", .type = "i32(i32, ptr, ...) | i32(i32, ptr, ptr)", .format = 2, .to = DESCRIPTOR(1)},
  {"__printf_chk __vprintf_chk", .type = "i32(i32, ptr, ...) | i32(i32, ptr, ptr)", .format = 2, .to = STANDARD_OUTPUT},
  {"__fprintf_chk __vfprintf_chk", .type = "i32(ptr, i32, ptr, ...) | i32(ptr, i32, ptr, ptr)", .format = 3,
   .to = AT(FILE, 1)},
  {"syslog", .type = "void(i32, ptr, ...)"},
  {"__syslog_chk", .type = "void(i32, i32, ptr, ...)"},
  {"warn warnx", .type = "void(ptr, ...)", .format = 1, .to = STANDARD_ERROR},
  {"perror", .type = "void(ptr)", .from = AT(TEXT, 1), .to = STANDARD_ERROR, .no_numbers = true},

  // Text to numbers.
  {"atof", .type = "real(ptr)", PARSES},
  {"atoi", .type = "i32(ptr)", PARSES},
  {"atol atoll", .type = "i64(ptr)", PARSES},
  {"strtod strtof strtold strtod_l strtof_l strtold_l", .type = "real(ptr, ptr) | real(ptr, ptr, ptr)",
   .end_pointer = ARG(2), PARSES},
  {"strtol strtoll strtoul strtoull __isoc23_strtol __isoc23_strtoll __isoc23_strtoul __isoc23_strtoull "
   "__isoc23_strto?max", .type = "i64(ptr, ptr, i32)", .end_pointer = ARG(2), PARSES},
  {"scanf __isoc#_scanf", .type = "i32(ptr, ...)", .writes_number = FROM(2), .from = STANDARD_INPUT, .format = 1},
  {"sscanf __isoc#_sscanf", .type = "i32(ptr, ptr, ...)", .writes_number = FROM(3), .from = AT(TEXT, 1), .format = 2},
  {"fscanf __isoc#_fscanf", .type = "i32(ptr, ptr, ...)", .writes_number = FROM(3), .from = AT(FILE, 1), .format = 2},
  {"vscanf __isoc#_vscanf", AD_UNKNOWN, .type = "i32(ptr, ptr)", .from = STANDARD_INPUT, .format = 1},
  {"vsscanf __isoc#_vsscanf", AD_UNKNOWN, .type = "i32(ptr, ptr, ptr)", .from = AT(TEXT, 1), .format = 2},
  {"vfscanf __isoc#_vfscanf", AD_UNKNOWN, .type = "i32(ptr, ptr, ptr)", .from = AT(FILE, 1), .format = 2},

  // Other processes.
  {"system popen", AD_UNKNOWN, .type = "i32(ptr) | ptr(ptr, ptr)", .from = AT(TEXT, 1), .to = AT(PROCESS, 0)},
  {"posix_spawn posix_spawnp", AD_UNKNOWN, .type = "i32(ptr, ptr, ptr, ptr, ptr, ptr)", .from = AT(ANY_MEMORY, 5),
   .to = AT(PROCESS, 0)},
  {"fork", AD_UNKNOWN, .type = "i32()", .to = AT(PROCESS, 0)},
  // The kernel copies between files as unseen as another process does.
  {"sendfile sendfile64 copy_file_range splice", AD_UNKNOWN, .type = "i64(i32, plain*)",
   .to = AT(KERNEL_COPY, 0)},

  // Opening and closing.
  {"fopen fopen64", .type = "ptr(ptr, ptr)", .no_numbers = true},
  {"fdopen", .type = "ptr(i32, ptr)", .no_numbers = true},
  {"tmpfile tmpfile64", .type = "ptr()"},
  {"fmemopen", .type = "ptr(ptr, i64, ptr)", .writes_number = ARG(1), .opens = SIZED(BYTES, 1, 2)},
  {"open_memstream", .type = "ptr(ptr, ptr)", .writes = ARG(2), .owns_text = ARG(1), .opens = SIZED(GROWING, 1, 2)},
  {"open open64", .type = "i32(ptr, i32, ...)", .no_numbers = true},
  {"access", .type = "i32(ptr, i32)", .no_numbers = true},
  {"remove feof ferror fileno", .type = "i32(ptr)", .no_numbers = true},
  {"fflush fflush_unlocked", .type = "i32(ptr)", .to = AT(FLUSHED_FILE, 1), .no_numbers = true},
  {"fclose", .type = "i32(ptr)", .to = AT(CLOSED_FILE, 1), .no_numbers = true},
  {"fseek fseeko fseeko64", .type = "i32(ptr, i64, i32)", .to = AT(FLUSHED_FILE, 1), .no_numbers = true},
  {"ftell", .type = "i64(ptr)", .no_numbers = true},
  {"rewind", .type = "void(ptr)", .to = AT(FLUSHED_FILE, 1), .no_numbers = true},

  // Writing.
  {"puts", .type = "i32(ptr)", .from = AT(TEXT, 1), .to = STANDARD_OUTPUT, .no_numbers = true},
  {"fputs fputs_unlocked", .type = "i32(ptr, ptr)", .from = AT(TEXT, 1), .to = AT(FILE, 2), .no_numbers = true},
  {"putchar putchar_unlocked", .type = "i32(i32)", .from = AT(VALUE, 1), .to = STANDARD_OUTPUT},
  {"putc fputc putc_unlocked fputc_unlocked ungetc putw", .type = "i32(i32, ptr)", .from = AT(VALUE, 1),
   .to = AT(FILE, 2)},
  {"fwrite fwrite_unlocked", .type = "i64(ptr, i64, i64, ptr)", .from = ITEMS(1, 2, 3, AD_WHOLE), .to = AT(FILE, 4)},
  {"write", .type = "i64(i32, ptr, i64)", .from = SIZED(BYTES, 2, 3), .to = DESCRIPTOR(1)},
  {"pwrite pwrite64", .type = "i64(i32, ptr, i64, i64)", .from = SIZED(BYTES, 2, 3), .to = DESCRIPTOR(1)},
  {"writev", .type = "i64(i32, ptr, i32)", .from = SIZED(VECTORS, 2, 3), .to = DESCRIPTOR(1)},
  {"pwritev pwritev64", .type = "i64(i32, ptr, i32, i64)", .from = SIZED(VECTORS, 2, 3), .to = DESCRIPTOR(1)},

  // Reading.
  {"getchar getchar_unlocked", .type = "i32()", .from = STANDARD_INPUT, .to = AT(VALUE, AD_RESULT)},
  {"getc fgetc getc_unlocked fgetc_unlocked __uflow getw", .type = "i32(ptr)", .from = AT(FILE, 1),
   .to = AT(VALUE, AD_RESULT), .no_numbers = true},
  {"fgets fgets_unlocked", .type = "ptr(ptr, i32, ptr)", RETURNS_CHANGED(1), .from = AT(FILE, 3),
   .to = SIZED(TEXT, AD_RESULT, 2)},
  {"__fgets_chk", .type = "ptr(ptr, i64, i32, ptr)", RETURNS_CHANGED(1), .from = AT(FILE, 4),
   .to = SIZED(TEXT, AD_RESULT, 3)},
  {"getline", .type = "i64(ptr, ptr, ptr)", .writes = ARG(2), .owns_text = ARG(1), .from = AT(FILE, 3),
   .to = SIZED(GROWING, 1, 2), .no_numbers = true},
  {"getdelim __getdelim", .type = "i64(ptr, ptr, i32, ptr)", .writes = ARG(2), .owns_text = ARG(1), .from = AT(FILE, 4),
   .to = SIZED(GROWING, 1, 2), .no_numbers = true},
  {"fread fread_unlocked", .type = "i64(ptr, i64, i64, ptr)", .writes = ARG(1), .from = AT(FILE, 4),
   .to = ITEMS(1, 2, 3, AD_AS_RETURNED)},
  {"__fread_chk __fread_unlocked_chk", .type = "i64(ptr, i64, i64, i64, ptr)", .writes = ARG(1), .from = AT(FILE, 5),
   .to = ITEMS(1, 3, 4, AD_AS_RETURNED)},
  {"read", .type = "i64(i32, ptr, i64)", .writes = ARG(2), .from = DESCRIPTOR(1), .to = FILLED(BYTES, 2, 3)},
  {"pread pread64 __read_chk", .type = "i64(i32, ptr, i64, i64)", .writes = ARG(2), .from = DESCRIPTOR(1),
   .to = FILLED(BYTES, 2, 3)},
  {"__pread_chk __pread64_chk", .type = "i64(i32, ptr, i64, i64, i64)", .writes = ARG(2), .from = DESCRIPTOR(1),
   .to = FILLED(BYTES, 2, 3)},
  {"recv recvfrom", AD_UNKNOWN, .type = "i64(i32, ptr, i64, i32, plain*)", .from = DESCRIPTOR(1),
   .to = FILLED(BYTES, 2, 3)},
  {"readv preadv preadv64", AD_UNKNOWN, .type = "i64(i32, ptr, i32, plain*)", .from = DESCRIPTOR(1),
   .to = SIZED(VECTORS, 2, 3)},
  {"send sendto", AD_UNKNOWN, .type = "i64(i32, ptr, i64, i32, plain*)", .from = SIZED(BYTES, 2, 3),
   .to = DESCRIPTOR(1)},
  {"mmap mmap64", AD_UNKNOWN, .type = "ptr(ptr, i64, i32, i32, i32, i64)", .from = DESCRIPTOR(5),
   .to = SIZED(BYTES, AD_RESULT, 2), .opens = SIZED(MAPPING, 2, 5)},
  {"munmap msync madvise mprotect", AD_UNKNOWN, .type = "i32(ptr, i64, plain*)", .is_leaf = true}, // which read no file
  {.names = NULL},
};
// clang-format on
