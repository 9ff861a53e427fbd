#include "base/heap.h"

#include <malloc.h>

namespace tercel {

void return_free_memory() { malloc_trim(0); }

}  // namespace tercel
