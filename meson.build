project(
  'tactus',
  'cpp',
  version: '0.2.0',
  meson_version: '>=1.0.0',
  default_options: [
    'cpp_std=none',
    'buildtype=release',
    'b_ndebug=if-release',
    'warning_level=3',
    'default_library=static',
    # The standard headers take longer to compile than most of these files, so each target is compiled as one unit.
    'unity=on',
    'unity_size=100',
  ],
)

cpp = meson.get_compiler('cpp')
compiler_name = '@0@ @1@'.format(cpp.get_id(), cpp.version())
minimum_versions = {'gcc': '>=16', 'clang': '>=22'}
if cpp.get_id() not in minimum_versions or not cpp.version().version_compare(minimum_versions[cpp.get_id()])
  error('tactus needs GCC 16 or clang 22, but the compiler is ' + compiler_name + '. Select one with CXX=g++-16.')
endif

if not cpp.has_header('print', args: '-std=c++23')
  error(compiler_name + ' has no C++23 standard library. With clang, select that of GCC 16 with --gcc-install-dir.')
endif

# meson 1.0 rejects cpp_std=c++23, and warns about this flag if it has a single dash. It follows any flag that cpp_std
# adds, so it also overrides a parent project's standard.
add_project_arguments('--std=c++23', language: 'cpp')
# GCC treats the files of a unity build as headers.
add_project_arguments(cpp.get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')

threads = dependency('threads')
liburing = dependency('liburing', version: '>=2.3', include_type: 'system')
openssl = dependency('openssl', version: '>=3.0', required: get_option('tls'))

# Position-independent code would otherwise call its own functions through the symbol table, and inline none.
# Without the second flag, x86 turns a prefetch for writing into one for reading.
layer_args = cpp.get_supported_arguments('-fno-semantic-interposition', '-mprfchw')
# A subproject's default options do not apply to unity builds.
layer_options = meson.is_subproject() ? ['unity=on', 'unity_size=100'] : []

# A layer's include path has its own sources, the public headers of the layers below, and reactor/src/internal. Any other
# include fails to compile.
subdir('reactor')
subdir('timers')
subdir('net')

layers = [reactor_layer, timers_layer, net_layer, simulation_layer]
public_includes = [reactor_public, timers_public, net_public]

layer_objects = []
foreach layer : layers
  layer_objects += layer.extract_all_objects(recursive: false)
endforeach

libtactus = library(
  'tactus',
  objects: layer_objects,
  include_directories: public_includes,  # For tactus-uninstalled.pc.
  dependencies: [threads, liburing, openssl],
  version: meson.project_version(),
  install: true,
)

tactus_dep = declare_dependency(
  link_with: libtactus,
  include_directories: public_includes,
  dependencies: threads,
)
meson.override_dependency('tactus', tactus_dep)

import('pkgconfig').generate(libtactus, description: 'A reactor for Linux servers full of deadlines', libraries: threads)

is_static = get_option('default_library') == 'static'
libdir_to_prefix = []
foreach part : get_option('libdir').split('/')
  libdir_to_prefix += '..'
endforeach
configure_file(
  input: 'tactusConfig.cmake.in',
  output: 'tactusConfig.cmake',
  configuration: {
    'static': is_static.to_int(),
    'tls': openssl.found().to_int(),
    'library': is_static ? 'libtactus.a' : 'libtactus.so',
    'includedir': join_paths(libdir_to_prefix) / get_option('includedir'),
  },
  format: 'cmake@',
  install_dir: get_option('libdir') / 'cmake' / 'tactus',
)
configure_file(
  input: 'tactusConfigVersion.cmake.in',
  output: 'tactusConfigVersion.cmake',
  configuration: {'version': meson.project_version()},
  format: 'cmake@',
  install_dir: get_option('libdir') / 'cmake' / 'tactus',
)

# A project that has tactus as a subproject needs only the library.
if not meson.is_subproject()
  subdir('tools')
  subdir('tests')
endif
