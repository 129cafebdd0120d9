// The path of every call from Python: unpacks a list of values, and calls an entry without the GIL. All else
// goes through ctypes. adjit/_native.pyi documents these functions.
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <adjit.h>
#include <string.h>

enum { CHECK, DERIVATIVE, PART, CODES, OUTPUTS, VALUES, OPERANDS };
enum { RESULT_BYTES = 32 };

typedef struct {
  union {
    double real;
    long long integer; // the processor is little-endian, so a narrower one starts here too
    void *pointer;
    char bytes[RESULT_BYTES];
  } value;
  double cell;
  Py_buffer view;
} slot;

typedef struct {
  const char *codes;
  Py_ssize_t count; // of parameters; the result's code and slot come after theirs
  slot *slots;
  void **addresses;
} frame;

static bool is_cell(char code) { return code == '0' || code == '1' || code == '!'; }

static bool take_integer(slot *s, char code, PyObject *value) {
  int overflow = 0;
  if (!PyLong_CheckExact(value)) return false;
  s->value.integer = PyLong_AsLongLongAndOverflow(value, &overflow);
  return !overflow && (code == 'l' || s->value.integer == (int)s->value.integer);
}

static bool take_pointer(slot *s, PyObject *value) {
  if (PyLong_CheckExact(value)) {
    s->value.pointer = PyLong_AsVoidPtr(value);
    return !PyErr_Occurred();
  }
  if (PyObject_GetBuffer(value, &s->view, PyBUF_STRIDES) < 0) return false;
  s->value.pointer = s->view.buf;
  return true;
}

// The address of the argument, or null if `value` isn't what `code` asks for.
static void *take(slot *s, char code, PyObject *value) {
  switch (code) {
  case 'd':
    if (!PyFloat_Check(value)) return NULL;
    s->value.real = PyFloat_AsDouble(value);
    return &s->value;
  case 'i':
  case 'l': return take_integer(s, code, value) ? &s->value : NULL;
  case 'p': return take_pointer(s, value) ? &s->value : NULL;
  case 'v': return take_pointer(s, value) ? s->value.pointer : NULL;
  default: return NULL;
  }
}

static bool fill(const frame *f, PyObject *values) {
  Py_ssize_t taken = 0, given = PyTuple_Size(values);
  for (Py_ssize_t i = 0; i < f->count; i++) {
    slot *s = &f->slots[i];
    if (is_cell(f->codes[i])) {
      s->cell = f->codes[i] == '1';
      s->value.pointer = &s->cell;
      f->addresses[i] = &s->value;
    } else if (taken < given) {
      f->addresses[i] = take(s, f->codes[i], PyTuple_GetItem(values, taken++));
    }
    if (!f->addresses[i]) return false;
  }
  return taken == given;
}

static long long left_in_guard(const frame *f) {
  for (Py_ssize_t i = 0; i < f->count; i++) {
    long long bits = 0;
    memcpy(&bits, &f->slots[i].cell, sizeof bits);
    if (f->codes[i] == '!' && bits) return bits;
  }
  return 0;
}

static PyObject *gather_one(const frame *f, Py_ssize_t index) {
  if (index >= 0 && index < f->count) return PyFloat_FromDouble(f->slots[index].cell);
  if (PyErr_Occurred()) return NULL;
  const slot *result = &f->slots[f->count];
  switch (f->codes[f->count]) {
  case 'd': return PyFloat_FromDouble(result->value.real);
  case '-': Py_RETURN_NONE;
  default: return PyBytes_FromStringAndSize(result->value.bytes, RESULT_BYTES);
  }
}

static PyObject *gather(const frame *f, PyObject *outputs) {
  if (!PyTuple_Check(outputs)) return gather_one(f, PyLong_AsSsize_t(outputs));
  PyObject *gathered = PyTuple_New(PyTuple_Size(outputs));
  for (Py_ssize_t i = 0; gathered && i < PyTuple_Size(outputs); i++) {
    PyObject *item = gather(f, PyTuple_GetItem(outputs, i));
    if (!item || PyTuple_SetItem(gathered, i, item) < 0) Py_CLEAR(gathered);
  }
  return gathered;
}

static PyObject *run(const frame *f, PyObject *const *operands) {
  const adjit_derivative *derivative = PyLong_AsVoidPtr(operands[DERIVATIVE]);
  adjit_part part = (adjit_part)PyLong_AsLong(operands[PART]);
  bool fits = !PyErr_Occurred() && fill(f, operands[VALUES]);
  if (!fits) return PyErr_Occurred() ? NULL : Py_NewRef(Py_NotImplemented);

  PyThreadState *thread = PyEval_SaveThread();
  adjit_status status = adjit_call(derivative, part, &f->slots[f->count].value, f->addresses);
  PyEval_RestoreThread(thread);
  if (PyErr_Occurred()) return NULL; // the function used Python's own API, as Numba's may
  if (status != ADJIT_OK) return PyObject_CallFunction(operands[CHECK], "i", (int)status);
  const long long report = left_in_guard(f);
  return report ? PyLong_FromLongLong(report) : gather(f, operands[OUTPUTS]);
}

static PyObject *call(PyObject *module, PyObject *const *operands, Py_ssize_t count) {
  (void)module;
  if (count != OPERANDS || !PyBytes_Check(operands[CODES]) || !PyBytes_Size(operands[CODES]))
    return PyErr_Format(PyExc_TypeError, "call(check, derivative, part, codes, outputs, values)");
  frame f = {.codes = PyBytes_AsString(operands[CODES]), .count = PyBytes_Size(operands[CODES]) - 1};
  f.slots = PyMem_Calloc((size_t)f.count + 1, sizeof(slot) + sizeof(void *));
  if (!f.slots) return PyErr_NoMemory();
  f.addresses = (void **)(f.slots + f.count + 1);
  PyObject *answer = run(&f, operands);
  for (Py_ssize_t i = 0; i < f.count; i++)
    if (f.slots[i].view.obj) PyBuffer_Release(&f.slots[i].view);
  PyMem_Free(f.slots);
  return answer;
}

static PyObject *call_watched(PyObject *module, PyObject *const *operands, Py_ssize_t count) {
  enum { TABLE, FIRST, REPORT, OWN };
  if (count < OWN || !PyDict_Check(operands[TABLE]))
    return PyErr_Format(PyExc_TypeError, "call_watched(table, first, report, ...)");
  Py_ssize_t start = 0;
  PyObject *first = Py_None;
  PyDict_Next(operands[TABLE], &start, NULL, &first);
  if (first != operands[FIRST]) return Py_NewRef(Py_NotImplemented);
  PyObject *answer = call(module, operands + OWN, count - OWN);
  if (!answer || !PyLong_CheckExact(answer)) return answer;
  PyObject *reported = PyObject_CallFunctionObjArgs(operands[REPORT], answer, NULL);
  Py_DECREF(answer);
  return reported;
}

// The buffers that one block borrows.
enum { COMPANION, BLOCK_VALUES, INITIAL, BLOCK_BUFFERS };

static bool take_block(adjit_block *block, Py_buffer views[BLOCK_BUFFERS], PyObject *given, size_t width) {
  PyObject *arrays[BLOCK_BUFFERS];
  int is_input = 0, is_output = 0;
  if (!PyArg_ParseTuple(given, "OOOpp", &arrays[COMPANION], &arrays[BLOCK_VALUES], &arrays[INITIAL],
                        &is_input, &is_output))
    return false;
  for (size_t i = 0; i < BLOCK_BUFFERS; i++)
    if (arrays[i] != Py_None && PyObject_GetBuffer(arrays[i], &views[i], PyBUF_STRIDES) < 0) return false;
  const bool has_lanes = arrays[COMPANION] != Py_None;
  const Py_buffer *measured = &views[has_lanes ? COMPANION : BLOCK_VALUES];
  const size_t size = (size_t)measured->itemsize;
  *block = (adjit_block){.count = size ? (size_t)measured->len / size / (has_lanes ? width : 1) : 0,
                         .element_size = size,
                         .companion = views[COMPANION].buf,
                         .values = views[BLOCK_VALUES].buf,
                         .initial = views[INITIAL].buf,
                         .is_input = is_input,
                         .is_output = is_output};
  return true;
}

static PyObject *run_passes(adjit_passes *passes, PyObject *check, PyObject *make_pass) {
  for (;;) {
    const adjit_status status = adjit_passes_advance(passes);
    if (status != ADJIT_OK) return PyObject_CallFunction(check, "i", (int)status);
    if (passes->finished) Py_RETURN_NONE;
    PyObject *answer = PyObject_CallNoArgs(make_pass);
    if (!answer) return NULL;
    Py_DECREF(answer);
  }
}

static PyObject *make_passes(PyObject *module, PyObject *operands) {
  (void)module;
  PyObject *check = NULL, *make_pass = NULL, *list = NULL;
  int direction = 0, split = 0;
  Py_ssize_t width = 0;
  Py_buffer matrix;
  if (!PyArg_ParseTuple(operands, "OOinpO!w*", &check, &make_pass, &direction, &width, &split, &PyList_Type,
                        &list, &matrix))
    return NULL;
  const size_t count = (size_t)PyList_Size(list);
  adjit_block *blocks = PyMem_Calloc(count + 1, sizeof *blocks);
  Py_buffer *views = PyMem_Calloc(count + 1, BLOCK_BUFFERS * sizeof *views);
  bool ready = blocks && views;
  if (!ready) PyErr_NoMemory();
  for (size_t i = 0; ready && i < count; i++)
    ready = take_block(&blocks[i], views + (i * BLOCK_BUFFERS), PyList_GetItem(list, (Py_ssize_t)i),
                       (size_t)width);
  adjit_passes passes = {.plan = {(adjit_direction)direction, (size_t)width, split},
                         .blocks = blocks,
                         .block_count = count,
                         .matrix = matrix.buf,
                         .element_size = (size_t)matrix.itemsize};
  PyObject *answer = ready ? run_passes(&passes, check, make_pass) : NULL;
  for (size_t i = 0; views && i < count * BLOCK_BUFFERS; i++)
    if (views[i].obj) PyBuffer_Release(&views[i]);
  PyBuffer_Release(&matrix);
  PyMem_Free(views);
  PyMem_Free(blocks);
  return answer;
}

static PyMethodDef methods[] = {
    {"call", (PyCFunction)(void (*)(void))call, METH_FASTCALL, NULL},
    {"call_watched", (PyCFunction)(void (*)(void))call_watched, METH_FASTCALL, NULL},
    {"make_passes", make_passes, METH_VARARGS, NULL},
    {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "adjit._native", .m_methods = methods};

// NOLINTNEXTLINE(misc-use-internal-linkage): the interpreter looks it up
PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
