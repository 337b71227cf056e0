project(
  'lissom',
  ['c', 'cpp', 'cython'],
  meson_version: '>=1.13.0',
  default_options: ['buildtype=release', 'cpp_std=c++17', 'cython_language=cpp'],
)

py = import('python').find_installation(pure: false)

# Importing from the source tree leaves bytecode there, and exclusions take no patterns.
bytecode = run_command(
  py,
  '-c', 'import glob, sys; print(*glob.glob("**/__pycache__", root_dir=sys.argv[1], recursive=True))',
  meson.project_source_root() / 'src/lissom',
  check: true,
).stdout().split()

install_subdir(
  'src/lissom',
  install_dir: py.get_install_dir(),
  exclude_directories: ['_kernels'] + bytecode,
  install_tag: 'python-runtime',
)
subdir('src/lissom/_kernels')
