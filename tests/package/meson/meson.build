project('echo', 'cpp')

executable('echo', 'echo.cpp', cpp_args: '-std=c++23', dependencies: dependency('tactus'))
