project(
  'priorbounds', 'c', 'cython',
  license: 'BSD-3-Clause',
  meson_version: '>=1.3',
  default_options: ['c_std=gnu11', 'buildtype=release'],
)

py = import('python').find_installation(pure: false)
openmp = dependency('openmp', required: get_option('openmp'))
libm = meson.get_compiler('c').find_library('m', required: false)

# The leaf loops are compiled once for each instruction set; dispatch.c picks one at run time.
instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mfma'],
  }
endif
leaves = []
foreach name, flags : instruction_sets
  leaves += static_library(
    'leaves_' + name, 'csrc/leaves.c', c_args: flags + ['-DPB_ISA=' + name], pic: true,
    dependencies: libm,
  )
endforeach

cython_args = [
  '-I', meson.project_source_root() / 'src',
  '-X', 'boundscheck=False,wraparound=False,cdivision=True,initializedcheck=False',
]
modules = [
  'runtime', 'operands', 'newton', 'streaming', 'roots', 'chains', 'quantiles', 'variances',
  'peaks', 'likelihoods', 'logs', 'mesh', 'decay', 'estimates', 'refinement', 'probes', 'slopes',
  'polynomials', 'panels', 'crossings', 'means', 'sweeps', 'tips', 'banded', 'binned',
  'allocations',
]
foreach name : modules
  py.extension_module(
    name,
    ['src/priorbounds/_core' / name + '.pyx'] + (name == 'runtime' ? ['csrc/dispatch.c'] : []),
    cython_args: cython_args,
    include_directories: 'csrc',
    link_with: name == 'runtime' ? leaves : [],
    dependencies: [openmp, libm],
    subdir: 'priorbounds/_core',
    install: true,
  )
endforeach

install_subdir('src/priorbounds', install_dir: py.get_install_dir())
