// The path of every call from Python: unpacks a list of values, and calls an entry without the GIL. All else
// goes through ctypes. adjit/_native.pyi documents the two functions.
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

static PyMethodDef methods[] = {
    {"call", (PyCFunction)(void (*)(void))call, METH_FASTCALL, NULL},
    {"call_watched", (PyCFunction)(void (*)(void))call_watched, METH_FASTCALL, NULL},
    {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "adjit._native", .m_methods = methods};

// NOLINTNEXTLINE(misc-use-internal-linkage): the interpreter looks it up
PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
