// The exception that every operation throws, under its public name.
#pragma once

#include "estoc/core/error.hpp"
