# For `--sdm conda`. Jobs run selftrain itself from their run's snapshot, so only libraries are here.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11,<3.14
  - jinja2 >=3.1
  - netcdf4 >=1.7
  - numba >=0.61
  - numpy >=2.0
  - pandas >=2.2
  - pytorch >=2.11
  - scipy >=1.13
  - seaborn >=0.13
  - threadpoolctl >=3.5
  - xarray >=2025.1
