cmake_minimum_required(VERSION 4.4)
project(echo CXX)

find_package(tactus 0.2 REQUIRED)
add_executable(echo echo.cpp)
target_link_libraries(echo PRIVATE tactus::tactus)
