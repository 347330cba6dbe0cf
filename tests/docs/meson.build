python = find_program('python3')
manual_script = files('manual.py')

# After a #line directive, GCC treats the examples as a header and warns about lambdas that are valid in a source file.
line_directive_args = meson.get_compiler('cpp').get_supported_arguments('-Wno-subobject-linkage')

manual_examples = executable(
  'manual-examples',
  custom_target(
    output: 'examples.cpp',
    depfile: 'examples.d',
    command: [python, manual_script, 'extract', '@OUTPUT@', '@DEPFILE@'],
  ),
  dependencies: tactus_dep,
  cpp_args: line_directive_args,
  override_options: test_options,
)

test('docs', python, args: [manual_script, 'check', manual_examples], timeout: 300)
