# For `mlflow run` where xaigate is not installed. Where it is, the active environment is used.
python: 3.11.7
build_dependencies:
  - pip
dependencies:
  - -c constraints.txt
  - .
