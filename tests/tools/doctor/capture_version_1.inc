// A capture of a made-up node, in version 1 of the format. Never change it: every release must
// open it. A new version gets a file of its own.
R"({"format": "oneside-doctor-capture", "version": 1, "written_by": "0.1.0", "facts": {
 "pci_listed": true, "topology_source": "hwloc", "nvswitches": 4, "imex_folder": false,
 "topology": {
  "gpus": [
   {"address": "0000:13:00.0", "numa_node": 0, "package": 0,
    "bridges": ["pci0000:10", "0000:10:01.0", "0000:11:00.0", "0000:12:00.0"]},
   {"address": "0000:81:00.0", "numa_node": 1, "package": 1, "bridges": ["pci0000:80", "0000:80:01.0"]}],
  "nics": [
   {"device": "ibp0", "port": 1, "state": 4, "gigabits": 400.0, "link_layer": "Ethernet", "access": "granted",
    "place": {"address": "0000:14:00.0", "numa_node": 0, "package": 0,
              "bridges": ["pci0000:10", "0000:10:01.0", "0000:11:00.0", "0000:12:01.0"]}}]},
 "pci": {
  "0000:12:00.0": {"identity": {"vendor": 4096, "device": 49200, "kind": 1540}, "acs": 29, "ats": false,
                   "link": {"speed": 32.0, "width": 16}, "best_link": {"speed": 32.0, "width": 16}},
  "0000:13:00.0": {"identity": {"vendor": 4318, "device": 9008, "kind": 770}, "iommu": "identity",
                   "link": {"speed": 2.5, "width": 16}, "best_link": {"speed": 32.0, "width": 16}},
  "0000:14:00.0": {"identity": {"vendor": 5555, "device": 4129, "kind": 512}, "iommu": "none"}},
 "gpus": {
  "0000:13:00.0": {"model": "NVIDIA H100 80GB HBM3", "firmware": "580.82.07", "bar1_bytes": 137438953472,
                   "bar1_free": 136365211648, "compute_mode": 0, "mig": false, "links_up": 17, "links_down": 1,
                   "fabric_state": 3, "fabric_error": 0, "in_cluster": false, "peers": {"0000:81:00.0": 0},
                   "nvlink_peers": ["0000:81:00.0"], "gpudirect": true, "dmabuf": true,
                   "stream_mem_ops": true, "fabric_handles": true},
  "0000:81:00.0": {"model": "NVIDIA H100 80GB HBM3", "fabric_state": 2, "peers": {}, "nvlink_peers": []}},
 "kernel": {"release": "6.12.3", "architecture": "x86_64", "modules": ["gdrdrv", "ib_uverbs", "nvidia"],
            "config": {"version": "6.12.3", "whole": true, "options": {"INFINIBAND": "m", "IO_URING": "y"}},
            "io_uring_disabled": 0, "io_uring_works": false, "nvme_multipath": true},
 "host": {"venue": "kubernetes", "virtual_machine": false, "amazon": false, "memlock": 65536,
          "cap_ipc_lock": false, "cap_sys_admin": false, "shm_bytes": 67108864, "file_systems": ["xfs"],
          "daemons": [], "sees_all_processes": false, "variables": {"NCCL_IB_GID_INDEX": "3"}},
 "driver": {"version": "580.82.07", "open": true, "cuda_version": 13000, "configured_registry": "RmFoo=1",
            "parameters": {"EnableStreamMemOPs": "0", "RegistryDwords": "RmFoo=1"},
            "nvml": {"answer": "given", "error": 0}, "cuda": {"answer": "too slow", "error": 0}},
 "network": {"devices_listed": true, "verbs_registered": true, "adapters": [], "mtus": {"net1": 4200},
             "ports": {"ibp0:1": {"physical_state": 5, "interfaces": ["net1"],
                       "gids": [{"index": 5, "type": "RoCE v2", "link_local": false, "interface": "net1"}]}},
             "registration": {"device": "ibp0", "dmabuf": 0, "peermem": 14}},
 "software": {"searched": true, "libraries": {"nvshmem": [{"version": "3.3.9", "origin": "NVSHMEM_HOME"}]},
              "nvlsm_pid_file": false, "mps_tool": true, "mps_pipe": false},
 "control": {"access": "granted", "major": 195, "node_major": 195},
 "gdrdrv": {"access": "missing", "major": 508, "version": "2.5"},
 "imex": {"access": "missing"}, "nvidia_fs": {"access": "unknown"}, "nvidia_fs_drivers": ["nvme"],
 "refused": {"/proc/config.gz": "is empty"}}})"
