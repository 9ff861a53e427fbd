#pragma once

#include "tercel/model.h"

struct ov_compiled_model_t {
  tercel::Model model;
};
