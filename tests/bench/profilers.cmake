target_sources(profilers_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests/support/profiler_files.c)
