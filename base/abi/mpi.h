// What generated code and the runtime agree on for MPI. The program's own calls stay as they are. A message
// of floats has a counterpart that carries its derivative, whatever either side knows of its activity: the
// datatype is all that both are sure to see alike. A message of bytes may be one of floats at its other end,
// so it is described to the runtime too.
#ifndef BASE_ABI_MPI_H
#define BASE_ABI_MPI_H

#include <stddef.h>
#include <stdint.h>

// An `int` in MPICH and a pointer in Open MPI. Either is passed in one register.
typedef uintptr_t rt_handle;
typedef int rt_mpi_copier(rt_handle communicator, int key, void *, void *value, void *copy, int *copied);
typedef int rt_mpi_deleter(rt_handle communicator, int key, void *value, void *);

// clang-format off
#define RT_MPI_FUNCTIONS(X) \
  X(Initialized,          int *) \
  X(Finalized,            int *) \
  X(Comm_create_keyval,   rt_mpi_copier *, rt_mpi_deleter *, int *, void *) \
  X(Comm_get_attr,        rt_handle, int, void *, int *) \
  X(Comm_set_attr,        rt_handle, int, void *) \
  X(Comm_idup,            rt_handle, rt_handle *, rt_handle *) \
  X(Comm_free,            rt_handle *) \
  X(Comm_rank,            rt_handle, int *) \
  X(Comm_size,            rt_handle, int *) \
  X(Comm_test_inter,      rt_handle, int *) \
  X(Type_size_x,          rt_handle, int64_t *) \
  X(Type_get_envelope,    rt_handle, int *, int *, int *, int *) \
  X(Type_get_contents,    rt_handle, int, int, int, int *, intptr_t *, void *) \
  X(Type_free,            rt_handle *) \
  X(Get_elements_x,       const void *, rt_handle, int64_t *) \
  X(Isend,                const void *, int, rt_handle, int, int, rt_handle, rt_handle *) \
  X(Iprobe,               int, int, rt_handle, int *, void *) \
  X(Recv,                 void *, int, rt_handle, int, int, rt_handle, void *) \
  X(Test,                 rt_handle *, int *, void *) \
  X(Request_get_status,   rt_handle, int *, void *) \
  X(Bcast,                void *, int, rt_handle, int, rt_handle) \
  X(Reduce,               const void *, void *, int, rt_handle, rt_handle, int, rt_handle) \
  X(Allreduce,            const void *, void *, int, rt_handle, rt_handle, rt_handle) \
  X(Iallreduce,           const void *, void *, int, rt_handle, rt_handle, rt_handle, rt_handle *) \
  X(Reduce_scatter_block, const void *, void *, int, rt_handle, rt_handle, rt_handle) \
  X(Gather,               const void *, int, rt_handle, void *, int, rt_handle, int, rt_handle) \
  X(Scatter,              const void *, int, rt_handle, void *, int, rt_handle, int, rt_handle) \
  X(Allgather,            const void *, int, rt_handle, void *, int, rt_handle, rt_handle)

// Each with its value in MPICH, and in Open MPI its symbol or else its value.
#define RT_MPI_CONSTANTS(X) \
  X(handle_bytes,  4,          NULL,                 8) \
  X(source_field,  2,          NULL,                 0) /* of a status; the tag is next */ \
  X(status_ignore, 1,          NULL,                 0) \
  X(in_place,      -1,         NULL,                 1) \
  X(proc_null,     -1,         NULL,                 -2) \
  X(any_source,    -2,         NULL,                 -1) \
  X(any_tag,       -1,         NULL,                 -1) \
  X(comm_null,     0x04000000, "ompi_mpi_comm_null", 0) \
  X(sum,           0x58000003, "ompi_mpi_op_sum",    0) \
  X(bitwise_or,    0x58000008, "ompi_mpi_op_bor",    0) \
  X(boolean,       0x4c00013f, "ompi_mpi_c_bool",    0) \
  X(byte,          0x4c00010d, "ompi_mpi_byte",      0)

// The datatypes that have derivatives, with the bytes of a scalar and of an element. Plain ones come first.
#define RT_MPI_NUMBERS(X) \
  X(0x4c00040a, "ompi_mpi_float",            4, 4) \
  X(0x4c00080b, "ompi_mpi_double",           8, 8) \
  X(0x4c000840, "ompi_mpi_c_float_complex",  4, 8) \
  X(0x4c001041, "ompi_mpi_c_double_complex", 8, 16) \
  X(0x4c000834, "ompi_mpi_cxx_cplex",        4, 8) \
  X(0x4c001035, "ompi_mpi_cxx_dblcplex",     8, 16)
// clang-format on
enum { RT_MPI_FLOAT, RT_MPI_DOUBLE, RT_MPI_NUMBER_COUNT = 6 };

// All that the runtime needs of the library, which only generated code names. Each member is one word.
typedef struct {
#define X(name, ...) int (*name)(__VA_ARGS__);
  RT_MPI_FUNCTIONS(X)
#undef X
#define X(name, mpich, symbol, value) rt_handle name;
  RT_MPI_CONSTANTS(X)
#undef X
  rt_handle numbers[RT_MPI_NUMBER_COUNT];
} rt_mpi;

typedef enum {
  RT_MPI_PAIR, // a send, a receive or both
  RT_MPI_WAIT,
  RT_MPI_BARRIER,
  RT_MPI_BCAST,
  RT_MPI_REDUCE,
  RT_MPI_ALLREDUCE,
  RT_MPI_GATHER,
  RT_MPI_SCATTER,
  RT_MPI_ALLGATHER
} rt_mpi_pattern;

// What the analysis says of a buffer.
enum { RT_MPI_ACTIVE = 1, RT_MPI_USEFUL = 2 };

typedef struct {
  char *start, *shadow; // the shadow is null unless it holds this buffer's derivatives
  int64_t count, peer, tag, facts;
  rt_handle type;
} rt_mpi_buffer;

// One of the program's calls. Each member is one word, and those that the routine lacks are zero.
typedef struct {
  int64_t pattern, root;
  int64_t optional; // it moves only bytes, and is ignored unless its communicator has a copy already
  int64_t alone;    // a collective that no rank makes with floats if this one has bytes
  rt_handle communicator, operation;
  const char *place; // names the call, for messages
  rt_mpi_buffer sent, received;
} rt_mpi_call;

// A record starts and ends with these. In between, the current tape has a session.
typedef struct rt_mpi_session rt_mpi_session;
rt_mpi_session *adjit_rt_mpi_open(const rt_mpi *, int32_t width, int32_t reverse, int32_t replays);
void adjit_rt_mpi_close(void);
// Ends an entry: waits until its messages have gone, and reports a failure that it had put off.
void adjit_rt_mpi_settle(rt_mpi_session *);
// Makes the private copy of a communicator ahead of its use, if MPI is running and it isn't null.
void adjit_rt_mpi_join(rt_handle communicator);

// A step is a linear operation on shadows, and null is none. Where there is no replay, it is applied at once.
typedef struct rt_mpi_step rt_mpi_step;
void adjit_rt_mpi_replay(const rt_mpi_step *);
// These come before the program's call.
rt_mpi_step *adjit_rt_mpi_collective(const rt_mpi_call *);
rt_mpi_step *adjit_rt_mpi_send(const rt_mpi_call *);
rt_mpi_step *adjit_rt_mpi_wait(int64_t count, const char *requests);
// So does this, whose result is no step until the message has arrived. It is given to one of the others after
// the call, which is to fill the status that `adjit_rt_mpi_status` chooses.
rt_mpi_step *adjit_rt_mpi_expect(const rt_mpi_call *);
void adjit_rt_mpi_posted(rt_mpi_step *, const char *request);
rt_mpi_step *adjit_rt_mpi_received(rt_mpi_step *, const void *status);
void *adjit_rt_mpi_status(void *given);

// For checkpoints: the bytes that a call writes through one of its pointers. `count` is of elements, requests
// or statuses. A step's calls are made once, and in its repetitions the functions above don't communicate.
typedef enum { RT_MPI_RECEIVED, RT_MPI_AWAITED, RT_MPI_REQUESTS, RT_MPI_STATUSES } rt_mpi_output;
size_t adjit_rt_mpi_bytes_written(const rt_mpi *, int64_t output, const char *start, int64_t count,
                                  rt_handle type, int64_t pattern, rt_handle communicator, int64_t root);

#endif
