#include "arguments.hpp"

namespace oneside::python {

void raise_with(PyObject* type, fmt::string_view format, fmt::format_args arguments) {
  PyErr_SetString(type, fmt::vformat(format, arguments).c_str());
  throw nb::python_error();
}

std::string repr_of(nb::handle object) { return std::string(string_of(nb::repr(object))); }

std::string str_of(nb::handle object) { return std::string(string_of(nb::str(object))); }

nb::handle interned(const char* name) {
  PyObject* const string = PyUnicode_InternFromString(name);
  if (string == nullptr) throw nb::python_error();
  return string;
}

nb::handle imported(nb::handle name) {
  PyObject* const module = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
  return module == Py_None ? nullptr : module;
}

nb::object attribute(nb::handle object, nb::handle name) {
  // Unlike the stable C API, the builtin makes no exception for an attribute that is missing.
  static const nb::handle getattr =
      nb::handle(PyDict_GetItemString(PyEval_GetBuiltins(), "getattr")).inc_ref();
  return getattr(object, name, nb::none());
}

bool truth(nb::handle value) {
  const int answer = PyObject_IsTrue(value.ptr());
  if (answer < 0) throw nb::python_error();
  return answer != 0;
}

nb::object as_integer(nb::handle value) {
  PyObject* const number = PyNumber_Index(value.ptr());
  if (number == nullptr) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
    PyErr_Clear();
  }
  return nb::steal(number);
}

nb::object integer(const char* name, nb::handle value) {
  nb::object number = as_integer(value);
  if (!number) raise_error(PyExc_TypeError, "{} must be an integer, not {}", name, repr_of(value));
  return number;
}

std::optional<int64_t> up_to(int64_t last, nb::handle value) {
  int overflow = 0;  // The number is then -1.
  const int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (number < 0 || number > last) return std::nullopt;
  return number;
}

Timeout timeout_of(nb::handle seconds) {
  if (seconds.is_none()) return std::nullopt;
  const double number = PyFloat_AsDouble(seconds.ptr());
  if (number >= 0) return number;
  PyObject* const type = PyErr_Occurred() != nullptr ? PyExc_TypeError : PyExc_ValueError;
  PyErr_Clear();
  raise_error(type, "timeout is {}; give seconds, or None to wait for ever", repr_of(seconds));
}

std::string_view string_of(nb::handle object) {
  Py_ssize_t size = 0;
  const char* const data = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (data != nullptr) return {data, static_cast<size_t>(size)};
  PyErr_Clear();
  return {};
}

}  // namespace oneside::python
