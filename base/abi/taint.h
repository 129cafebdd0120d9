// Text and files have no shadows, so a number that goes through one can't keep its derivative. Where the
// analysis finds that this may happen (ad/extensions/io/round_trips.h), generated code tells
// jit/runtime/taint.c where such numbers have gone, and asks it before it uses what it reads. Each order of
// derivative, `level`, has its own records.
#ifndef BASE_ABI_TAINT_H
#define BASE_ABI_TAINT_H

#include <stdint.h>

// The forms that an active number is in. A taint is a set of them.
enum { RT_AS_TEXT = 1, RT_AS_BYTES = 2 };

// What an address and a size stand for.
typedef enum {
  RT_NOWHERE,
  RT_VALUE, // arguments or a result, which only the compiler deals with
  // Memory at the address.
  RT_BYTES,      // `size` of them
  RT_CHARACTERS, // the same, but they are usually text
  RT_TEXT,       // up to a null byte, but at most `size`
  RT_NUMERAL,    // as much text as one number can take up, but at most `size`
  RT_OBJECT,     // of unknown extent, for which its first byte stands
  RT_BLOCK,      // of malloc's
  // Memory that the address leads to.
  RT_STRING,      // a std::string's
  RT_MESSAGE,     // a standard exception's
  RT_ENVIRONMENT, // that of the environment variable of this name
  RT_VECTORS,     // that of `size` iovecs
  RT_DESCRIBED,   // a Fortran descriptor's
  RT_GROWING,     // a block of the library's; `size` is the address of its length, or 0 for text
  RT_ANY_MEMORY,  // as through a va_list
  // Streams.
  RT_DESCRIPTOR,   // the file descriptor `size`
  RT_FILE,         // a FILE
  RT_FLUSHED_FILE, // one whose text has just reached its memory, if it has any
  RT_CLOSED_FILE,  // the same, for the last time
  RT_STREAM,       // a std::istream or a std::ostream
  RT_STREAMBUF,
  RT_OWN_STREAMBUFS, // all those of the program's own classes; it has no address
  RT_UNIT,           // the Fortran unit `size`, with the name that INQUIRE gives it in RT_NAME_BYTES
  RT_CLOSED_UNIT,    // without a name
  RT_STATEMENT,      // Fortran's handle of a READ or a WRITE
  RT_PROCESS,        // another one, which may read any file, and write what it makes of it to any other
  RT_KERNEL_COPY,    // the same, but its reads leave no trace
  RT_MAPPING,        // a link: the descriptor `size`, of which as many bytes as `address` says are mapped
  RT_UNSEEN_CODE,    // a function without IR, which may read any file
  // Events, which are set without a taint.
  RT_READERS,      // another process may come, so the files that are written must be watched
  RT_OPENED_FILES, // a descriptor may stand for another file than it did
} rt_medium;

enum { RT_NAME_BYTES = 4096 };

// Comes before the others. The records last until the current tape is emptied.
void adjit_rt_taint_open(void);
// With `may_be_numbers`, the memory may hold active numbers as they are, and does if it doesn't look like
// text.
int32_t adjit_rt_taint_of(int32_t level, int32_t medium, const char *address, int64_t size,
                          int32_t may_be_numbers);
// Replaces the taint of memory, or adds to that of a file. Returns it if the medium is a stream over memory
// that the program itself may read, and otherwise 0.
int32_t adjit_rt_taint_set(int32_t level, int32_t medium, const char *address, int64_t size, int32_t taint);
// From now on this FILE or statement reads and writes that medium.
void adjit_rt_taint_link(int32_t level, int32_t medium, const char *address, int64_t size,
                         const void *handle);
// Unless `taint` is 0, makes the next function fail with the message. That is called as the function returns,
// so that it has closed its files and ended its statements.
void adjit_rt_taint_use(int32_t taint, const char *message);
void adjit_rt_taint_check(void);

#endif
