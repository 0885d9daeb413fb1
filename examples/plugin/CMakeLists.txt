# Builds by itself, anywhere: cmake -S . -B build -DWHIMBREL_INCLUDE_DIR=.../include
cmake_minimum_required(VERSION 3.25)
project(whimbrel_sample_plugin LANGUAGES C)

find_path(WHIMBREL_INCLUDE_DIR whimbrel/plugin.h REQUIRED)
add_library(sample MODULE sample.c)
target_include_directories(sample PRIVATE ${WHIMBREL_INCLUDE_DIR})
set_target_properties(sample PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
