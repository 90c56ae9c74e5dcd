/* Part of cufile.h: statuses. Many arise only in NVIDIA's library, but programs name them. */
#pragma once

#define CUFILEOP_BASE_ERR 5000

/* clang-format off */
#define ONESIDE_CUFILE_STATUSES(X) \
  X(CU_FILE_SUCCESS, 0, "no error") \
  X(CU_FILE_DRIVER_NOT_INITIALIZED, 5001, "the library is not open, or an environment variable is bad") \
  X(CU_FILE_DRIVER_INVALID_PROPS, 5002, "no such property") \
  X(CU_FILE_DRIVER_UNSUPPORTED_LIMIT, 5003, "the size is out of range or not a multiple of 4 KiB") \
  X(CU_FILE_DRIVER_VERSION_MISMATCH, 5004, "the kernel driver is of another version") \
  X(CU_FILE_DRIVER_VERSION_READ_ERROR, 5005, "the kernel driver's version is unknown") \
  X(CU_FILE_DRIVER_CLOSING, 5006, "the library is being closed") \
  X(CU_FILE_PLATFORM_NOT_SUPPORTED, 5007, "this node cannot do it") \
  X(CU_FILE_IO_NOT_SUPPORTED, 5008, "this kind of handle cannot be used; pass a descriptor") \
  X(CU_FILE_DEVICE_NOT_SUPPORTED, 5009, "this GPU cannot do it") \
  X(CU_FILE_NVFS_DRIVER_ERROR, 5010, "the kernel driver refused") \
  X(CU_FILE_CUDA_DRIVER_ERROR, 5011, "a call to CUDA failed") \
  X(CU_FILE_CUDA_POINTER_INVALID, 5012, "CUDA does not know the address") \
  X(CU_FILE_CUDA_MEMORY_TYPE_INVALID, 5013, "this kind of memory cannot be used") \
  X(CU_FILE_CUDA_POINTER_RANGE_ERROR, 5014, "the bytes run past the end of the buffer's allocation") \
  X(CU_FILE_CUDA_CONTEXT_MISMATCH, 5015, "the stream's GPU cannot reach the buffer") \
  X(CU_FILE_INVALID_MAPPING_SIZE, 5016, "more than can be pinned") \
  X(CU_FILE_INVALID_MAPPING_RANGE, 5017, "the bytes run past the end of the registered buffer") \
  X(CU_FILE_INVALID_FILE_TYPE, 5018, "neither a regular file nor a device") \
  X(CU_FILE_INVALID_FILE_OPEN_FLAG, 5019, "open the file without O_APPEND and O_PATH") \
  X(CU_FILE_DIO_NOT_SET, 5020, "the descriptor lacks O_DIRECT") \
  X(CU_FILE_INVALID_VALUE, 5022, "an argument is null or out of range") \
  X(CU_FILE_MEMORY_ALREADY_REGISTERED, 5023, "the buffer has been registered before") \
  X(CU_FILE_MEMORY_NOT_REGISTERED, 5024, "no buffer is registered at this address") \
  X(CU_FILE_PERMISSION_DENIED, 5025, "not permitted") \
  X(CU_FILE_DRIVER_ALREADY_OPEN, 5026, "set parameters before the library is opened") \
  X(CU_FILE_HANDLE_NOT_REGISTERED, 5027, "the handle is unknown, or has been deregistered") \
  X(CU_FILE_HANDLE_ALREADY_REGISTERED, 5028, "the descriptor has a handle already") \
  X(CU_FILE_DEVICE_NOT_FOUND, 5029, "there is no such GPU") \
  X(CU_FILE_INTERNAL_ERROR, 5030, "the library could not do it; ONESIDE_DEBUG=1 says why") \
  X(CU_FILE_GETNEWFD_FAILED, 5031, "out of descriptors; raise ulimit -n") \
  X(CU_FILE_NVFS_SETUP_ERROR, 5033, "the kernel driver did not start") \
  X(CU_FILE_IO_DISABLED, 5034, "the configuration forbids this file") \
  X(CU_FILE_BATCH_SUBMIT_FAILED, 5035, "the requests were not accepted") \
  X(CU_FILE_GPU_MEMORY_PINNING_FAILED, 5036, "GPU memory could not be pinned") \
  X(CU_FILE_BATCH_FULL, 5037, "the batch has no room; take its events first") \
  X(CU_FILE_ASYNC_NOT_SUPPORTED, 5038, "a graph cannot capture a file transfer") \
  X(CU_FILE_INTERNAL_BATCH_SETUP_ERROR, 5039, "the batch could not be made") \
  X(CU_FILE_INTERNAL_BATCH_SUBMIT_ERROR, 5040, "the batch could not be started") \
  X(CU_FILE_INTERNAL_BATCH_GETSTATUS_ERROR, 5041, "the batch's events could not be taken") \
  X(CU_FILE_INTERNAL_BATCH_CANCEL_ERROR, 5042, "the batch could not be stopped") \
  X(CU_FILE_NOMEM_ERROR, 5043, "out of memory") \
  X(CU_FILE_IO_ERROR, 5044, "reading or writing failed") \
  X(CU_FILE_INTERNAL_BUF_REGISTER_ERROR, 5045, "the buffer could not be registered") \
  X(CU_FILE_HASH_OPR_ERROR, 5046, "a table could not be changed") \
  X(CU_FILE_INVALID_CONTEXT_ERROR, 5047, "the CUDA context cannot be used") \
  X(CU_FILE_NVFS_INTERNAL_DRIVER_ERROR, 5048, "the kernel driver failed") \
  X(CU_FILE_BATCH_NOCOMPAT_ERROR, 5049, "the batch needs compatibility mode") \
  X(CU_FILE_IO_MAX_ERROR, 5050, "the end of the list of errors")
/* clang-format on */

#define ONESIDE_CUFILE_STATUS(name, number, text) name = number,
typedef enum CUfileOpError { ONESIDE_CUFILE_STATUSES(ONESIDE_CUFILE_STATUS) } CUfileOpError;
#undef ONESIDE_CUFILE_STATUS

static inline const char* cufileop_status_error(CUfileOpError status) {
#define ONESIDE_CUFILE_STATUS(name, number, text) \
  case name: return text;
  switch (status) { ONESIDE_CUFILE_STATUSES(ONESIDE_CUFILE_STATUS) }
#undef ONESIDE_CUFILE_STATUS
  return "not a cuFile status; if it is -1, see errno";
}

typedef struct CUfileError {
  CUfileOpError err;
  CUresult cu_err; /* Only with CU_FILE_CUDA_DRIVER_ERROR. */
} CUfileError_t;

/* For a CUfileOpError, or the negative result of a read or a write. */
#define IS_CUFILE_ERR(result) (llabs((long long)(result)) > CUFILEOP_BASE_ERR)
#define CUFILE_ERRSTR(result) cufileop_status_error((CUfileOpError)llabs((long long)(result)))
/* For a CUfileError_t. */
#define IS_CUDA_ERR(status) ((status).err == CU_FILE_CUDA_DRIVER_ERROR)
#define CU_FILE_CUDA_ERR(status) ((status).cu_err)
