add_executable(whimbrel_limits EXCLUDE_FROM_ALL limits.cpp)
target_compile_options(whimbrel_limits PRIVATE -O3 -march=native -ffp-contract=fast)
