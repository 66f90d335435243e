// Rules written once, in a plain function, that refuse at run time and at compile time alike.
#pragma once

namespace estoc {

/// The first rule that something breaks, or none.
struct Verdict {
  int rule = 0;
  const char* sentence = nullptr;
};

}  // namespace estoc

// For a function template whose `int Broken` is 0 by default. Instantiating it again with the rule
// that it returned fails the build, with that rule's sentence on the first line of the error.
#define ESTOC_REFUSE_IF(condition, sentence)   \
  static_assert(Broken != __LINE__, sentence); \
  if (condition) return ::estoc::Verdict {     \
      __LINE__, sentence                       \
    }
