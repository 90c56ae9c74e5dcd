#include "team.hpp"

#include <nanobind/stl/pair.h>
#include <nvshmem.h>
#include <nvshmemx.h>

#include "collective_guard.hpp"

namespace oneside::python {
namespace {

nb::tuple members(int team) {
  nb::list pes;
  for (int rank = 0; rank < nvshmem_team_n_pes(team); ++rank) {
    pes.append(nvshmem_team_translate_pe(team, rank, NVSHMEM_TEAM_WORLD));
  }
  return nb::tuple(pes);
}

int split_strided(int parent, int start, int stride, int size) {
  nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  CollectiveGuard{parent}(
      [&] { nvshmem_team_split_strided(parent, start, stride, size, nullptr, 0, &team); });
  return team;
}

std::pair<int, int> split_2d(int parent, int row_length) {
  nvshmem_team_t row = NVSHMEM_TEAM_INVALID;
  nvshmem_team_t column = NVSHMEM_TEAM_INVALID;
  CollectiveGuard{parent}(
      [&] { nvshmem_team_split_2d(parent, row_length, nullptr, 0, &row, nullptr, 0, &column); });
  return {row, column};
}

int gather_team(int parent, uint64_t id, int size, int rank) {
  nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
  config.uniqueid = id;
  nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  CollectiveGuard{parent}(
      [&] { nvshmemx_team_init(&team, &config, NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID, size, rank); });
  return team;
}

}  // namespace

Team::Team(Job& its_job, int its_handle)
    : job(its_job),
      handle(its_handle),
      rank(nvshmem_team_my_pe(handle)),
      size(nvshmem_team_n_pes(handle)) {}

void Team::require_usable() const {
  job.require_open();
  if (exists) return;
  raise_error(PyExc_ValueError, "the team has been destroyed; use it only inside its `with` block");
}

int Team::member(const char* name, nb::handle number) const {
  const nb::object given = integer(name, number);
  if (const auto checked = up_to(size - 1, given)) return static_cast<int>(*checked);
  raise_error(PyExc_ValueError, "{} is {}; this team has ranks 0 to {}", name, str_of(given),
              size - 1);
}

void bind_teams(nb::module_& module) {
  const nb::dict teams;
  teams["none"] = int{NVSHMEM_TEAM_INVALID};
  teams["world"] = int{NVSHMEM_TEAM_WORLD};
  teams["shared"] = int{NVSHMEM_TEAM_SHARED};
  teams["node"] = int{NVSHMEMX_TEAM_NODE};
  module.attr("TEAMS") = teams;
  nb::class_<Team>(module, "Team")
      .def(nb::init<Job&, int>())
      .def_rw("exists", &Team::exists)
      .def("require_usable", &Team::require_usable)
      .def("member", &Team::member, nb::arg(), nb::arg().none());
  module.def("my_pe", nvshmem_my_pe);
  module.def("members", members);
  module.def("split_strided", split_strided);
  module.def("split_2d", split_2d);
  module.def("gather_team", gather_team);
  module.def("destroy_team",
             [](int team) { CollectiveGuard{team}([&] { nvshmem_team_destroy(team); }); });
}

}  // namespace oneside::python
