/* starter                   one job, from whatever started it
 * starter repeat            twenty jobs in a row
 * starter twice             two
 * starter make-id           writes a unique id
 * starter join              reads one, and is PE $RANK of $WORLD_SIZE in its job
 * starter forks             its own children form a job of 4 and then one of 2, from one unique id
 * starter load MODULE WORD  loads a module privately, as Python does, and calls its main */

#include <dlfcn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bootstrap/launchers/ring.h"

static int fork_a_job(void) {
  nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
  nvshmemx_get_uniqueid(&id);
  for (int pe = 0; pe < 4; ++pe) {
    if (fork() != 0) continue;
    init_with_id(&id, pe, 4);
    ring_and_finalize();
    if (pe >= 2) {
      init_with_id(&id, 3 - pe, 2);
      ring_and_finalize();
    }
    return 0;
  }
  int failures = 0;
  for (int status = 0; wait(&status) > 0;) failures += status != 0;
  return failures;
}

static int make_id(void) {
  nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
  nvshmemx_get_uniqueid(&id);
  return fwrite(&id, sizeof id, 1, stdout) != 1;
}

static int number_in(const char* variable) {
  const char* const text = getenv(variable);
  return text != NULL ? atoi(text) : -1;
}

static int join_by_id(void) {
  nvshmemx_uniqueid_t id;
  if (fread(&id, sizeof id, 1, stdin) != 1) return 1;
  init_with_id(&id, number_in("RANK"), number_in("WORLD_SIZE"));
  ring_and_finalize();
  return 0;
}

static int run_module(int argc, char** argv) {
  void* const module = dlopen(argv[0], RTLD_NOW | RTLD_LOCAL);
  if (module == NULL) return fprintf(stderr, "%s\n", dlerror());
  return ((int (*)(int, char**))dlsym(module, "main"))(argc, argv);
}

int main(int argc, char** argv) {
  const char* const mode = argc > 1 ? argv[1] : "";
  if (strcmp(mode, "forks") == 0) return fork_a_job();
  if (strcmp(mode, "make-id") == 0) return make_id();
  if (strcmp(mode, "join") == 0) return join_by_id();
  if (strcmp(mode, "load") == 0) return run_module(argc - 2, argv + 2);
  for (int jobs = strcmp(mode, "repeat") == 0 ? 20 : 1 + (strcmp(mode, "twice") == 0); jobs > 0;
       --jobs) {
    nvshmem_init();
    ring_and_finalize();
  }
  return 0;
}
