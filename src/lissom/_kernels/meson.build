# The modules of each subpackage. Meson needs their names to be unique across subpackages.
kernels = {
  'basis': ['evaluation'],
  'core': ['batch_search', 'gaps', 'preprocessing', 'replicates'],
  'gam': ['additive_model', 'components', 'cubic_margin', 'radial_basis', 'shape_cone'],
  'glm': ['constrained_spline', 'regression', 'weight_dominance'],
  'lasso': ['coordinate_descent', 'elastic_net', 'gram', 'row_sums'],
  'local': ['loess'],
  'losses': ['asymmetric', 'baseline_scoring'],
  'piecewise': ['analysis', 'projection'],
  'robust': ['reweighting'],
  'spline': ['correlated', 'near_ties', 'piecewise_cubic', 'posterior', 'scoring', 'smoothing'],
}

cpp = meson.get_compiler('cpp')
flag_prefix = cpp.get_id() == 'clang-cl' ? '/clang:' : ''
instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64' and cpp.get_id() != 'msvc'
  instruction_sets += {
    'avx2': [flag_prefix + '-march=x86-64-v3'],
    'avx512': [flag_prefix + '-march=x86-64-v4'],
  }
endif

cython_args = [
  '-I', meson.project_source_root() / 'src',
  '-X', 'cdivision=True,boundscheck=False,wraparound=False,auto_pickle=False',
]
cpp_args = cpp.get_supported_arguments(
  flag_prefix + '-ffp-contract=fast',
  flag_prefix + '-fno-math-errno',
)
if get_option('boundscheck')
  cpp_args += ['-D_GLIBCXX_ASSERTIONS']
endif

# Each module's directory, source and compiler flags.
modules = {
  'cpu': ['lissom/_kernels', 'cpu.pyx', []],
  'enums': ['lissom/_kernels', 'enums.pyx', []],
}
foreach package, names : kernels
  directory = 'lissom/_kernels' / package
  py.install_sources(package / '__init__.py', subdir: directory)
  foreach name : names
    py.install_sources(package / name + '.pyi', subdir: directory)
    foreach instruction_set, flags : instruction_sets
      modules += {name + '_' + instruction_set: [directory, package / name + '.pyx', flags]}
    endforeach
  endforeach
endforeach

foreach name, module : modules
  py.extension_module(
    name,
    module[1],
    cython_args: cython_args + ['--module-name', module[0].replace('/', '.') + '.' + name],
    cpp_args: cpp_args + module[2],
    include_directories: 'core',
    limited_api: '3.15',
    subdir: module[0],
    install: true,
  )
endforeach

py.install_sources(
  ['__init__.py', 'cpu.pyi', 'enums.pyi', 'interrupt.py', 'records.py'],
  subdir: 'lissom/_kernels',
)
py.install_sources('lasso/matrix.py', subdir: 'lissom/_kernels/lasso')
py.install_sources('piecewise/pieces.py', subdir: 'lissom/_kernels/piecewise')
