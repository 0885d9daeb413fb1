# One Clang build under AddressSanitizer and UBSan, for the C++ tests and the fuzzers.
# scripts/build_sanitized.sh makes it.

# The check of virtual tables is left out for its cost in size and time.
# UBSan goes on after a finding, unless UBSAN_OPTIONS has halt_on_error=1.
set(checks -fsanitize=address,undefined -fno-sanitize=vptr)
add_compile_options(${checks} -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS
  "SHELL:-Xclang -fno-pch-timestamp")
add_link_options(${checks} -fuse-ld=lld)
# Highway turns its assertions on under a sanitizer, and they need its library.
link_libraries(hwy)

# Tracing comparisons too, as libFuzzer would like, slows every loop over a tensor.
cmake_language(DEFER CALL target_compile_options whimbrel_static PRIVATE
  -fsanitize-coverage=inline-8bit-counters,pc-table)
include(cmake/precompile.cmake)
