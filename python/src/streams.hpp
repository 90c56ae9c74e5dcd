#pragma once

#include "arguments.hpp"

// Finds the CUstream behind any library's stream.

namespace oneside::python {

/// Takes a stream of PyTorch, CuPy, Numba or cuda-python, or a CUstream as an integer.
intptr_t handle_of(nb::handle stream);

/// PyTorch's current stream or, if that is the default one, CuPy's. It imports neither.
class CurrentStream {
 public:
  explicit CurrentStream(int gpu) : gpu_(gpu) {}
  intptr_t operator()();
  /// One library's; 0 if it is not in use.
  intptr_t of_torch();
  intptr_t of_cupy();

 private:
  void find_torch_getter();

  nb::int_ gpu_;
  // Each library's function from a GPU to its stream, once that library is in use.
  nb::object torch_getter_;
  nb::object cupy_getter_;
};

}  // namespace oneside::python
