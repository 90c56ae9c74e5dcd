find_package(ZLIB REQUIRED)

oneside_layer(doctor
  capabilities.cpp capture.cpp doctor.cpp files.cpp fleet.cpp kernel_config.cpp node.cpp report.cpp
  requirements.cpp format.cpp
  checks/advice.cpp checks/gpu.cpp checks/gpudirect.cpp checks/host.cpp checks/kernel_config.cpp
  checks/library.cpp checks/nic.cpp checks/nvlink.cpp checks/pcie.cpp checks/roce.cpp
  checks/storage.cpp checks/variable.cpp
  gather/cuda.cpp gather/driver.cpp gather/probe_process.cpp gather/gather.cpp gather/host.cpp
  gather/kernel.cpp gather/network.cpp gather/nvml.cpp gather/pci.cpp gather/software.cpp
  gather/variables.cpp
  output/drawing.cpp output/fixes.cpp output/html.cpp output/json.cpp output/summary.cpp
  output/tables.cpp output/text.cpp)
target_link_libraries(oneside_doctor
  PUBLIC oneside_topology PRIVATE oneside_io ZLIB::ZLIB nlohmann_json::nlohmann_json)

# The time goes into system calls, and these files are slow to optimise.
target_compile_options(oneside_doctor PRIVATE -O0)
set_property(SOURCE capture.cpp format.cpp PROPERTY COMPILE_OPTIONS -O1)
