#pragma once

#include <array>
#include <string_view>

#include "gil_released_call.hpp"

// Python's values as arguments, and the exceptions for wrong ones. `name` is the parameter's.

namespace oneside::python {

[[noreturn]] void raise_with(PyObject* type, fmt::string_view format, fmt::format_args arguments);

/// Raises `type`, such as PyExc_TypeError.
template <class... Args>
[[noreturn]] void raise_error(PyObject* type, fmt::format_string<const Args&...> format,
                              const Args&... args) {
  raise_with(type, format, fmt::make_format_args(args...));
}

std::string repr_of(nb::handle object);
std::string str_of(nb::handle object);

/// A string for looking things up, which lasts as long as the process.
nb::handle interned(const char* name);
/// The module if something has imported it, else null.
nb::handle imported(nb::handle name);
/// The attribute, or None.
nb::object attribute(nb::handle object, nb::handle name);

bool truth(nb::handle value);
/// What has `__index__` as an int, else null.
nb::object as_integer(nb::handle value);
nb::object integer(const char* name, nb::handle value);
/// The int `value`, if it is from 0 to `last`.
std::optional<int64_t> up_to(int64_t last, nb::handle value);
Timeout timeout_of(nb::handle seconds);

template <class Value>
struct Choice {
  std::string_view word;
  Value value;
};

/// Empty unless `object` is a str.
std::string_view string_of(nb::handle object);

template <class Value, size_t Count>
Value choose(const char* name, const Choice<Value> (&choices)[Count], nb::handle given) {
  const std::string_view word = string_of(given);
  for (const Choice<Value>& choice : choices) {
    if (choice.word == word) return choice.value;
  }
  std::string all;
  for (const Choice<Value>& choice : choices) all += fmt::format(", '{}'", choice.word);
  raise_error(PyExc_ValueError, "{} cannot be {}; use one of {}", name, repr_of(given),
              all.substr(2));
}

/// Adds a function that checks its own arguments, and so is also given None.
template <class Result, class... Args>
void define(nb::module_& module, const char* name, Result (*function)(Args...)) {
  module.def(name, function, std::conditional_t<true, nb::arg, Args>().none()...);
}

}  // namespace oneside::python
