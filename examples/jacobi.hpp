// Heat spreading through a square plate, by Jacobi iteration: each cell becomes the mean of its
// four neighbours until nothing changes. The plate starts with hot and cold rings, and its edges
// keep their temperatures. Each PE owns a slab of rows.
//
// This is all that jacobi.cu and jacobi_cpu.cpp share. Nothing here communicates.
#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "png.hpp"

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__
#else
#define HOST_DEVICE
#endif

namespace jacobi {

constexpr int kNobody = -1;

/// One PE's rows. Its cells are rows 1 to `rows` and columns 1 to `size`. Rows 0 and `rows` + 1 are
/// halos: copies of the neighbours' nearest rows, or the plate's edge.
struct Slab {
  int size;
  size_t pitch;     ///< From one row to the next; rows start on cache lines.
  int rows;         ///< 0 for some PEs where there are more PEs than rows.
  int rows_before;  ///< The rows of all the PEs above.
  int above;        ///< A PE, or kNobody.
  int below;
  int halo_above;  ///< The row of `above` that copies this slab's first.

  Slab(int plate_size, int pe, int n_pes) : size(plate_size), pitch((size + 2 + 31) / 32 * 32) {
    const int share = size / n_pes, extra = size % n_pes;
    rows = share + (pe < extra);
    rows_before = pe * share + std::min(pe, extra);
    above = pe > 0 && rows > 0 ? pe - 1 : kNobody;
    below = rows_before + rows < size ? pe + 1 : kNobody;
    halo_above = share + (pe - 1 < extra) + 1;
  }

  size_t floats() const { return (rows + 2) * pitch; }
};

inline std::vector<float> starting_field(const Slab& slab) {
  std::vector<float> field(slab.floats());
  for (int row = 0; row <= slab.rows + 1; ++row) {
    for (int column = 0; column <= slab.size + 1; ++column) {
      const float x = column / (slab.size + 1.0F) - 0.4F;
      const float y = (slab.rows_before + row) / (slab.size + 1.0F) - 0.3F;
      field[row * slab.pitch + column] = 0.5F + 0.5F * std::cos(50 * (x * x + y * y));
    }
  }
  return field;
}

/// Computes every `step`th cell of a row, from column `first`.
HOST_DEVICE inline void relax_row(const Slab& slab, const float* from, float* __restrict__ to,
                                  int row, int first = 1, int step = 1) {
  for (int column = first; column <= slab.size; column += step) {
    const size_t i = row * slab.pitch + column;
    to[i] = 0.25F * (from[i - 1] + from[i + 1] + from[i - slab.pitch] + from[i + slab.pitch]);
  }
}

/// The largest difference between two fields among those same cells.
HOST_DEVICE inline float change_in_row(const Slab& slab, const float* a, const float* b, int row,
                                       int first = 1, int step = 1) {
  float largest = 0;
  for (int column = first; column <= slab.size; column += step) {
    const float change = fabsf(a[row * slab.pitch + column] - b[row * slab.pitch + column]);
    if (change > largest) largest = change;
  }
  return largest;
}

struct Options {
  int size = 256;
  int iterations = 5000;
  double tolerance = 2e-5;
  std::string image;
  std::string mistake;  ///< What is wrong with the command line, if anything.

  Options(int argc, char** argv) {
    for (int i = 1; i < argc && mistake.empty(); ++i) {
      const std::string word = argv[i];
      const bool has_value = i + 1 < argc;
      if (word == "--iterations" && has_value) {
        iterations = whole_number("--iterations", argv[++i], 1'000'000'000);
      } else if (word == "--tolerance" && has_value) {
        char* end = nullptr;
        tolerance = std::strtod(argv[++i], &end);
        if (end == argv[i] || *end || !(tolerance >= 0))
          refuse(word, argv[i], "a number like 1e-5");
      } else if (word == "--image" && has_value) {
        image = argv[++i];
      } else if (word.rfind("--", 0) != 0 && word != "-h") {
        size = whole_number("the size", argv[i], 65'000);
      } else {
        mistake = "usage: jacobi [SIZE] [--iterations N] [--tolerance X] [--image FILE.png]";
      }
    }
  }

 private:
  int whole_number(const std::string& name, const char* text, int most) {
    char* end = nullptr;
    const long value = std::strtol(text, &end, 10);
    if (!*end && value >= 1 && value <= most) return static_cast<int>(value);
    refuse(name, text, "a whole number from 1 to " + std::to_string(most));
    return 1;
  }

  void refuse(const std::string& name, const char* text, const std::string& wanted) {
    mistake = "jacobi: " + name + " must be " + wanted + ", not '" + text + "'";
  }
};

/// For a problem that every PE has: PE 0 alone tells of it. Returns the exit status.
inline int complain(int pe, const std::string& problem) {
  if (pe == 0) std::fprintf(stderr, "%s\n", problem.c_str());
  return pe == 0 ? 2 : 0;
}

constexpr const char* kTooLarge = "jacobi: not enough memory for this grid; give a smaller size";

struct Outcome {
  int iterations = 0;
  float change = INFINITY;  ///< The most that any cell of the plate moved in the last iteration.
};

/// Iterates to the tolerance or the limit, with progress on PE 0. `advance(first, end)` does those
/// iterations and returns the last one's change over the whole plate.
template <class Advance>
Outcome iterate(const Options& options, int pe, int n_pes, const char* where, Advance advance) {
  using Clock = std::chrono::steady_clock;
  constexpr int kBatch = 100;  // Iterations between tests for convergence.
  if (pe == 0) {
    std::printf("Jacobi: %d x %d cells, %d PE%s on %s\n", options.size, options.size, n_pes,
                n_pes == 1 ? "" : "s", where);
  }
  Outcome at;
  std::vector<double> microseconds;
  auto last_shown = Clock::now();
  while (at.iterations < options.iterations && at.change > options.tolerance) {
    const int count = std::min(kBatch, options.iterations - at.iterations);
    const auto start = Clock::now();
    at = {at.iterations + count, advance(at.iterations, at.iterations + count)};
    const auto now = Clock::now();
    microseconds.push_back(std::chrono::duration<double, std::micro>(now - start).count() / count);
    if (pe == 0 && (at.iterations % 500 == 0 || now - last_shown > std::chrono::seconds(1))) {
      std::printf("  iteration %6d   largest change %.3e\n", at.iterations, at.change);
      std::fflush(stdout);
      last_shown = now;
    }
  }
  if (pe == 0) {
    std::sort(microseconds.begin(), microseconds.end());
    std::printf("%s after %d iterations, with a largest change of %.3e\n",
                at.change <= options.tolerance ? "Converged" : "Stopped at the limit",
                at.iterations, at.change);
    std::printf("Time per iteration: %.2f us\n", microseconds[microseconds.size() / 2]);
    std::fflush(stdout);
  }
  return at;
}

/// Compares the PEs' `field` with the `serial` one, writes the image and returns the exit status.
/// Both did the same arithmetic in the same order, so they must agree to the last bit.
inline int conclude(const Options& options, const std::vector<float>& field, float change,
                    const std::vector<float>& serial, float serial_change) {
  const Slab plate(options.size, 0, 1);
  size_t wrong = 0;
  for (size_t row = 1; row <= size_t(plate.size); ++row) {
    for (size_t i = row * plate.pitch + 1; i <= row * plate.pitch + plate.size; ++i) {
      wrong += field[i] != serial[i];
    }
  }
  const bool right = wrong == 0 && change == serial_change;
  if (right) {
    std::printf("The result matches the serial solve exactly\n");
  } else {
    std::printf("WRONG: %zu cells differ from the serial solve, whose largest change is %.3e\n",
                wrong, serial_change);
  }
  if (!options.image.empty()) {
    if (!png::write(options.image, &field[plate.pitch + 1], plate.size, plate.pitch)) {
      std::fprintf(stderr, "jacobi: cannot write %s: %s\n", options.image.c_str(),
                   std::strerror(errno));
      return 1;
    }
    std::printf("Wrote %s\n", options.image.c_str());
  }
  return right ? 0 : 1;
}

}  // namespace jacobi
