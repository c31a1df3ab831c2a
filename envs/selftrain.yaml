# For `--sdm conda`. Jobs run selftrain itself from their run's snapshot, so only libraries are here.
channels:  # no `nodefaults`, which conda 26.7 takes for a real channel
  - conda-forge
dependencies:
  - python >=3.11,<3.14
  - chardet >=7.4
  - cloudpickle >=3
  - jinja2 >=3.1
  - matplotlib-base >=3.9
  - joblib >=1.3
  - netcdf4 >=1.7
  - numba >=0.61
  - numpy >=2.0
  - openpyxl >=3.1,<3.2
  - packaging >=23
  - pandas >=2.2
  - pillow >=10.1
  - psutil >=5.9
  - pyarrow >=16
  - pydantic >=2.8
  - pytorch >=2.11
  - pyyaml >=6.0
  - rich >=13.7
  - ruamel.yaml >=0.19
  - scikit-learn >=1.6
  - scipy >=1.13
  - seaborn-base >=0.13.2
  - simpleeval >=1.0
  - threadpoolctl >=3.5
  - xarray >=2025.1
